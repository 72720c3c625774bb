package codex

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/calls"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

// A talker is the grammar of an app-server.
type talker struct {
	c    *cli.Conversation
	peer *calls.Peer

	thread, model, provider string
	totals                  map[string]*protocol.Usage // by thread
	parents                 map[string]string          // from a sub-agent's thread to the call that started it
	records                 map[string]string          // the file in which each thread is kept
	pursuing                bool                       // the thread has a goal, for which Codex begins one turn after another
	missing                 []string                   // see [missingGuarded]
	running                 int                        // commands, which may outlast their turn
	resetAt                 time.Time                  // of the usage limit that is spent
	effort                  string                     // the thread's own
	compacting              map[string]bool            // the threads that are at it
	commands                []protocol.Command         // nil until its skills are listed
	acceptsEdits            bool                       // the session has gone from ask to accept_edits, which Codex can't be told during a turn

	// Of the current turn:
	turn     string
	streamed map[string]string // from the id of an item that sent deltas and is not complete, to its thread
	calls    map[string]protocol.ToolStarted
	asks     map[string]context.CancelFunc
	working  map[string]bool // the threads that are in a turn
	ending   gjson.Result    // of the main thread, once that has come
	refusals int
}

func newTalker(c *cli.Conversation) *talker {
	return &talker{
		c: c, missing: missingGuarded(c.Config.Dir),
		totals: map[string]*protocol.Usage{}, parents: map[string]string{}, records: map[string]string{}, working: map[string]bool{},
		compacting: map[string]bool{},
	}
}

func (k *talker) reset() {
	k.turn, k.ending, k.refusals = "", gjson.Result{}, 0
	k.streamed, k.calls, k.asks = map[string]string{}, map[string]protocol.ToolStarted{}, map[string]context.CancelFunc{}
}

// Wakes implements [cli.SelfStarter].
func (k *talker) Wakes(line gjson.Result) bool {
	return line.Get("method").Str == "turn/started" && line.Get("params.threadId").Str == k.thread
}

// Follow implements [cli.SelfStarter].
func (k *talker) Follow(t *report.Turn) {
	k.reset()
	t.Notice(protocol.LevelInfo, "Codex goes on by itself.")
	t.ServedBy(k.provider)
	t.Started(k.thread, k.model)
}

func (k *talker) Send(t *report.Turn, stdin io.Writer, prompt agents.Prompt) {
	k.reset()
	t.Outcome.Unread++
	if k.peer != nil {
		k.startTurn(t, prompt)
		return
	}
	k.peer = greet(stdin, func() {
		// With no login it would spend its retries on a request that has no key.
		k.peer.Call("account/read", cli.Object{}, func(t *report.Turn, account, _ gjson.Result) {
			if !hasLogin(account) && !hasOwnEndpoint(k.c.Program, k.c.Config.Args) {
				t.GiveUp(protocol.NewFailure(protocol.CodeInvalidCredential, "Codex is not logged in."))
			}
		})
		k.openThread(prompt)
	})
}

func (k *talker) openThread(prompt agents.Prompt) {
	method, params := "thread/start", k.threadParams()
	if id := k.c.State().ID; id != "" {
		params["threadId"], params["excludeTurns"], params["cwd"] = id, true, k.c.Config.Dir
		if method = "thread/resume"; k.c.Forking() {
			method = "thread/fork"
		}
		if mark := k.c.Mark(); mark != "" {
			params["lastTurnId"] = mark
		}
	}
	opened := must(func(t *report.Turn, result gjson.Result) {
		k.thread, k.model, k.provider = result.Get("thread.id").Str, report.First(result, "model", "thread.model").Str, result.Get("modelProvider").Str
		k.records[k.thread], k.effort = result.Get("thread.path").Str, result.Get("reasoningEffort").Str
		if sandbox := result.Get("sandbox.type").Str; params["permissions"] != nil && sandbox != "readOnly" {
			t.GiveUp(protocol.NewFailure(protocol.CodeInvalidConfiguration, "This Codex can't be kept read only while it has rules that allow commands: upgrade it."))
			return
		}
		if k.c.Config.Lasting {
			k.listSkills(func(t *report.Turn) { k.startTurn(t, prompt) })
		} else {
			k.startTurn(t, prompt)
		}
	})
	k.peer.Call(method, params, func(t *report.Turn, result, failure gjson.Result) {
		if message := failure.Get("message").Str; method != "thread/start" && report.Mentions(message, "no rollout found", "thread not found") {
			t.GiveUp(k.c.Lost(message))
			return
		}
		if message := failure.Get("message").Str; k.c.Mark() != "" && message != "" {
			t.GiveUp(protocol.NewFailure(protocol.CodeInvalidRequest, message))
			return
		}
		opened(t, result, failure)
	})
}

