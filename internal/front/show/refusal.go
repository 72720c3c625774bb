package show

import (
	"cmp"
	"errors"
	"strings"

	"github.com/harnessd/harness/protocol"
)

// Refusal words an error for a person. The service's refusals begin with the field at fault, and
// point to methods; called gives what this user calls each, such as a flag or a command.
func Refusal(err error, called map[string]string) string {
	refusal, ok := errors.AsType[*protocol.Error](err)
	if !ok {
		return err.Error()
	}
	words := strings.Split(refusal.Message, " ")
	for i, word := range words {
		if strings.Contains(word, "/") {
			words[i] = cmp.Or(called[word], word)
		}
	}
	field, named := strings.CutSuffix(words[0], ":")
	field, _, _ = strings.Cut(field, "[")
	switch {
	case !named:
	case field == "permissionId" || field == "questionId":
		words = []string{"that request has been answered already, or its turn has ended"}
	case called[field] != "":
		words[0] = called[field] + ":"
	case needsNoName(field):
		words = words[1:]
	}
	return strings.Replace(err.Error(), refusal.Message, strings.Join(words, " "), 1)
}

// needsNoName reports whether a field is one that people give by position, and whose refusals say what they are about.
func needsNoName(field string) bool {
	switch field {
	case "answers", "attachments", "cwd", "iteration", "paths", "runId", "sessionId", "taskId":
		return true
	}
	return false
}
