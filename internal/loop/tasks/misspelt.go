package tasks

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/spelling"
)

// nearMiss matches a line that gives a command or a task's number under other words than the loop knows. Its group is those words.
var nearMiss = pattern.New(`(?i)^\**(?:(verify|verification)[*: -]+` + "`[^`]+`" + `\.?$|(verify (?:command|cmd|with|using))\**:|` +
	`(depends(?: on| upon)?|dependenc(?:y|ies)|blocked by)[*: ]+(?:tasks? )?#?\d+(?:(?:,| and) #?\d+)*\.?$)`)

// noteMisspeltLine keeps the label of a line that was probably meant as a check or a dependency. A guess is not enough to run a command on.
func (t *Task) noteMisspeltLine(text string) {
	label, _, labelled := strings.Cut(text[:min(len(text), longestLabel)], ":")
	if label = strings.Trim(label, "*"); labelled && isOneSlipOff(plainKey(label)) {
		t.Misspelt = append(t.Misspelt, label)
	} else if match := nearMiss.Groups(text); match != nil {
		t.Misspelt = append(t.Misspelt, strings.Join(match[1:], ""))
	}
}

// noteMisspeltField does the same for a field of a JSON or YAML task.
func (t *Task) noteMisspeltField(f field) {
	key := plainKey(f.key)
	isNear := isOneSlipOff(key) || slices.Contains([]string{"verification", "verifycommand", "depends", "deps", "blockedby"}, key)
	if isNear && len(textsIn(f.value)) > 0 {
		t.Misspelt = append(t.Misspelt, f.key)
	}
}

func isOneSlipOff(key string) bool {
	return len(key) < longestLabel && (spelling.Distance(key, "verify") == 1 || spelling.Distance(key, "dependson") == 1)
}
