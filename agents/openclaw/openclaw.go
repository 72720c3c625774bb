// Package openclaw drives OpenClaw through its WebSocket gateway, which is named
// by OPENCLAW_GATEWAY_URL and OPENCLAW_GATEWAY_TOKEN, as for its own clients.
package openclaw

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/agents/openclaw/internal/gateway"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

const (
	installHint = "Install it with `npm install -g openclaw` and start `openclaw gateway`, or set OPENCLAW_GATEWAY_URL."
	tokenHint   = "Set OPENCLAW_GATEWAY_TOKEN to the gateway's gateway.auth.token."
	dialTimeout = 15 * time.Second
)

type agent struct{ env map[string]string }

// New returns OpenClaw with a runner's environment. No program is started, so the rest is not used.
func New(runner agents.Runner) agents.Agent { return agent{env: runner.Env} }

func (agent) Describe() agents.Description {
	return agents.Description{
		Name: "openclaw", Transports: []protocol.Transport{protocol.TransportGateway},
		Capabilities: protocol.Capabilities{
			Streaming: true, Thinking: true, Tools: true, Approvals: true, Resume: true, Fork: true, Warm: true, Images: true,
			Usage: true, Cost: true, Model: true, Effort: true, PermissionModes: cli.AllModes(),
		},
	}
}

// An address is a gateway, and what it takes to sign in to it.
type address struct {
	url, token string
	local      bool
	env        []string
}

// locate finds the gateway. With no sign of OpenClaw on this machine, its usual port is not tried.
func (a agent) locate(env []string) (address, error) {
	env = proc.AgentEnv(env, a.env)
	at := address{url: proc.Getenv(env, "OPENCLAW_GATEWAY_URL"), token: proc.Getenv(env, "OPENCLAW_GATEWAY_TOKEN"), env: env}
	if at.url == "" && at.token == "" {
		if _, err := proc.LookPath("openclaw", env); err != nil {
			return at, protocol.Errorf(protocol.ErrAgentUnavailable, "openclaw is not installed. %s", installHint)
		}
	}
	at.url = cmp.Or(at.url, "ws://127.0.0.1:"+cmp.Or(proc.Getenv(env, "OPENCLAW_GATEWAY_PORT"), "18789"))
	parsed, err := url.Parse(at.url)
	if err != nil || parsed.Host == "" || parsed.Scheme != "ws" && parsed.Scheme != "wss" {
		return at, protocol.Errorf(protocol.ErrAgentUnavailable, "OPENCLAW_GATEWAY_URL is not a WebSocket address; write one like ws://127.0.0.1:18789")
	}
	at.local = parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	return at, nil
}

func (at address) dial(ctx context.Context, onEvent func(gateway.Event)) (*gateway.Conn, error) {
	device, err := deviceKey(at.env)
	if err != nil && !at.local { // on this machine the token is enough
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return gateway.Dial(ctx, gateway.Options{URL: at.url, Token: at.token, Device: device, OnEvent: onEvent})
}

func unreachable(err error) error {
	return protocol.Errorf(protocol.ErrAgentUnavailable, "OpenClaw's gateway can't be reached: %v. %s", err, installHint)
}

func (a agent) Probe(ctx context.Context, env []string) agents.Readiness {
	at, err := a.locate(env)
	if err != nil {
		return agents.Readiness{Hint: err.Error()}
	}
	if len(a.env) > 0 {
		return agents.Readiness{Installed: true} // a runner's address may be the project's, and is not sent the token unasked
	}
	conn, err := at.dial(ctx, nil)
	if refusal, refused := errors.AsType[*gateway.Refusal](err); refused {
		return agents.Readiness{Installed: true, LoggedIn: new(false), Hint: classifyRefusal(refusal).Message}
	} else if err != nil {
		return agents.Readiness{Hint: unreachable(err).Error()}
	}
	defer conn.Close()
	return agents.Readiness{Installed: true, LoggedIn: new(true), Version: conn.Version}
}

func (a agent) Models(ctx context.Context, env []string) ([]protocol.Model, error) {
	at, err := a.locate(env)
	if err != nil {
		return nil, err
	}
	conn, err := at.dial(ctx, nil)
	if err != nil {
		return nil, unreachable(err)
	}
	defer conn.Close()
	list, err := conn.Call(ctx, "models.list", cli.Object{})
	if err != nil {
		return nil, unreachable(err)
	}
	var models []protocol.Model
	for _, model := range gjson.GetBytes(list, "models").Array() {
		models = append(models, protocol.Model{ID: model.Get("provider").Str + "/" + model.Get("id").Str, Name: model.Get("name").Str})
	}
	return models, nil
}

func (a agent) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	if config.Transport != "" && config.Transport != protocol.TransportGateway {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "transport: openclaw has no %s transport", config.Transport)
	}
	if len(config.Args) > 0 {
		return nil, protocol.Errorf(protocol.ErrInvalidParams, "args: openclaw is reached through its gateway, and has no command line")
	}
	at, err := a.locate(config.Env)
	if err != nil {
		return nil, err
	}
	return newConversation(at, config, host), nil
}

func classifyRefusal(refusal *gateway.Refusal) *protocol.Failure {
	switch code := refusal.Details.Code; {
	case report.Mentions(code, "AUTH_"):
		return protocol.NewFailure(protocol.CodeInvalidCredential, refusal.Message+"\n"+tokenHint)
	case code == "PAIRING_REQUIRED":
		return protocol.NewFailure(protocol.CodePermissionDenied, refusal.Message+"\nApprove this machine with `openclaw devices approve` where the gateway runs.")
	case code == "MISSING_SCOPE":
		return protocol.NewFailure(protocol.CodePermissionDenied, refusal.Message)
	case code == "PROTOCOL_MISMATCH":
		return protocol.NewFailure(protocol.CodeUnsupportedCapability, refusal.Message)
	case refusal.Code == "UNAVAILABLE":
		return protocol.NewFailure(protocol.CodeServiceUnavailable, refusal.Message)
	default:
		return protocol.NewFailure(protocol.CodeInvalidRequest, refusal.Message)
	}
}
