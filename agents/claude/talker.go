package claude

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A talker is the grammar of a two-way process. A turn may take it several results: a steering
// prompt can come too late for one, work in the background outlast one, and one answer no prompt at all.
type talker struct {
	reader
	stdin io.Writer
	began time.Time

	tracksPrompts bool   // it says when it takes a prompt up
	busy          bool   // by its own account, which not every version gives
	wantedMode    string // in the CLI's words
	planning      bool   // the model has gone into plan mode by its own choice
	news          string // what it last said of a task in the background
	checkedKey    bool
	switching     int // changes of mode that it has not confirmed
	gauge         gauge
	replies       map[string]func(*report.Turn, gjson.Result) // what is done with each, by its request's id

	// Of the current turn:
	unread      map[string]bool // the prompts that it has not taken up
	dropped     int             // those that it never will
	parents     map[string]string
	folders     map[string]string // where each command would run, since a cd lasts
	asks        map[string]context.CancelFunc
	stopWaiting context.CancelFunc // set while only work in the background keeps the turn open
}

func newTalker(c *cli.Conversation) *talker {
	return &talker{reader: reader{c: c}, began: time.Now(), wantedMode: modeName(c.Config.PermissionMode), replies: map[string]func(*report.Turn, gjson.Result){}}
}

func (k *talker) Send(t *report.Turn, stdin io.Writer, prompt agents.Prompt) {
	k.reset()
	if k.stdin == nil {
		k.stdin = stdin
		k.greet()
	}
	if k.planning {
		k.putBack(t, "plan")
	}
	k.say(t, prompt)
}

func (k *talker) reset() {
	k.result, k.delegated, k.dropped, k.stopWaiting = nil, false, 0, nil
	k.unread, k.parents, k.asks = map[string]bool{}, map[string]string{}, map[string]context.CancelFunc{}
	k.folders, k.meter.stated = map[string]string{}, nil
}

func (k *talker) Steer(t *report.Turn, prompt agents.Prompt, done func(error)) {
	// With no word on when a prompt is taken up, only one sent during a tool call is sure to be in time.
	if !k.tracksPrompts && t.OpenTools() == 0 {
		done(cli.ErrNotSteerable)
		return
	}
	k.say(t, prompt)
	done(nil)
}

func (k *talker) say(t *report.Turn, prompt agents.Prompt) {
	var content any = prompt.Text
	if len(prompt.Images) > 0 {
		var blocks []cli.Object
		for _, image := range prompt.Images {
			blocks = append(blocks, cli.Object{"type": "image", "source": cli.Object{"type": "base64", "media_type": image.MIMEType, "data": image.Data}})
		}
		if prompt.Text != "" {
			blocks = append(blocks, cli.Object{"type": "text", "text": prompt.Text})
		}
		content = blocks
	}
	id := uuid.NewString()
	k.unread[id] = true
	k.countUnread(t)
	cli.WriteLine(k.stdin, cli.Object{"type": "user", "uuid": id, "message": cli.Object{"role": "user", "content": content}})
}

func (k *talker) countUnread(t *report.Turn) {
	if k.tracksPrompts {
		t.Outcome.Unread = len(k.unread) + k.dropped
	}
}

func (k *talker) Interrupt(*report.Turn) bool {
	control(k.stdin, cli.Object{"subtype": "interrupt", "cancel_queued": true})
	return k.keySource != "" // before its init line it has done nothing
}

func control(stdin io.Writer, request cli.Object) (id string) {
	id = uuid.NewString()
	cli.WriteLine(stdin, cli.Object{"type": "control_request", "request_id": id, "request": request})
	return id
}

// call sends a request, and gives then its result, or a line whose member error says why there is none.
func (k *talker) call(request cli.Object, then func(*report.Turn, gjson.Result)) {
	k.replies[control(k.stdin, request)] = then
}

func (k *talker) route(t *report.Turn, response gjson.Result) {
	id := response.Get("request_id").Str
	if then := k.replies[id]; then != nil {
		delete(k.replies, id)
		then(t, report.First(response, "response", "@this"))
	}
}

