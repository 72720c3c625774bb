package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/builtin/internal/tool"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const subAgentRole = "You are a sub-agent with one task. Only your final message reaches the agent that sent you, so put in it all that was asked for."

type taskInput struct {
	Description string `json:"description"`
	Prompt      string `json:"prompt"`
	Type        string `json:"subagent_type"`
}

func (w *worker) taskTool() tool.Tool {
	description := "Give a self-contained job to a sub-agent, which sees only your prompt. Calls in one reply run in parallel. subagent_type is another installed agent that the user names, such as codex, or:"
	for _, sub := range w.subAgents {
		description += fmt.Sprintf("\n- %s: %s", sub.Name, sub.Description)
	}
	t := tool.New("Task", protocol.ToolOther, description, `{"type": "object", "properties": {
		"description": {"type": "string", "description": "A few words"},
		"prompt": {"type": "string"},
		"subagent_type": {"type": "string"}
	}, "required": ["prompt"]}`, w.prepareTask)
	t.Parallel = true
	return t
}

func (w *worker) prepareTask(in taskInput) (*tool.Call, error) {
	if strings.TrimSpace(in.Prompt) == "" {
		return nil, errors.New("the prompt is empty")
	}
	if in.Type == "" || in.Type == Name {
		in.Type = "general-purpose"
	}
	sub := subAgent{SubAgent: SubAgent{Name: in.Type, Agent: in.Type}}
	if i := slices.IndexFunc(w.subAgents, func(s subAgent) bool { return strings.EqualFold(s.Name, in.Type) }); i >= 0 {
		sub = w.subAgents[i]
	}
	// Each of our own sub-agent's calls is approved by itself.
	call, run := &tool.Call{Effect: tool.Harmless, Subject: sub.Name}, w.runSubAgent
	if sub.delegates() {
		call.Effect, call.Subject, run = tool.Delegates, sub.Agent, w.delegate
	}
	call.Title = call.Subject + ": " + cmp.Or(in.Description, quote.CutEnd(strings.Join(strings.Fields(in.Prompt), " "), 80))
	call.Run = func(ctx context.Context, id string) tool.Result {
		text, err := run(ctx, w.host.Under(id), sub, in.Prompt)
		if text = quote.CutMiddle(text, tool.MaxOutput); err != nil {
			return tool.Failf("%s", strings.TrimSpace(fmt.Sprintf("The sub-agent failed: %v\n\n%s", err, text)))
		}
		return tool.Result{Text: text}
	}
	return call, nil
}

func (w *worker) delegate(ctx context.Context, host agents.Host, sub subAgent, prompt string) (string, error) {
	outcome, err := host.Delegate(ctx, agents.Delegation{
		Agent: sub.Agent, Model: sub.Model, PermissionMode: lesserMode(w.mode(), sub.PermissionMode), Prompt: strings.TrimSpace(sub.Prompt + "\n\n" + prompt),
	})
	if err == nil && outcome.Failure != nil {
		err = outcome.Failure
	}
	return outcome.Text, err
}

func (w *worker) runSubAgent(ctx context.Context, host agents.Host, sub subAgent, prompt string) (string, error) {
	parent := *w.model()
	models := []model{parent}
	if name := cmp.Or(sub.Model, parent.cheaper(w.settings)); name != "inherit" && name != parent.name {
		if own, err := chooseModel(ctx, w.settings, w.catalog, name, w.config.Env); err == nil {
			models = []model{own, parent} // not every account has the cheap model
		} else { // a project's sub-agent may ask for sonnet, of a user who has another provider
			w.notice(protocol.LevelWarning, "The sub-agent %s uses %s, as it can't have %s: %v", sub.Name, parent.name, name, err)
		}
	}
	child := w.newWorker(host, models, &sub)
	defer child.shell.Close()
	child.system = child.lastingPrompt(strings.TrimSpace(subAgentRole + "\n\n" + sub.Prompt))
	child.request = prompt
	if err := child.tell(prompt); err != nil {
		return "", err
	}
	return child.work(ctx)
}
