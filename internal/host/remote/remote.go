// Package remote is a client of a host in another process.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

// ErrGone is the error once the connection has ended.
var ErrGone = errors.New("the host has ended")

// A Client makes requests of one host. Once it follows a session it must read the events, or its replies wait too.
type Client struct {
	socket.Greeting
	conn    *jsonrpc2.Conn
	events  chan protocol.Envelope
	closed  chan struct{}
	closing sync.Once
}

// New takes over a connection that has been greeted.
func New(conn *socket.Conn, greeting socket.Greeting) *Client {
	const backlog = 256
	c := &Client{Greeting: greeting, events: make(chan protocol.Envelope, backlog), closed: make(chan struct{})}
	quiet := jsonrpc2.SetLogger(log.New(io.Discard, "", 0))
	c.conn = jsonrpc2.NewConn(context.Background(), jsonrpc2.NewPlainObjectStream(conn), receiver{c}, quiet)
	return c
}

// Control connects to a host in order to ask about its own runs, or to steer them. It is sent no variable.
func Control(ctx context.Context, path string) (*Client, error) {
	conn, greeting, err := socket.Dial(ctx, path, socket.Hello{Release: version.Number, Purpose: socket.ToControl})
	if err != nil {
		return nil, err
	}
	return New(conn, greeting), nil
}

type receiver struct{ *Client }

func (r receiver) Handle(_ context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	var envelope protocol.Envelope
	if request.Method != "event" || request.Params == nil || json.Unmarshal(*request.Params, &envelope) != nil || envelope.SessionID == "" {
		return
	}
	select {
	case r.events <- envelope:
	case <-r.closed:
	}
}

// Next waits for the next event of a session that c follows.
func (c *Client) Next(ctx context.Context) (protocol.Envelope, error) {
	select {
	case envelope := <-c.events:
		return envelope, nil
	case <-ctx.Done():
		return protocol.Envelope{}, ctx.Err()
	case <-c.conn.DisconnectNotify():
	}
	select {
	case envelope := <-c.events:
		return envelope, nil
	default:
		return protocol.Envelope{}, ErrGone
	}
}

// Close leaves the host. That stops nothing.
func (c *Client) Close() {
	c.closing.Do(func() { close(c.closed) })
	_ = c.conn.Close() // it fails only if the host has left first
}

// Call makes a request. A refusal is a [*protocol.Error].
func Call[R any](ctx context.Context, c *Client, method string, params any) (result R, err error) {
	var reply json.RawMessage
	if err = c.conn.Call(ctx, method, params, &reply); err == nil {
		c.reportIgnored(ctx, reply)
		err = json.Unmarshal(reply, &result)
	}
	if failure, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		refusal := &protocol.Error{Code: protocol.ErrorCode(failure.Code), Message: failure.Message}
		if failure.Data != nil {
			_ = json.Unmarshal(*failure.Data, &refusal.Data) // the message says the same
		}
		return result, refusal
	}
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: process %d did not answer %s", ErrGone, c.PID, method)
	}
	return result, err
}
