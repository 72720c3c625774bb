package openclaw

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/agents/internal/cli"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/agents/openclaw/internal/gateway"
	"github.com/harnessd/harness/protocol"
)

const (
	abortPatience     = 1500 * time.Millisecond
	reconnectPatience = time.Minute // a gateway takes a quarter of that to restart
)

// A conversation is a session on the gateway. Its connection's goroutine reports the events.
type conversation struct {
	at     address
	config agents.Config
	host   agents.Host
	life   context.Context
	end    context.CancelFunc

	turning sync.Mutex // held for a whole turn; guards these
	key     string
	applied bool // the session has the config's settings
	said    map[string]bool

	mu   sync.Mutex // guards these, and the run's turn
	conn *gateway.Conn
	run  *run // nil between turns
}

func newConversation(at address, config agents.Config, host agents.Host) *conversation {
	c := &conversation{at: at, config: config, host: host, key: config.State, said: map[string]bool{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

func (c *conversation) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *conversation) connection() *gateway.Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn
}

func (c *conversation) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	c.turning.Lock()
	defer c.turning.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	if c.life.Err() != nil {
		return agents.Outcome{}, errors.New("the conversation is closed")
	}
	err := c.connect(ctx)
	if _, refused := errors.AsType[*gateway.Refusal](err); err != nil && !refused && ctx.Err() == nil {
		return agents.Outcome{}, unreachable(err)
	}
	r := newRun(c, report.NewTurn(ctx, c.host, c.config.Dir, c.said))
	if err == nil {
		c.announce(r.turn)
		if dismiss, err := postSentry(c.at, r); err != nil {
			r.turn.Once(protocol.LevelWarning, "If Harness is killed, OpenClaw's gateway will go on with this turn: "+err.Error())
		} else {
			defer dismiss()
		}
		c.locked(func() { c.run = r })
		if err = c.follow(ctx, r, prompt); err != nil || r.gaveUp() {
			c.abort(r)
		}
		c.locked(func() { c.run = nil })
	}
	outcome := r.turn.Settle()
	switch refusal, refused := errors.AsType[*gateway.Refusal](err); {
	case err == nil:
	case ctx.Err() != nil:
		outcome.Failure = report.Cancelled()
	case refused:
		outcome.Failure = classifyRefusal(refusal)
	default:
		outcome.Failure = protocol.NewFailure(protocol.CodeConnectionFailed, "OpenClaw's gateway went away, and may still be at work on this turn: "+err.Error())
	}
	return outcome, nil
}

func (c *conversation) announce(t *report.Turn) {
	if c.config.PermissionMode == protocol.ModeAsk {
		t.Once(protocol.LevelWarning, "OpenClaw asks only about commands: it edits files in the session's folder unasked.")
	}
	if !c.at.local && strings.HasPrefix(c.at.url, "ws:") {
		t.Once(protocol.LevelWarning, "The gateway is on another machine and its address is not wss://, so the token and the conversation are not encrypted.")
	}
}

// connect makes sure of a connection that is subscribed to the session.
func (c *conversation) connect(ctx context.Context) error {
	if conn := c.connection(); conn != nil {
		select {
		case <-conn.Done():
		default:
			return nil
		}
	}
	conn, err := c.at.dial(ctx, c.onEvent)
	if err != nil {
		return err
	}
	if err = c.openSession(ctx, conn); err == nil {
		_, err = conn.Call(ctx, "sessions.messages.subscribe", cli.Object{"key": c.key})
	}
	if err != nil {
		_ = conn.Close()
		return err
	}
	c.locked(func() { c.conn = conn })
	return nil
}

