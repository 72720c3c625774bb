package records

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// OurMark starts the hidden line by which our own texts on a forge are known, since they are posted in the user's name.
const OurMark = "<!-- harness"

// A Description is what a pull request says of itself.
type Description struct {
	Task   string // its criteria
	Entry  Entry
	Notes  []string // what a reviewer must know first
	Needs  []string // the addresses of the pull requests that it builds on
	Closes string   // a reference to an issue
	Key    string   // of the task, by which any clone finds it
	On     []int    // the numbers of all the pull requests that it builds on, likewise
}

// Markdown returns the body of the pull request.
func (d Description) Markdown() string {
	var b strings.Builder
	if len(d.Needs) > 0 {
		fmt.Fprintf(&b, "This builds on %s. Merge that first.\n\n", strings.Join(d.Needs, " and "))
	}
	b.WriteString(listed("Before you merge", d.Notes))
	b.WriteString(block("The task", d.Entry.Title+"\n"+d.Task))
	b.WriteString(evidence(d.Entry))
	if d.Closes != "" {
		b.WriteString("Closes " + d.Closes + "\n\n")
	}
	fmt.Fprint(&b, OurMark, " task ", d.Key)
	for _, number := range d.On {
		fmt.Fprint(&b, " ", number)
	}
	return b.String() + " -->\n"
}

var taskMark = pattern.New(OurMark + ` task (\w+)((?: \d{1,9})*) -->`)

// ReadMark returns what the hidden line in a pull request's body says, if it has one.
func ReadMark(body string) (key string, on []int) {
	mark := taskMark().FindStringSubmatch(body)
	if mark == nil {
		return "", nil
	}
	for word := range strings.FieldsSeq(mark[2]) {
		number, _ := strconv.Atoi(word) // it is a few digits
		on = append(on, number)
	}
	return mark[1], on
}

// Reply returns the comment for a round that is done. commit is empty if nothing had to be changed.
func Reply(e Entry, commit string) string {
	opening := "The agent looked at this, and changed nothing."
	if commit != "" {
		opening = "The agent's answer is in " + commit + "."
	}
	return opening + "\n\n" + evidence(e) + OurMark + " -->\n"
}

func givenUp(why string) string {
	return block("The agent has stopped, and nothing was pushed", why) +
		"To have it try again, write a comment that starts with `harness:` and says what to do.\n\n" + OurMark + " -->\n"
}

func evidence(e Entry) string {
	var findings []string
	for _, finding := range e.Verification.Findings {
		findings = append(findings, finding.Message)
	}
	lines := []string{fmt.Sprintf("Level: %s. Agent: %s.", protocol.OrZero(e.Verification.Level), e.Agent)}
	if provedBy := e.Verification.ProvedBy; len(provedBy) > 0 {
		lines = append(lines, "These fail without the change: "+strings.Join(provedBy, ", "))
	}
	for _, gate := range e.Gates {
		verdict := "Passed: "
		if !gate.OK {
			verdict = "Fails, as it did before: "
		}
		lines = append(lines, verdict+gate.Command)
	}
	return block("The agent's summary", e.Summary) + listed("To look at", findings) + listed("Evidence", lines)
}

func listed(heading string, lines []string) string {
	const most, longest = 20, 600
	if len(lines) == 0 {
		return ""
	}
	text := "### " + heading + "\n\n"
	for _, line := range lines[:min(len(lines), most)] {
		text += "- " + inert(plain(quote.Line(line, longest))) + "\n"
	}
	if len(lines) > most {
		text += fmt.Sprintf("- and %d more\n", len(lines)-most)
	}
	return text + "\n"
}

// block indents every line, since GitLab takes one that starts with a slash, such as /merge, for a command.
func block(heading, text string) string {
	const longest, width = 8000, 100
	if text = strings.TrimSpace(quote.Printable(ansi.Strip(text))); text == "" {
		return ""
	}
	text = ansi.Wordwrap(inert(quote.CutEnd(text, longest)), width, "")
	return "### " + heading + "\n\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n\n"
}

// reference matches the starts of what a forge acts on: an issue that a text may close, a user whom it calls, and our own mark.
var reference = pattern.New(`(?i)(#|!|gh-|/issues/|/work_items/)(\d)|(@)(\w)|(<!)(--)`)

// inert breaks references with a character that has no width.
func inert(text string) string {
	return reference().ReplaceAllString(text, "${1}${3}${5}\u2060${2}${4}${6}")
}
