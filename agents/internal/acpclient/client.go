// Package acpclient is the client's side of the Agent Client Protocol, version 1, as a grammar.
// It reads the wire itself: the protocol's Go module hangs up on a long burst or a long line.
package acpclient

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/calls"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/elicit"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

const (
	version          = 1
	codeAuthRequired = -32000
)

// Quirks are where one agent departs from the protocol, or adds to it. The zero value is an agent that we know nothing of.
type Quirks struct {
	ModeIsSet      bool // by the command line, so that no mode of the session need be chosen
	ModelIsSet     bool // likewise
	ServersAreSet  bool // likewise, the MCP servers
	DirsAreSet     bool // likewise, the added folders
	TitleIsCommand bool // a command is given only as its call's title
	FolderIsApart  bool // a command's folder is not in the request for it, but in an update that may come later

	// Widening are the commands by which the agent would get more rights than the session shows. They are neither offered nor sent.
	Widening []string
	// Compacted is set if the agent takes the prompt /compact. It is called when that has succeeded, of which the agent gives no sign.
	Compacted func(t *report.Turn)
	// ToolName returns the name of a call's tool, from the call's id or its first title, or "".
	ToolName func(id, firstTitle string) string
	// Text sees each piece of the agent's text first, and reports whether it has dealt with it.
	Text func(t *report.Turn, piece string) bool
	// Reply sees the result of a prompt, to count its usage. It may return a failure that the result hides.
	Reply func(t *report.Turn, result gjson.Result) *protocol.Failure
	// Totals asks the agent, some other way, what the session has spent in all. It may wait.
	Totals func(ctx context.Context, sessionID string) (Totals, error)
	// Loaded is called once session/load has succeeded.
	Loaded func()
	// Stderr sees each line of stderr.
	Stderr func(t *report.Turn, line string)
	// Exited is called when the program has gone, to count what no reply did.
	Exited func(t *report.Turn)
}

// Totals are what a session has spent since it began.
type Totals struct {
	Usage   *protocol.Usage
	CostUSD *float64
}

// A Client is the grammar of one ACP process, with one session.
type Client struct {
	c      *cli.Conversation
	quirks Quirks
	peer   *calls.Peer

	offers   gjson.Result // the agent's capabilities
	session  string
	model    string
	modes    selector // its current mode is the one to keep to
	commands []string // the agent's own, without their slash
	fresh    bool     // the session has had no prompt, in any process
	prompted bool     // a prompt awaits its reply; updates at other times are history
	replayed bool     // history came since the last look
	totals   *Totals
	tools    map[string]*tool
	folders  map[string]*folder

	mode      protocol.PermissionMode   // by which its requests are answered
	onHistory func(update gjson.Result) // may be nil
}

// New returns a client for the conversation's next process.
func New(c *cli.Conversation, quirks Quirks) *Client {
	return &Client{c: c, quirks: quirks, mode: c.Config.PermissionMode}
}

// Send implements [cli.Talker].
func (k *Client) Send(t *report.Turn, stdin io.Writer, prompt agents.Prompt) {
	k.tools, k.folders = map[string]*tool{}, map[string]*folder{}
	if k.peer != nil {
		k.prompt(t, prompt)
		return
	}
	k.greet(stdin, func(t *report.Turn) {
		k.openSession(t, func(t *report.Turn, session gjson.Result) {
			k.configure(t, session, func(t *report.Turn) { k.prompt(t, prompt) })
		})
	})
}

func (k *Client) greet(stdin io.Writer, next func(*report.Turn)) {
	k.peer = calls.NewPeer(stdin)
	able := cli.Object{"session": cli.Object{"notices": cli.Object{}, "compaction": cli.Object{}}}
	if k.c.Config.Lasting {
		able["elicitation"] = cli.Object{"form": cli.Object{}, "url": cli.Object{}}
	}
	k.call("initialize", cli.Object{
		"protocolVersion": version, "clientInfo": cli.Object{"name": "harness", "version": "1"},
		"clientCapabilities": able,
	}, func(t *report.Turn, result gjson.Result) {
		if spoken := result.Get("protocolVersion"); spoken.Int() != version {
			t.GiveUp(protocol.NewFailure(protocol.CodeUnsupportedCapability, fmt.Sprintf("%s speaks version %s of ACP, and not %d.", k.c.Name(), spoken.Raw, version)))
			return
		}
		k.offers = result.Get("agentCapabilities")
		next(t)
	})
}