// threadParams has no cwd: given one, thread/start marks the folder as trusted in the user's config.toml.
func (k *talker) threadParams() cli.Object {
	config := k.c.Config
	approvals, sandbox := policy(k.c)
	settings := cli.Object{"features." + questionsFeature: !k.c.Unattended()}
	if k.c.Unattended() {
		settings["tools.experimental_request_user_input.enabled"] = false
	}
	for _, s := range config.MCPServers {
		server := cli.Object{"command": s.Command, "args": append([]string{}, s.Args...), "env": orEmpty(s.Env)}
		if s.URL != "" {
			server = cli.Object{"url": s.URL, "http_headers": orEmpty(s.Headers)}
		}
		if config.PermissionMode == protocol.ModeUnattended {
			server["default_tools_approval_mode"] = "approve"
		}
		settings["mcp_servers."+s.Name] = server
	}
	params := cli.Object{
		"approvalPolicy": approvals, "sandbox": sandbox, "config": settings,
		"approvalsReviewer": "user", // for some accounts a model would otherwise answer in the user's place
		"model":             protocol.NonZero(config.Model), "developerInstructions": protocol.NonZero(config.SystemPrompt),
	}
	if config.ReplaceSystemPrompt {
		params["baseInstructions"], params["developerInstructions"] = config.SystemPrompt, nil
	}
	if len(config.AddDirs) > 0 {
		params["runtimeWorkspaceRoots"] = append([]string{config.Dir}, config.AddDirs...)
	}
	if needsStrictProfile(k.c) {
		settings["default_permissions"] = strictProfile
		settings["permissions."+strictProfile] = cli.Object{"extends": ":read-only", "filesystem": cli.Object{hiddenFile(k.c): "deny"}}
		params["permissions"], params["sandbox"] = strictProfile, nil
	}
	return params
}

// questionsFeature lets the model ask questions outside Codex's own plan mode.
const questionsFeature = "default_mode_request_user_input"

// withoutOurFeature takes the feature that we set out of Codex's warning about unfinished ones.
func withoutOurFeature(warning string) string {
	if strings.Contains(warning, "features enabled: "+questionsFeature+".") {
		return ""
	}
	return strings.NewReplacer(questionsFeature+", ", "", ", "+questionsFeature, "").Replace(warning)
}

func orEmpty(values map[string]string) map[string]string {
	if values == nil {
		return map[string]string{}
	}
	return values
}

func (k *talker) Steer(_ *report.Turn, prompt agents.Prompt, done func(error)) {
	if k.turn == "" {
		done(cli.ErrNotSteerable)
		return
	}
	params := cli.Object{"threadId": k.thread, "expectedTurnId": k.turn, "input": input(prompt)}
	k.peer.Call("turn/steer", params, func(t *report.Turn, _, failure gjson.Result) {
		if failure.Exists() {
			done(errors.New(failure.Get("message").Str))
		} else {
			t.Outcome.Unread++ // until it comes back as an item
			done(nil)
		}
	})
}

// SwitchMode implements [cli.Switcher]. A thread that began in accept_edits asks too little to be made stricter.
func (k *talker) SwitchMode(mode protocol.PermissionMode, done func(bool)) {
	if k.c.Config.PermissionMode != protocol.ModeAsk {
		done(false)
		return
	}
	k.acceptsEdits = mode == protocol.ModeAcceptEdits
	done(true)
}

func (k *talker) Interrupt(*report.Turn) bool {
	if k.turn == "" {
		return false
	}
	k.peer.Call("turn/interrupt", cli.Object{"threadId": k.thread, "turnId": k.turn}, func(*report.Turn, gjson.Result, gjson.Result) {})
	return true
}

