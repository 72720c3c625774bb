package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sourcegraph/jsonrpc2"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/harnessd/harness/protocol"
)

// meter counts a line once, unless all its requests are free, and refuses those that are not if it is over the limit.
func (s *server) meter(requests []request) {
	s.holdBack(requests)
	metered := func(r request) bool { return r.refusal == nil && !s.methods[r.method].free }
	if !slices.ContainsFunc(requests, metered) {
		return
	}
	wait := s.limiter.Admit(time.Now())
	if wait == 0 {
		return
	}
	seconds := math.Ceil(wait.Seconds()*1000) / 1000
	refusal := protocol.Errorf(protocol.ErrRateLimited, "too many requests: send this one again in %v seconds, or raise --rate-limit", seconds)
	refusal.Data = &protocol.ErrorData{RetryAfterSeconds: seconds}
	for i, r := range requests {
		if metered(r) {
			requests[i].refusal = refusal
		}
	}
}

// Handle is called by jsonrpc2's reader for each request in turn. It waits only while too many are in line.
func (s *server) Handle(_ context.Context, conn *jsonrpc2.Conn, header *jsonrpc2.Request) {
	c := s.stream.call(header.ID.Num)
	reply := func(result any, err error) {
		_ = conn.SendResponse(s.ctx, s.response(header, c, result, err)) // it fails only once the client is gone
	}
	m, known := s.methods[c.method]
	switch {
	case c.refusal != nil:
		reply(nil, c.refusal)
		return
	case !known:
		reply(nil, protocol.Errorf(protocol.ErrMethodNotFound, "no method %.80q: ping lists those that exist", c.method))
		return
	case !s.beginServing():
		reply(nil, shuttingDown())
		return
	}

	wait, leave := s.placeOf(m, c)
	serve := func() {
		defer leave()
		if m.bulky {
			release, err := s.makeRoom(c, leave)
			defer release()
			if err != nil {
				reply(nil, err)
				s.serving.Done()
				return
			}
		}
		result, err := guard(func() (any, error) { return m.call(s, c) })
		rest, long := result.(pending)
		if err != nil || !long {
			reply(result, err)
			s.serving.Done()
			return
		}
		go func() {
			defer s.serving.Done()
			reply(guard(rest))
		}()
	}
	if wait == nil {
		serve()
		return
	}
	s.waiting <- struct{}{}
	go func() {
		defer func() { <-s.waiting }()
		wait()
		serve()
	}()
}

func (s *server) beginServing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopping {
		s.serving.Add(1)
	}
	return !s.stopping
}

// placeOf puts a request in line. Its wait is nil if it is served on the reader.
func (s *server) placeOf(m method, c *call) (wait, leave func()) {
	switch m.order {
	case onReader:
		return nil, func() {}
	case alone:
		return func() {}, func() {}
	case afterAll:
		return s.lanes.all(), func() {}
	}
	session := gjson.GetBytes(c.params, m.sessionField).Str
	switch {
	case session == "" && m.sessionField == "sessionId":
		session = s.service.DefaultSessionID()
	case session == "":
		session = fmt.Sprintf("new %p", c)
	}
	return s.lanes.join(session)
}

// guard makes a panic cost one request, not the daemon.
func guard(do func() (any, error)) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("harnessd has a bug, please report it: %v (%s)", cause, zap.Stack("").String)
		}
	}()
	return do()
}

func (s *server) response(header *jsonrpc2.Request, c *call, result any, err error) *jsonrpc2.Response {
	if err == nil {
		result, err = guard(func() (any, error) { return withIgnored(encode(result), s.methods[c.method].ignored(c.params)), nil })
	}
	if err == nil {
		s.logger.Debug("answered", zap.String("method", header.Method))
		return &jsonrpc2.Response{ID: header.ID, Result: new(result.(json.RawMessage))}
	}
	if s.ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = shuttingDown()
	}
	err = s.service.Masked(err, nil)
	refusal, ok := errors.AsType[*protocol.Error](err)
	if ok {
		s.logger.Debug("refused", zap.String("method", header.Method), zap.Int("code", int(refusal.Code)))
	} else {
		refusal = protocol.Errorf(protocol.ErrInternal, "%v", err)
		s.logger.Error("request failed", zap.String("method", header.Method), zap.Error(err))
	}
	failure := &jsonrpc2.Error{Code: int64(refusal.Code), Message: refusal.Message}
	if refusal.Data != nil {
		failure.Data = new(encode(refusal.Data))
	}
	return &jsonrpc2.Response{ID: header.ID, Error: failure}
}
