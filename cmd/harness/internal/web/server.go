// Package web is the front for a browser: a page, and the protocol over a WebSocket.
//
// The page is a client like any other, and all that it shows comes from methods. This side only guards the door, relays, and colours code.
package web

import (
	"context"
	"embed"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/host/socket"
)

//go:embed page
var files embed.FS

// Options say where a [Server] listens, and for whom.
type Options struct {
	Visit             guests.Visit // its folder is that of a connection which names none
	Address           string       // empty for [UsualAddress], or a free port if that is taken
	CertFile, KeyFile string
	Insecure          bool     // it may listen beyond loopback without TLS
	Origins           []string // of other pages that may use /rpc
}

// A Server has a goroutine for each request, and three more for each WebSocket. All have ended when [Server.Serve] returns.
type Server struct {
	visit    guests.Visit
	listener *listener
	guard    *guard

	mu      sync.Mutex
	ending  bool
	sockets sync.WaitGroup
}

// Listen takes the address. The caller must call [Server.Serve].
func Listen(options Options) (*Server, error) {
	origins, err := parseOrigins(options.Origins)
	if err != nil {
		return nil, err
	}
	at := options.Visit.Scope
	if err := socket.Prepare(socket.Lasting(at.Home, at.Dir)); err != nil { // the page can do nothing without hosts
		return nil, err
	}
	l, err := listen(options)
	if err != nil {
		return nil, err
	}
	return &Server{visit: options.Visit, listener: l, guard: newGuard(l, origins)}, nil
}

// Address returns the page's address, with the token.
func (s *Server) Address() string { return s.addressWith(s.guard.token) }

func (s *Server) addressWith(token string) string {
	return s.listener.scheme() + "://" + s.listener.name + "/?token=" + token
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler: s.guard.protect(s.routes()), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // it would only tell of strangers' failed handshakes
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	err := server.Serve(s.listener)
	cancel()
	s.mu.Lock()
	s.ending = true
	s.mu.Unlock()
	s.sockets.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// beginSocket counts a WebSocket, which an http.Server forgets once it is taken over.
func (s *Server) beginSocket() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ending {
		s.sockets.Add(1)
	}
	return !s.ending
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+rpcPath, s.relay)
	mux.HandleFunc("POST /highlight", serveHighlight)
	mux.HandleFunc("GET /page/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "page/"+r.PathValue("file"))
	})
	for _, screen := range []string{"{$}", "run", "task", "conversations", "conversation", "usage"} {
		mux.HandleFunc("GET /"+screen, func(w http.ResponseWriter, _ *http.Request) { serveHTML(w, http.StatusOK, "index.html") })
	}
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { serveHTML(w, http.StatusNotFound, "index.html") })
	return mux
}

func serveHTML(w http.ResponseWriter, status int, name string) {
	text, _ := files.ReadFile("page/" + name) // it is in the program
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(text)
}
