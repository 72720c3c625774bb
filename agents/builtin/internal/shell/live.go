package shell

import (
	"context"
	"io"
)

type liveKey struct{}

// WithLive returns a context in which a command also writes its output to live as it comes, until the command's call returns.
func WithLive(ctx context.Context, live io.Writer) context.Context {
	return context.WithValue(ctx, liveKey{}, live)
}

// follow passes output on to the context's writer, if it has one, until stop is called.
func (c *capture) follow(ctx context.Context) (stop func()) {
	set := func(live io.Writer) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.live = live
	}
	live, _ := ctx.Value(liveKey{}).(io.Writer)
	set(live)
	return func() { set(nil) }
}
