package web

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/remote"
	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/rpc"
)

const (
	longestMessage = 32 << 20 // as for a line
	// refused closes a WebSocket that has no daemon to lead to, after an error event that says why.
	refused websocket.StatusCode = 4000
)

// A daemon answers the lines of in, until that or ctx ends.
type daemon func(ctx context.Context, in io.Reader, out io.Writer) error

// relay joins a WebSocket to a daemon. Each message is one line.
func (s *Server) relay(w http.ResponseWriter, r *http.Request) {
	if !s.beginSocket() {
		return
	}
	defer s.sockets.Done()
	// The guard has checked the origin, and more strictly than the library would.
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{subprotocol}, InsecureSkipVerify: true})
	if err != nil {
		return // it has answered
	}
	var copying sync.WaitGroup
	defer copying.Wait()
	defer func() { _ = conn.CloseNow() }() // it fails only if that is closed already
	conn.SetReadLimit(longestMessage)

	ctx := r.Context()
	requests, toDaemon := io.Pipe()
	replies, fromDaemon := io.Pipe()
	copying.Go(func() { _ = toDaemon.CloseWithError(receive(ctx, conn, toDaemon)) })
	sent := make(chan struct{})
	copying.Go(func() {
		defer close(sent)
		send(ctx, conn, replies)
	})

	serve, err := s.daemonFor(ctx, r.URL.Query())
	if err == nil {
		err = serve(ctx, requests, fromDaemon)
	}
	status := websocket.StatusGoingAway
	if err != nil {
		status = refused
		event := protocol.Envelope{Time: time.Now(), Event: protocol.ErrorReported{Message: err.Error()}}
		_ = json.NewEncoder(fromDaemon).Encode(map[string]any{"jsonrpc": "2.0", "method": "event", "params": event})
	}
	_, _ = requests.Close(), fromDaemon.Close()
	<-sent
	_ = conn.Close(status, "")
}

// receive ends the daemon's input when the client has gone, so that the requests already read are still carried out.
func receive(ctx context.Context, conn *websocket.Conn, to io.Writer) error {
	for {
		_, message, err := conn.Read(ctx)
		if err != nil {
			return io.EOF
		}
		// In JSON a bare line break is only space.
		if _, err := to.Write(append(bytes.ReplaceAll(message, []byte("\n"), []byte(" ")), '\n')); err != nil {
			return err
		}
	}
}

// send reads to the end even if the client has gone, since a daemon whose output fails drops what it is doing.
func send(ctx context.Context, conn *websocket.Conn, from io.Reader) {
	for lines := bufio.NewReaderSize(from, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		// A browser hangs up on text that is not UTF-8.
		_ = conn.Write(ctx, websocket.MessageText, bytes.ToValidUTF8(line[:len(line)-1], []byte("\ufffd")))
	}
}

// daemonFor chooses by the query of /rpc.
func (s *Server) daemonFor(ctx context.Context, query url.Values) (daemon, error) {
	visit := s.visit
	dir := cmp.Or(query.Get("cwd"), visit.Scope.Dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return nil, fmt.Errorf("there is no folder %.300q; name a project by its whole path", dir)
	}
	visit.Scope = visit.Scope.In(dir)
	own := func(ctx context.Context, in io.Reader, out io.Writer) error {
		return rpc.Serve(ctx, in, out, rpc.Options{Dir: dir})
	}
	switch {
	case query.Has("session"):
		conn, err := s.dialHolder(ctx, query.Get("session"))
		if errors.Is(err, socket.ErrAbsent) {
			return own, nil
		}
		return through(conn), err
	case query.Get("attach") == "false":
		return own, nil
	}
	conn, _, err := guests.Attach(ctx, visit)
	return through(conn), err
}

func (s *Server) dialHolder(ctx context.Context, sessionID string) (*socket.Conn, error) {
	path := remote.Holder(ctx, s.visit.Scope.Home, sessionID)
	if path == "" {
		return nil, socket.ErrAbsent
	}
	return guests.LookIn(ctx, s.visit, path)
}

// through is the daemon at the other end of a host's socket. Leaving stops nothing there.
func through(conn *socket.Conn) daemon {
	return func(ctx context.Context, in io.Reader, out io.Writer) error {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		go func() {
			_, _ = io.Copy(conn, in) // the relay closes in
			_ = conn.CloseWrite()
		}()
		_, _ = io.Copy(out, conn) // however it ends, the client comes again
		return nil
	}
}