// call makes a call without which the turn can't go on.
func (k *Client) call(method string, params cli.Object, next func(*report.Turn, gjson.Result)) {
	k.peer.Call(method, params, func(t *report.Turn, result, failure gjson.Result) {
		if failure.Exists() {
			t.GiveUp(k.classify(failure))
		} else if !t.Ended() && !t.Interrupted {
			next(t, result)
		}
	})
}

func (k *Client) openSession(t *report.Turn, next func(*report.Turn, gjson.Result)) {
	servers, failure := k.mcpServers()
	if failure != nil {
		t.GiveUp(failure)
		return
	}
	method, params := k.openingMethod(t), cli.Object{"cwd": k.c.Config.Dir, "mcpServers": servers}
	if dirs := k.c.Config.AddDirs; len(dirs) > 0 && !k.quirks.DirsAreSet {
		if params["additionalDirectories"] = dirs; !k.offers.Get("sessionCapabilities.additionalDirectories").IsObject() {
			t.GiveUp(protocol.NewFailure(protocol.CodeUnsupportedCapability, "addDirs: "+k.c.Name()+" can't be given more folders."))
			return
		}
	}
	if k.fresh = method == "session/new"; k.fresh {
		k.totals = &Totals{}
	} else {
		params["sessionId"] = k.c.State().ID
	}
	k.peer.Call(method, params, func(t *report.Turn, result, failure gjson.Result) {
		k.session = cmp.Or(result.Get("sessionId").Str, k.c.State().ID)
		switch {
		case failure.Exists() && !k.fresh && isLost(failure):
			t.GiveUp(k.c.Lost(k.classify(failure).Message))
		case failure.Exists():
			t.GiveUp(k.classify(failure))
		case method == "session/load":
			if k.quirks.Loaded != nil {
				k.quirks.Loaded()
			}
			k.outlastReplay(func(t *report.Turn) { next(t, result) })
		default:
			next(t, result)
		}
	})
}

func (k *Client) openingMethod(t *report.Turn) string {
	switch {
	case k.c.State().ID == "":
	case k.c.Forking() && k.offers.Get("sessionCapabilities.fork").IsObject():
		return "session/fork"
	case !k.c.Forking() && k.offers.Get("sessionCapabilities.resume").IsObject():
		return "session/resume"
	case !k.c.Forking() && k.offers.Get("loadSession").Bool():
		return "session/load"
	default:
		t.Notice(protocol.LevelWarning, k.c.Name()+" can't resume a conversation, so this turn starts a new one.")
	}
	return "session/new"
}

// outlastReplay waits for a round trip in which no history comes, since some agents go on
// replaying after they have answered session/load. Any reply will do, a refusal too.
func (k *Client) outlastReplay(next func(*report.Turn)) {
	k.replayed = false
	k.peer.Call("_harness/ping", cli.Object{}, func(t *report.Turn, _, _ gjson.Result) {
		if k.replayed {
			k.outlastReplay(next)
		} else {
			next(t)
		}
	})
}

func (k *Client) mcpServers() ([]cli.Object, *protocol.Failure) {
	pairs := func(values map[string]string) []cli.Object {
		list := []cli.Object{}
		for name, value := range values {
			list = append(list, cli.Object{"name": name, "value": value})
		}
		return list
	}
	servers := []cli.Object{}
	for _, s := range k.c.Config.MCPServers {
		switch {
		case k.quirks.ServersAreSet:
		case s.URL == "":
			servers = append(servers, cli.Object{"name": s.Name, "command": s.Command, "args": append([]string{}, s.Args...), "env": pairs(s.Env)})
		case k.offers.Get("mcpCapabilities.http").Bool():
			servers = append(servers, cli.Object{"type": "http", "name": s.Name, "url": s.URL, "headers": pairs(s.Headers)})
		default:
			return nil, protocol.NewFailure(protocol.CodeUnsupportedCapability, fmt.Sprintf("mcpServers: %s can't reach %s by its URL.", k.c.Name(), s.Name))
		}
	}
	return servers, nil
}

