package chat

import (
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/protocol"
)

const (
	longestMessage = 500
	shortestQuote  = 12 // a run of this many bytes that is also in the prompt may be a quotation
	shortestSecret = 4  // hiding anything shorter would only garble the message
)

// statusLead is what wire.Classify puts before the server's words.
var statusLead = pattern.New(`^HTTP \d+: `)

// scrub returns failure without the key, the headers' values and any quotation of the prompt, all of which servers echo.
func scrub(failure *protocol.Failure, candidate protocol.Candidate, messages []protocol.Message) *protocol.Failure {
	lead := statusLead().FindString(failure.Message)
	text := failure.Message[len(lead):]
	hide := func(secret string) {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	hide(candidate.APIKey)
	for _, value := range candidate.Headers {
		hide(value)
	}
	if lead != "" || !isOurOwn(failure) {
		text = text[:min(len(text), longestMessage)]
		text = hideShared(text, []string{candidate.APIKey}, func(string, string) bool { return true })
		text = hideQuotations(text, messages)
	}
	scrubbed := *failure
	scrubbed.Message = lead + strings.ToValidUTF8(text, "")
	if lead != "" && failure.Code == protocol.CodeInvalidConfiguration && candidate.Model != "" {
		scrubbed.Message += " (" + candidate.Model + " may be retired or misspelt: choose another model, or check the endpoint)"
	}
	return &scrubbed
}

// isOurOwn is true of the failures whose words are ours, unless they came with an HTTP status.
func isOurOwn(failure *protocol.Failure) bool {
	ours := []protocol.Category{protocol.CategoryCancelled, protocol.CategoryConfiguration, protocol.CategoryInvalidResponse}
	return slices.Contains(ours, failure.Category) || failure.Code == protocol.CodeConnectionFailed
}

// hideQuotations hides the prompt where the server quotes it. A prompt may also quote the server, as when a user
// pastes an error, and then the words are left. A quotation follows words of the server's own,
// and it is set off by a colon, a bracket or quotation marks, or else it begins as a message does.
func hideQuotations(text string, messages []protocol.Message) string {
	var private []string
	for _, message := range messages {
		private = append(private, message.Content.String())
		for _, call := range message.ToolCalls {
			private = append(private, call.ArgumentsJSON)
		}
	}
	return hideShared(text, private, func(before, shared string) bool {
		if before == "" {
			return false
		}
		beginsAMessage := slices.ContainsFunc(private, func(source string) bool { return strings.HasPrefix(source, shared) })
		return strings.ContainsAny(before+shared[:1], ":'\"`[{") || beginsAMessage && len(shared) >= shortestQuote
	})
}

// hideShared puts an ellipsis for each stretch of text that is also in one of the sources, if isPrivate agrees.
func hideShared(text string, sources []string, isPrivate func(before, shared string) bool) string {
	marked := markShared(text, sources)
	var out strings.Builder
	for start, end := 0, 0; start < len(text); start = end {
		for end < len(text) && marked[end] == marked[start] {
			end++
		}
		if marked[start] && isPrivate(text[:start], text[start:end]) {
			out.WriteString("…")
		} else {
			out.WriteString(text[start:end])
		}
	}
	return out.String()
}

// markShared says of each byte of text whether it is in a stretch that a source also has, in one pass over them.
func markShared(text string, sources []string) []bool {
	marked := make([]bool, len(text))
	mark := func(start, length int) {
		for i := range length {
			marked[start+i] = true
		}
	}
	starts := map[string][]int{}
	for i := 0; i+shortestQuote <= len(text); i++ {
		starts[text[i:i+shortestQuote]] = append(starts[text[i:i+shortestQuote]], i)
	}
	for _, source := range sources {
		for i := 0; i+shortestQuote <= len(source); i++ {
			for _, start := range starts[source[i:i+shortestQuote]] {
				mark(start, shortestQuote)
			}
		}
		if len(source) < shortestSecret || len(source) >= shortestQuote {
			continue
		}
		for start := range len(text) {
			if strings.HasPrefix(text[start:], source) {
				mark(start, len(source))
			}
		}
	}
	return marked
}