// openSession creates the session, or adopts the one that has our key. With no mode it would have full access.
func (c *conversation) openSession(ctx context.Context, conn *gateway.Conn) error {
	if c.applied {
		return nil
	}
	mode := map[protocol.PermissionMode]string{protocol.ModePlan: "read-only", protocol.ModeBypass: "full", protocol.ModeUnattended: "full"}
	method, params := "sessions.patch", cli.Object{"key": c.key, "permissionMode": cmp.Or(mode[c.config.PermissionMode], "guarded")}
	if c.config.Model != "" {
		params["model"] = c.config.Model
	}
	if c.config.Effort != "" {
		params["thinkingLevel"] = c.config.Effort
	}
	if c.key == "" || c.config.Fork {
		method, params["key"], params["cwd"], params["displayName"] = "sessions.create", "harness-"+uuid.NewString(), c.config.Dir, "harness"
		if c.key != "" {
			params["parentSessionKey"], params["fork"] = c.key, true
		}
	}
	session, err := conn.Call(ctx, method, params)
	if err != nil {
		return err
	}
	c.key, c.applied = cmp.Or(gjson.GetBytes(session, "key").Str, c.key), true
	c.host.SaveState(c.key)
	return nil
}

// follow sends the prompt and waits for the run to end, through lost connections.
func (c *conversation) follow(ctx context.Context, r *run, prompt agents.Prompt) error {
	params := cli.Object{
		"sessionKey": c.key, "message": prompt.Text, "idempotencyKey": r.id, "suppressCommandInterpretation": true,
		"queueMode": "interrupt", // a run that nothing could abort ends now, and does not take this prompt for its own
	}
	var images []cli.Object
	for _, image := range prompt.Images {
		images = append(images, cli.Object{"type": "image", "mimeType": image.MIMEType, "content": image.Data})
		params["attachments"] = images
	}
	for sent := false; ; {
		conn := c.connection()
		var err error
		if !sent { // sending it twice is safe: the gateway runs one key once
			_, err = conn.Call(ctx, "chat.send", params)
			sent = err == nil
		}
		if err != nil && !errors.Is(err, gateway.ErrDropped) {
			return err
		}
		select {
		case <-r.turn.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-conn.Done():
		}
		if err := c.reconnect(ctx, r); err != nil {
			return err
		}
	}
}

func (c *conversation) reconnect(ctx context.Context, r *run) error {
	c.locked(func() {
		r.turn.Notice(protocol.LevelWarning, "The connection to OpenClaw's gateway was lost. Connecting again.")
	})
	deadline := time.Now().Add(reconnectPatience)
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		select {
		case <-time.After(pause):
		case <-r.turn.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		err := c.connect(ctx)
		if err == nil {
			err = r.catchUp(ctx, c.connection())
		}
		refusal, refused := errors.AsType[*gateway.Refusal](err)
		if err == nil || refused && refusal.Code != "UNAVAILABLE" || time.Now().After(deadline) {
			return err
		}
	}
}

// abort stops the run. Closing the socket would not.
func (c *conversation) abort(r *run) {
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	err := c.connect(ctx)
	if err == nil {
		err = abortRun(ctx, c.connection(), c.key, r.id)
	}
	if err != nil {
		c.locked(func() {
			r.turn.Notice(protocol.LevelWarning, "OpenClaw's gateway did not confirm that it stopped: "+err.Error())
		})
	}
}

func abortRun(ctx context.Context, conn *gateway.Conn, sessionKey, runID string) error {
	_, err := conn.Call(ctx, "chat.abort", cli.Object{"sessionKey": sessionKey, "runId": runID})
	return err
}

func (c *conversation) onEvent(event gateway.Event) {
	defer c.host.Recover()
	c.locked(func() {
		if r, payload := c.run, gjson.ParseBytes(event.Payload); r != nil && r.owns(payload) {
			c.host.Output(agents.Stdout, event.Frame)
			r.event(event.Name, payload)
			r.turn.Flush()
		}
	})
}

func (c *conversation) Close() error {
	c.end()
	c.turning.Lock() // a running turn aborts first
	defer c.turning.Unlock()
	if conn := c.connection(); conn != nil {
		return conn.Close()
	}
	return nil
}
