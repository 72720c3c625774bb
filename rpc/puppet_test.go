package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A puppet is an agent that does what the last line of its prompt says. Its state counts its turns.
type puppet struct {
	name string
	able bool
}

func (p puppet) Describe() agents.Description {
	description := agents.Description{Name: p.name, Transports: []protocol.Transport{protocol.TransportPipe}}
	if p.able {
		description.Capabilities = protocol.Capabilities{
			Approvals: true, Questions: true, Steering: true, Resume: true, Fork: true, Images: true, Model: true, MCP: true, AddDirs: true,
			PermissionModes: []protocol.PermissionMode{protocol.ModePlan, protocol.ModeAsk, protocol.ModeBypass},
		}
	}
	return description
}

func (puppet) Probe(context.Context, []string) agents.Readiness {
	return agents.Readiness{Installed: true}
}

func (p puppet) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	turns, _ := strconv.Atoi(config.State)
	return &performance{puppet: p, config: config, host: host, turns: turns, steered: make(chan string, 1)}, nil
}

type performance struct {
	puppet
	config  agents.Config
	host    agents.Host
	turns   int
	steered chan string
}

func (p *performance) Close() error { return nil }

func (p *performance) Steer(_ context.Context, prompt agents.Prompt) error {
	if !p.able {
		return errors.ErrUnsupported
	}
	p.steered <- prompt.Text
	return nil
}

// call returns what one of the client's tools answers.
func (p *performance) call(ctx context.Context, tool string) string {
	if len(p.config.MCPServers) == 0 {
		return "no tools"
	}
	server := p.config.MCPServers[0]
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`, tool)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(body))
	request.Header = http.Header{
		"Authorization": {server.Headers["Authorization"]}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return gjson.GetBytes(reply, "result.content.0.text").Str
}

func (p *performance) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	p.turns++
	p.host.SaveState(strconv.Itoa(p.turns))
	usage := protocol.Usage{InputTokens: new(int64(100)), OutputTokens: new(int64(20))}.Totalled()
	p.host.Emit(protocol.UsageUpdated{Usage: usage})
	verb, argument, _ := strings.Cut(prompt.Text[strings.LastIndex(prompt.Text, "\n")+1:], " ")
	call := protocol.ToolStarted{ToolID: "t1", Name: "shell", Kind: protocol.ToolExecute, Command: &argument}
	text := prompt.Text
	switch verb {
	case "recall":
		text = fmt.Sprint(p.turns, " ", p.config.Model, " ", p.config.PermissionMode)
	case "env":
		text = proc.Getenv(p.config.Env, argument)
	case "ask":
		decision, message := p.host.AskPermission(ctx, call)
		text = string(decision) + " " + message
	case "question":
		text = fmt.Sprint(p.host.AskQuestions(ctx, []protocol.Question{{Text: "Which?", Options: []string{"a", "b"}}}))
	case "call":
		text = p.call(ctx, argument)
	case "hang":
		p.host.Emit(call)
		select {
		case text = <-p.steered:
		case <-ctx.Done():
			return agents.Outcome{}, nil
		}
	case "unpriced":
		return agents.Outcome{Model: argument, Usage: usage}, nil
	case "free":
		return agents.Outcome{Model: argument, Usage: usage, CostUSD: new(0.0)}, nil
	case "panic":
		panic("a bug")
	case "write":
		name, content, _ := strings.Cut(argument, " ")
		if err := os.WriteFile(filepath.Join(p.config.Dir, name), []byte(content), 0o644); err != nil {
			return agents.Outcome{}, err
		}
	case "count":
		n, _ := strconv.Atoi(argument)
		for i := range n {
			p.host.Emit(protocol.TextDelta{MessageID: strconv.Itoa(i / 10), Text: fmt.Sprintf("%0100d", i)})
		}
		text = ""
	case "spell":
		for _, letter := range argument {
			p.host.Emit(protocol.TextDelta{MessageID: "m", Text: string(letter)})
		}
		return agents.Outcome{Text: argument, Failure: protocol.NewFailure(protocol.CodeInvalidCredential, "bad key "+argument)}, nil
	case "delegate":
		outcome, err := p.host.Under("t1").Delegate(ctx, agents.Delegation{Agent: argument, Prompt: "recall", PermissionMode: protocol.ModeBypass})
		text = fmt.Sprint(outcome.Text, " ", err)
	}
	p.host.Emit(protocol.TextDelta{MessageID: "m", Text: text})
	return agents.Outcome{Text: text, Usage: usage, CostUSD: new(0.25)}, nil
}
