// Package gateway is a connection to an OpenClaw gateway: its handshake, its calls
// and their replies, and its events. It knows nothing of what those mean.
package gateway

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/harnessd/harness/internal/proc"
)

// maxFrame is the size of the largest frame that is read.
const maxFrame = 128 << 20

// writeGrace is how long a frame that is being written may outlast its call.
const writeGrace = 400 * time.Millisecond

// ErrDropped is wrapped by the error of a call whose connection was lost. The call may have taken effect.
var ErrDropped = errors.New("the connection to the gateway was lost")

// Options say where to connect, and as whom.
type Options struct {
	URL    string
	Token  string
	Device ed25519.PrivateKey // may be nil for a gateway on this machine

	// OnEvent is called with each event, in order. It must not wait for a call's reply.
	OnEvent func(Event)
}

// An Event is something that the gateway reports.
type Event struct {
	Name    string
	Payload json.RawMessage
	Frame   []byte // the whole of it, as it came
}

// A Refusal is the gateway's error reply to a call.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Details struct {
		Code string `json:"code"` // narrower than Code, such as AUTH_TOKEN_MISMATCH
	} `json:"details"`
}

func (r *Refusal) Error() string { return r.Message }

type frame struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Event   string          `json:"event"`
	OK      bool            `json:"ok"`
	Payload json.RawMessage `json:"payload"`
	Error   Refusal         `json:"error"`
}

// A Conn is one connection, which any goroutine may use. One goroutine reads it until it is lost or closed.
type Conn struct {
	// Version is the gateway's own.
	Version string

	socket *websocket.Conn
	done   chan struct{}

	mu      sync.Mutex
	lastID  int
	waiting map[string]chan frame
}

// Dial connects and signs in. A gateway that says no gives a [*Refusal].
func Dial(ctx context.Context, options Options) (*Conn, error) {
	socket, _, err := websocket.Dial(ctx, options.URL, nil)
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxFrame)
	c := &Conn{socket: socket, done: make(chan struct{}), waiting: map[string]chan frame{}}
	tick, err := c.handshake(ctx, options)
	if err != nil {
		_ = socket.CloseNow()
		return nil, err
	}
	go c.listen(options.OnEvent, 3*tick)
	return c, nil
}

// Call makes a call and returns its payload.
func (c *Conn) Call(ctx context.Context, method string, params any) (json.RawMessage, error) {
	replied := make(chan frame, 1)
	c.mu.Lock()
	c.lastID++
	id := strconv.Itoa(c.lastID)
	c.waiting[id] = replied
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, id)
	}()
	if err := c.send(ctx, id, method, params); err != nil {
		return nil, err
	}
	select {
	case reply := <-replied:
		if !reply.OK {
			return nil, &reply.Error
		}
		return reply.Payload, nil
	case <-c.done:
		return nil, ErrDropped
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Done is closed when the connection is lost or closed, after the last event.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close drops the connection. That stops nothing which the gateway is doing.
func (c *Conn) Close() error {
	_ = c.socket.CloseNow()
	<-c.done
	return nil
}

func (c *Conn) send(ctx context.Context, id, method string, params any) error {
	data, err := json.Marshal(map[string]any{"type": "req", "id": id, "method": method, "params": params})
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// A write whose context ends closes the socket, so one that has begun is given time to finish.
	writing, stop := proc.WithGrace(ctx, writeGrace)
	defer stop()
	if err := c.socket.Write(writing, websocket.MessageText, data); err != nil {
		return fmt.Errorf("%w: %w", ErrDropped, err)
	}
	return nil
}

// read returns the next frame. One that is not a JSON object has no type.
func (c *Conn) read(ctx context.Context) (frame, []byte, error) {
	var f frame
	_, data, err := c.socket.Read(ctx)
	if err == nil {
		_ = json.Unmarshal(data, &f) // a field that has changed its type costs only that field
	}
	return f, data, err
}

// listen reads until the gateway, which ticks regularly, has been silent for too long.
func (c *Conn) listen(onEvent func(Event), silence time.Duration) {
	defer close(c.done)
	defer c.socket.CloseNow() //nolint:errcheck // it is over either way
	for {
		ctx, cancel := context.WithTimeout(context.Background(), silence)
		f, data, err := c.read(ctx)
		cancel()
		switch {
		case err != nil:
			return
		case f.Type == "event" && onEvent != nil:
			onEvent(Event{Name: f.Event, Payload: f.Payload, Frame: data})
		case f.Type == "res":
			c.mu.Lock()
			if replied, found := c.waiting[f.ID]; found {
				delete(c.waiting, f.ID)
				replied <- f
			}
			c.mu.Unlock()
		}
	}
}
