package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/history"
	"github.com/harnessd/harness/agents/builtin/internal/shell"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/protocol"
)

// A worker is one model with one context: the main agent, or a sub-agent.
type worker struct {
	*conversation
	sub          *subAgent // nil for the main agent
	host         agents.Host
	system       string          // the part of the system prompt that never changes
	request      string          // what this turn was asked to do
	outputSchema json.RawMessage // that this turn's answer is to fit, or nil
	proposed     string          // the plan that the calls under way have put to the user
	history      *history.History
	inbox        inbox

	models  []model // the first, and its fallbacks
	current int

	shell   *shell.Shell
	altered bool // a line has run after which the shell's commands may not be what they seem
	todos   []protocol.PlanStep
	tools   []tool.Tool // all but those of MCP servers
	loaded  []string    // the MCP tools that ToolSearch has found

	spending sync.Mutex // parallel tools may call a model
	spent    protocol.UsageUpdated
}

func (c *conversation) newWorker(host agents.Host, models []model, sub *subAgent) *worker {
	w := &worker{
		conversation: c, sub: sub, host: host, models: models, history: &history.History{},
		shell: &shell.Shell{Dir: c.config.Dir, Env: c.toolEnv, Writable: c.writable, Scratch: c.scratchDir},
	}
	w.tools = w.ownTools()
	return w
}

// beginTurn gives the first model another chance.
func (w *worker) beginTurn() { w.current, w.spent, w.proposed = 0, protocol.UsageUpdated{}, "" }

func (w *worker) model() *model { return &w.models[w.current] }

func (w *worker) notice(level protocol.Level, format string, args ...any) {
	w.host.Emit(protocol.Notice{Level: level, Message: w.keys.String(fmt.Sprintf(format, args...))})
}

func (w *worker) tell(text string) error {
	return w.history.Add(protocol.Message{Role: protocol.RoleUser, Content: protocol.Text(text)})
}

// hear adds what the user said during the turn.
func (w *worker) hear(ctx context.Context, prompts []agents.Prompt) error {
	for _, prompt := range prompts {
		message, err := w.userMessage(ctx, prompt)
		if err != nil {
			w.notice(protocol.LevelWarning, "Your message was not passed on: %v", err)
		} else if err := w.history.Add(message); err != nil {
			return err
		}
	}
	return nil
}
