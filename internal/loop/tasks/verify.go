package tasks

import (
	"slices"
	"strings"
	"unicode"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	// A code span inside a sentence is the command if the sentence says to run it, or that it passes.
	toldToRun  = pattern.New("(?i)^(?:run|running|execute) +(`.*)")
	saidToPass = pattern.New("(?i)^[a-z ]+ (`[^`]+`) +(?:passes|succeeds|exits (?:with )?0)\\.?$")

	quoted      = pattern.New("`[^`]*`|\"[^\"]*\"|(?:^| )'[^']*'")
	shellSyntax = pattern.New(`[|&;<>$=\\]| --?[a-zA-Z]`)
	capitalised = pattern.New(`^\p{Lu}\p{Ll}+,? \pL+(?:[ ,.]|$)`)
	subject     = pattern.New(`^(?:\pL+(?:['’]s)?|[\w/-]+\.(?:md|txt|html|json))$`)
)

// The words that tell a sentence from a command. What is installed is never asked, since a missing program must fail its task.
var (
	textPrograms = strings.Fields("echo printf grep egrep rg ag sed awk")
	programs     = strings.Fields(`make just task test go cargo npm npx pnpm yarn bun deno node python pytest uv poetry tox ruby bundle rake
		mvn gradle dotnet mix php composer swift rscript git docker sh bash diff cmp ls cat find curl cd`)
	openers     = strings.Fields("the a an all each every no it its that there this these when both nothing")
	strongWords = strings.Fields(`the an is are was were be should must can cannot does doesn't has have not that when each every still without
		works passes pass loads returns shows appears exists contains displays renders succeeds fails correctly successfully properly`)
	weakWords = strings.Fields("a to in on of for and from it all no with by after")
)

// readVerify takes in what follows "Verify:".
func (t *Task) readVerify(text string) {
	for _, phrase := range []pattern.Pattern{toldToRun, saidToPass} {
		if match := phrase.Groups(text); match != nil {
			text = match[1]
		}
	}
	// In "`make test` passes", the command is the code span.
	if code := strings.TrimLeft(text, "`"); code != text {
		command, _, _ := strings.Cut(code, text[:len(text)-len(code)])
		t.Verify = append(t.Verify, strings.TrimSpace(command))
		return
	}
	t.addCheck(text)
}

// addCheck files a check that is not marked as code under the commands or the sentences.
func (t *Task) addCheck(text string) {
	if isSentence(text) {
		t.Sentences = append(t.Sentences, text)
	} else {
		t.Verify = append(t.Verify, text)
	}
}

// isSentence reports whether text is plainly prose. When in doubt it is a command, which can't pass unnoticed.
func isSentence(text string) bool {
	bare := quoted().ReplaceAllString(text, " …")
	words := strings.Fields(strings.ToLower(bare))
	if len(words) == 0 {
		return false
	}
	first := words[0]
	switch {
	case unicode.IsLetter([]rune(first)[0]) && !unicode.Is(unicode.Latin, []rune(first)[0]) && !strings.Contains(first, "/"):
		return true
	case len(words) == 1 || slices.Contains(textPrograms, first):
		return false
	case slices.Contains(programs, first):
		return slices.Contains([]string{"sure", "that", "the", "to"}, words[1]) && !shellSyntax.In(bare)
	case slices.Contains(openers, first):
		return true
	case capitalised.In(bare):
		return !shellSyntax.In(bare) || englishIn(words) >= 2
	}
	return subject.In(first) && !shellSyntax.In(bare) && englishIn(words[1:]) >= 2
}

// englishIn weighs the words that sentences have, and that commands seldom do.
func englishIn(words []string) (weight int) {
	for _, word := range words {
		word = strings.TrimRight(word, ".,")
		if slices.Contains(strongWords, word) {
			weight += 2
		} else if slices.Contains(weakWords, word) {
			weight++
		}
	}
	return weight
}
