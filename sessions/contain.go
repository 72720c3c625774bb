package sessions

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/protocol"
)

// An adapter may be anyone's code. Whether it panics or never returns, it costs one turn.

const (
	// interruptGrace is how long an agent has to wind up a cancelled turn before it is ended.
	interruptGrace = 2500 * time.Millisecond
	// closePatience is how long an adapter has to end its agent. It is past what a keeper may take.
	closePatience = 6 * time.Second
)

// An adapterBug is a panic in an adapter. It is also the cause with which its turn is cancelled.
type adapterBug struct{ error }

func panicked(cause any) error {
	return adapterBug{fmt.Errorf("the agent's adapter has a bug, please report it: %v\n%s", cause, debug.Stack())}
}

// contain calls into an adapter, and makes an error of its panic.
func contain(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = panicked(cause)
		}
	}()
	return call()
}

func (h host) Recover() {
	if cause := recover(); cause != nil {
		h.link.breakDown(panicked(cause))
	}
}

// breakDown fails the turn that is under way, and ends a conversation that can no longer be trusted.
func (l *link) breakDown(bug error) {
	l.broken.Store(true)
	if t := l.turn.Load(); t != nil {
		t.cancel(bug)
	} else {
		l.session.notice(protocol.LevelError, "%s was ended between turns: %v", l.agent.Name, bug)
	}
	go l.discard() // Close may wait for the goroutine that this is
}

// ask runs one turn. It ends an agent that doesn't heed a cancel, and leaves behind one that doesn't heed that.
func (l *link) ask(ctx context.Context, input userInput) (agents.Outcome, error) {
	type answer struct {
		outcome agents.Outcome
		err     error
	}
	if err := l.enterCell(); err != nil {
		return agents.Outcome{}, err
	}
	defer l.leaveCell()
	answered := make(chan answer, 1)
	go func() {
		var a answer
		defer func() { answered <- a }()
		defer host{link: l}.Recover()
		if follower, ok := l.conversation.(agents.Follower); ok && input.unprompted {
			a.outcome, a.err = follower.Follow(ctx)
		} else {
			a.outcome, a.err = l.conversation.Turn(ctx, input.prompt)
		}
	}()
	select {
	case a := <-answered:
		return a.outcome, a.err
	case <-ctx.Done():
	}
	select {
	case a := <-answered:
		return a.outcome, a.err
	case <-time.After(interruptGrace):
	}
	l.discard()
	select {
	case a := <-answered:
		return a.outcome, a.err
	case <-time.After(interruptGrace):
		l.session.notice(protocol.LevelError, "The adapter of %s did not end its turn, and was left behind: please report it.", l.agent.Name)
		return agents.Outcome{}, nil
	}
}

// close ends the agent. Every caller waits for the one call of Close.
func (l *link) close() {
	l.closing.Do(func() {
		if l.toolServer != nil {
			defer l.toolServer.Close()
		}
		defer l.cell.close()
		if l.conversation == nil {
			return
		}
		closed := make(chan error, 1)
		go func() { closed <- contain(l.conversation.Close) }()
		var err error
		select {
		case err = <-closed:
		case <-time.After(closePatience):
			err = errors.New("its adapter does not return, and was left behind")
		}
		if err != nil {
			l.session.notice(protocol.LevelWarning, "Ending %s: %v.", l.agent.Name, err)
		}
	})
}

// discard closes l, so that the session's next turn opens another.
func (l *link) discard() {
	<-l.opened
	l.close()
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l {
		s.link = nil
	}
}