// offerCommands goes straight to the host, since they may change between turns too.
func (k *talker) offerCommands(_ *report.Turn, holder gjson.Result) {
	if k.c.Config.Lasting && holder.Get("commands").Exists() {
		k.c.Host.Emit(protocol.CommandsUpdated{Commands: commandsIn(holder)})
	}
}

func (k *talker) Line(t *report.Turn, line gjson.Result) {
	switch line.Get("type").Str {
	case "control_request":
		k.request(t, line.Get("request_id").Str, line.Get("request"))
	case "control_response":
		k.route(t, line.Get("response"))
	case "control_cancel_request":
		if withdraw := k.asks[line.Get("request_id").Str]; withdraw != nil {
			withdraw()
		}
	default:
		k.reader.Line(t, line)
		k.follow(t, line)
	}
	if k.result == nil {
		return
	}
	switch failure := k.result.failure; {
	case failure != nil && !t.Interrupted && (k.delegated || len(k.unread) > 0 || k.c.State().ID == ""):
		t.GiveUp(failure) // it would carry on unwatched, or is about to exit
	case failure != nil:
		t.End(failure)
	case len(k.unread) > 0, k.delegated && k.busy, k.stopWaiting != nil, t.Ended():
	case k.c.Config.OneTurn && len(k.background) > 0:
		k.awaitBackground(t)
	default:
		t.End(nil)
	}
}

// follow keeps track of what may make the turn last beyond a result.
func (k *talker) follow(t *report.Turn, line gjson.Result) {
	// A result with an origin is of work that the process began by itself, as it may after a resume.
	if line.Get("type").Str == "result" && !k.tracksPrompts && !unprompted(line) {
		clear(k.unread)
	}
	kind := cmp.Or(line.Get("subtype").Str, line.Get("type").Str)
	k.followBackground(t, kind)
	k.followContext(t, kind, line)
	if (kind == "assistant" || kind == "user") && line.Get("parent_tool_use_id").Str == "" {
		t.Outcome.Mark = strings.Clone(line.Get("uuid").Str)
	}
	switch kind {
	case "command_lifecycle":
		k.tracksPrompts = true
		k.followPrompt(line.Get("command_uuid").Str, line.Get("state").Str)
		k.countUnread(t)
	case "commands_changed":
		k.offerCommands(t, line)
	case "task_started":
		k.followOutput(t, line)
	case "task_notification":
		k.news = report.Clip(line.Get("summary").Str)
	case "status":
		k.keepMode(t, line.Get("permissionMode").Str)
	case "session_state_changed":
		k.busy = line.Get("state").Str != "idle"
	case "assistant":
		for _, id := range line.Get(`message.content.#(type=="tool_use")#.id`).Array() {
			k.parents[id.Str] = line.Get("parent_tool_use_id").Str
		}
	case "init":
		k.news = ""
		k.keepMode(t, line.Get("permissionMode").Str)
		k.warnOfStrayKey(t)
	}
}

func (k *talker) followPrompt(id, state string) {
	if state == "queued" || !k.unread[id] {
		return
	}
	delete(k.unread, id)
	switch state {
	case "started":
		k.result = nil
	case "cancelled", "discarded", "refused":
		k.dropped++
	}
}

// warnOfStrayKey tells a subscriber that a key in the environment is what pays.
func (k *talker) warnOfStrayKey(t *report.Turn) {
	if k.checkedKey || k.keySource != "ANTHROPIC_API_KEY" {
		return
	}
	k.checkedKey = true
	settings, _ := os.ReadFile(filepath.Join(cmp.Or(k.c.Program.Getenv("CLAUDE_CONFIG_DIR"), k.c.Program.Home()), ".claude.json"))
	if gjson.GetBytes(settings, "oauthAccount").IsObject() {
		t.Once(protocol.LevelWarning, "ANTHROPIC_API_KEY is set, so this is billed to that key and not to your Claude login. Unset it to use your plan.")
	}
}