func (k *talker) Line(t *report.Turn, line gjson.Result) {
	if k.peer.Route(t, line) {
		return
	}
	method, params := line.Get("method").Str, line.Get("params")
	thread := params.Get("threadId").Str
	if thread != "" && k.thread != "" && thread != k.thread {
		if k.parents[thread] == "" {
			k.parents[thread] = thread
		}
		t = t.Under(k.parents[thread])
	}
	switch id := line.Get("id"); {
	case id.Exists():
		k.request(t, id, method, params)
	case strings.HasPrefix(method, "item/"):
		k.item(t, method, params)
	default:
		k.notification(t, method, params)
	}
}

func (k *talker) notification(t *report.Turn, method string, params gjson.Result) {
	thread := params.Get("threadId").Str
	switch method {
	case "turn/started":
		k.working[thread] = true
		if thread == k.thread && (k.turn == "" || k.ending.Exists()) {
			k.turn, k.ending = params.Get("turn.id").Str, gjson.Result{}
		}
	case "thread/started":
		k.records[params.Get("thread.id").Str] = params.Get("thread.path").Str
	case "thread/goal/updated", "thread/goal/cleared":
		if thread == k.thread {
			k.pursuing = params.Get("goal.status").Str == "active"
		}
	case "turn/completed":
		delete(k.working, thread)
		if thread == k.thread && params.Get("turn.id").Str == k.turn {
			k.findStopped(t, thread)
			k.ending, t.Outcome.Mark = params.Get("turn"), k.turn
		}
		k.complete(t)
	case "turn/plan/updated":
		t.Plan(params.Get("plan"))
	case "thread/tokenUsage/updated":
		k.count(t, params)
		k.findStopped(t, thread)
		if used := params.Get("tokenUsage.last.totalTokens"); thread == k.thread && k.working[thread] && used.Exists() {
			t.Emit(protocol.ContextUpdated{UsedTokens: used.Int(), WindowTokens: report.Number[int64](params.Get("tokenUsage.modelContextWindow"))})
		}
	case "skills/changed":
		if k.commands != nil {
			k.listSkills(func(*report.Turn) {})
		}
	case "account/rateLimits/updated":
		k.quotas(t, params.Get("rateLimits"))
	case "error":
		if params.Get("willRetry").Bool() {
			k.retry(t, thread, params.Get("error"))
		}
	case "serverRequest/resolved":
		if withdraw := k.asks[params.Get("requestId").Raw]; withdraw != nil {
			withdraw()
		}
	case "model/rerouted":
		t.Outcome.Model = params.Get("toModel").Str
		t.Notice(protocol.LevelWarning, "Codex changed the model to "+t.Outcome.Model+".")
	case "configWarning", "warning", "guardianWarning", "deprecationNotice":
		t.Once(protocol.LevelWarning, withoutOurFeature(report.First(params, "summary", "message").Str))
	case "mcpServer/startupStatus/updated":
		t.Once(protocol.LevelWarning, params.Get("error").Str)
	default:
		if !ignored(method) {
			t.Unknown(method)
		}
	}
}

// ignored reports whether a notification is of a family that has no neutral event.
func ignored(method string) bool {
	switch family, _, _ := strings.Cut(method, "/"); family {
	case "thread", "turn", "account", "app", "hook", "skills", "project", "model", "modelProvider", "mcpServer", "remoteControl", "fs", "autoApprovalReview":
		return true
	default:
		return false
	}
}

// count adds what a thread's running total grew by. On resuming, the old total comes first.
func (k *talker) count(t *report.Turn, params gjson.Result) {
	counts := report.Counts{
		Input: "inputTokens", Output: "outputTokens", CacheRead: "cachedInputTokens", CacheWrite: "cacheWriteInputTokens",
		Thinking: "reasoningOutputTokens", InputHasCache: true,
	}
	thread, total := params.Get("threadId").Str, counts.Read(params.Get("tokenUsage.total"))
	before := k.totals[thread]
	k.totals[thread] = total
	switch {
	case !k.working[thread] && (k.turn == "" || params.Get("turnId").Str != k.turn):
	case before == nil && k.compacting[thread]: // it opens with the old figures, which a fork has not been sent yet
	case before == nil:
		t.Spend(counts.Read(params.Get("tokenUsage.last")), nil)
	default:
		t.Spend(report.Since(before, total), nil)
	}
}