func (k *Client) prompt(t *report.Turn, prompt agents.Prompt) {
	if len(prompt.Images) > 0 && !k.offers.Get("promptCapabilities.image").Bool() {
		t.End(protocol.NewFailure(protocol.CodeUnsupportedCapability, "attachments: "+k.c.Name()+" takes no images."))
		return
	}
	if name, _ := quote.SplitCommand(strings.TrimSpace(prompt.Text)); slices.Contains(k.quirks.Widening, name) {
		t.End(protocol.NewFailure(protocol.CodeInvalidRequest, "/"+name+" would let "+k.c.Name()+" do more than the session shows. Change the session's mode or folders instead."))
		return
	}
	blocks := []cli.Object{{"type": "text", "text": prompt.Text}}
	for _, image := range prompt.Images {
		blocks = append(blocks, cli.Object{"type": "image", "mimeType": image.MIMEType, "data": image.Data})
	}
	send := func(t *report.Turn) {
		if t.Ended() || t.Interrupted {
			return
		}
		k.prompted = true
		k.peer.Call("session/prompt", cli.Object{"sessionId": k.session, "prompt": blocks}, func(t *report.Turn, result, problem gjson.Result) {
			k.finish(t, prompt, result, problem)
		})
		t.Started(k.session, k.model)
	}
	if k.totals == nil {
		k.meter(t, send) // to know what was spent before
	} else {
		send(t)
	}
}

// Interrupt implements [cli.Talker].
func (k *Client) Interrupt(*report.Turn) bool {
	if k.prompted {
		k.peer.Notify("session/cancel", cli.Object{"sessionId": k.session})
	}
	return k.prompted
}

// Stderr implements [cli.StderrReader].
func (k *Client) Stderr(t *report.Turn, line string) {
	if k.quirks.Stderr != nil {
		k.quirks.Stderr(t, line)
	}
}

// Exited implements [cli.ExitReader].
func (k *Client) Exited(t *report.Turn, _ int, _ string) {
	if k.quirks.Exited != nil {
		k.quirks.Exited(t)
	}
}

// Line implements [cli.Grammar].
func (k *Client) Line(t *report.Turn, line gjson.Result) {
	if k.peer.Route(t, line) {
		return
	}
	id, params := line.Get("id"), line.Get("params")
	switch method := line.Get("method").Str; {
	case method == "session/request_permission":
		k.requestPermission(t, id, params)
	case method == "elicitation/create":
		peer := k.peer
		form := elicit.Request{Server: k.c.Name(), Message: params.Get("message").Str, Schema: cli.Raw(params.Get("requestedSchema")), URL: params.Get("url").Str}
		t.Go(func(ctx context.Context, host agents.Host) { peer.Reply(id, elicit.Ask(ctx, host, form).Object()) })
	case method == "fs/write_text_file": // OpenCode offers each edit to an editor, whether or not there is one
		k.peer.Refuse(id)
	case id.Exists():
		t.Unknown(method)
		k.peer.Refuse(id)
	case method != "session/update":
	default:
		k.sessionUpdate(t, params.Get("update"))
	}
}

func (k *Client) sessionUpdate(t *report.Turn, update gjson.Result) {
	if commands := update.Get("availableCommands"); commands.Exists() {
		k.commands = report.Strings(commands.Get("#.name"))
		k.offerCommands(commands)
	}
	k.keepMode(t, update)
	if k.prompted {
		k.update(t, update)
		return
	}
	if k.replayed = true; k.onHistory != nil {
		k.onHistory(update)
	}
}

func (k *Client) offerCommands(available gjson.Result) {
	if !k.c.Config.Lasting {
		return
	}
	commands := []protocol.Command{}
	for _, command := range available.Array() {
		if name := command.Get("name").Str; !slices.Contains(k.quirks.Widening, name) {
			commands = append(commands, protocol.Command{Name: name, Description: command.Get("description").Str, Hint: command.Get("input.hint").Str})
		}
	}
	k.c.Host.Emit(protocol.CommandsUpdated{Commands: commands})
}

// SwitchMode implements [cli.Switcher]. A process that began in accept_edits may not ask about edits, and so can't be made stricter.
func (k *Client) SwitchMode(mode protocol.PermissionMode, done func(bool)) {
	if k.c.Config.PermissionMode == protocol.ModeAsk {
		k.mode = mode
	}
	done(k.mode == mode)
}

// Needed reports whether a turn needs what only ACP gives: somebody to ask, MCP servers, images or /compact.
// Otherwise an agent's one-shot lines are the better, as they give exact usage and errors.
func Needed(config agents.Config, prompt agents.Prompt) bool {
	mode := config.PermissionMode
	unasked := mode == protocol.ModePlan || mode == protocol.ModeBypass || mode == protocol.ModeUnattended
	name, _ := quote.SplitCommand(prompt.Text)
	return name == "compact" || !unasked || len(config.MCPServers) > 0 || len(prompt.Images) > 0
}
