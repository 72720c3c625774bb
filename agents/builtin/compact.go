package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const (
	fullPercent = 80     // of the context, at which it is compacted
	largestTail = 20_000 // tokens that compaction leaves word for word

	summaryPrompt = `Summarise the conversation above for an agent that will carry on the work with nothing else to go on. Give:
- what the user asked for, and every constraint and preference, in their own words where those matter;
- what has been done, with the paths of the files changed;
- what was learned: causes, decisions, commands that work, attempts that failed;
- what is left to do, and the very next step.
Be exact and brief. Reply with the summary alone.`
)

var errNothingToCompact = errors.New("there is nothing to compact")

func (w *worker) contextTokens() int64 {
	bytes := len(w.systemPrompt())
	for _, t := range w.offered() {
		bytes += len(t.Name) + len(t.Description) + len(t.InputSchema)
	}
	return w.history.Tokens(int64(bytes / history.BytesPerToken))
}

func (w *worker) reportContext() {
	if w.sub != nil {
		return
	}
	updated := protocol.ContextUpdated{UsedTokens: w.contextTokens()}
	if m := w.model(); !m.assumed {
		updated.WindowTokens = new(m.contextTokens)
	}
	w.host.Emit(updated)
}

func (w *worker) tail() int { return w.history.Tail(min(largestTail, w.model().contextTokens/5)) }

func (w *worker) compactIfFull(ctx context.Context) {
	// With no more than a summary and a prompt before the tail, there is nothing to gain.
	if keep := w.tail(); w.contextTokens() > w.model().contextTokens*fullPercent/100 && len(w.history.Messages)-keep > 1 {
		w.tryCompact(ctx, keep)
	}
}

// compactAfterOverflow reports whether it is worth asking again. The second time, it keeps as little as it can.
func (w *worker) compactAfterOverflow(ctx context.Context, again bool) bool {
	keep := w.tail()
	if again || len(w.history.Messages)-keep < 2 {
		keep = w.history.Tail(0)
	}
	return w.tryCompact(ctx, keep)
}

func (w *worker) tryCompact(ctx context.Context, keep int) bool {
	err := w.compact(ctx, keep, "auto", "")
	if err != nil && ctx.Err() == nil && !errors.Is(err, errNothingToCompact) {
		w.notice(protocol.LevelWarning, "The context could not be compacted: %v", err)
	}
	return err == nil
}

func (w *worker) compactOnDemand(ctx context.Context, focus string) error {
	err := w.compact(ctx, 0, "manual", focus)
	if errors.Is(err, errNothingToCompact) {
		w.notice(protocol.LevelInfo, "There is nothing to compact yet.")
		return nil
	}
	return err
}

// compact replaces all but the last keep messages with a summary. If it fails, the history is as it was.
func (w *worker) compact(ctx context.Context, keep int, trigger, focus string) error {
	old := w.history.Messages[:len(w.history.Messages)-keep]
	if len(old) == 0 {
		return errNothingToCompact
	}
	said, err := w.runHooks(ctx, HookInput{Event: BeforeCompact, Trigger: trigger, Prompt: focus})
	if err != nil {
		return err
	}
	before := w.contextTokens()
	summary, err := w.summarise(ctx, transcript(old), strings.TrimSpace(summaryPrompt+"\n\n"+focus+"\n"+said))
	if err != nil {
		return err
	}
	// A long turn outlives its own prompt, whose exact terms no summary can be trusted with.
	isRequest := func(m protocol.Message) bool { return m.Role == protocol.RoleUser && m.Content.String() == w.request }
	if trigger == "auto" && !slices.ContainsFunc(w.history.Messages[len(old):], isRequest) {
		summary += "\n\nThe request that you are working on, word for word:\n\n" + quote.CutMiddle(w.request, int(w.model().contextTokens/10)*history.BytesPerToken)
	}
	if err := w.history.Summarise(summary+w.openTodos(), keep); err != nil {
		return err
	}
	w.host.Emit(protocol.Compacted{TokensBefore: &before, TokensAfter: new(w.contextTokens())})
	w.reportContext()
	if trigger == "auto" { // the turn goes on
		return w.tellOpeningInstructions()
	}
	return nil
}

// summarise cuts more from the middle of the transcript for as long as the model finds it too long.
func (w *worker) summarise(ctx context.Context, text, instructions string) (string, error) {
	const mostCuts = 5
	size := min(len(text), int(w.model().contextTokens)*history.BytesPerToken/2)
	for cuts := 0; ; cuts, size = cuts+1, size/2 {
		prompt := "<conversation>\n" + quote.CutMiddle(text, size) + "</conversation>\n\n" + instructions
		result := w.generate(ctx, *w.model(), protocol.ChatParams{Messages: []protocol.Message{{Role: protocol.RoleUser, Content: protocol.Text(prompt)}}}, nil)
		switch summary := strings.TrimSpace(result.Content); {
		case protocol.OrZero(result.FinishReason) == protocol.FinishContentFilter:
			return "", protocol.NewFailure(protocol.CodeInvalidResponse, "the provider's content filter stopped the summary")
		case result.Error == nil && summary != "":
			return summary, nil
		case result.Error == nil:
			return "", protocol.NewFailure(protocol.CodeInvalidResponse, "the model's summary is empty")
		case result.Error.Category != protocol.CategoryContextLength || cuts == mostCuts:
			return "", result.Error
		}
	}
}

// transcript returns messages as plain text, so that the summary can't come back as a tool call.
func transcript(messages []protocol.Message) string {
	const largestToolText = 2000
	var out strings.Builder
	for _, message := range messages {
		text := message.Content.String()
		if message.Role == protocol.RoleTool {
			text = quote.CutMiddle(text, largestToolText)
		}
		fmt.Fprintf(&out, "[%s]\n%s\n", message.Role, text)
		for _, call := range message.ToolCalls {
			fmt.Fprintf(&out, "[calls %s] %s\n", call.Name, quote.CutMiddle(call.ArgumentsJSON, largestToolText))
		}
	}
	return out.String()
}
