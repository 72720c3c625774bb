package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/protocol"
)

// A server is connected when it is first needed, and again if it has died since.
type server struct {
	config  protocol.MCPServer
	dir     string
	env     []string
	changed func() // its list of tools
	ask     Asker  // nil if there is nobody to ask

	asking     atomic.Int32 // questions that wait for the user
	answeredAt atomic.Pointer[time.Time]

	mu   sync.Mutex
	link *link
}

// A link is one connection. A goroutine waits for its end, and then ends its process.
type link struct {
	session *mcp.ClientSession
	process *proc.Process // nil over HTTP
	ended   chan struct{}
}

func (s *server) session(ctx context.Context) (*mcp.ClientSession, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil {
		select {
		case <-s.link.ended:
		default:
			return s.link.session, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	l, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	s.link = l
	return l.session, nil
}

func (s *server) connect(ctx context.Context) (*link, error) {
	l := &link{ended: make(chan struct{})}
	stderr, stop := proc.NewTail(500), func() {}
	var transport mcp.Transport
	switch {
	case s.config.Command != "":
		command := proc.Command{Argv: append([]string{s.config.Command}, s.config.Args...), Dir: s.dir, Env: proc.MergeEnv(s.env, s.config.Env)}
		process, pipes, err := proc.StartPiped(command, false)
		if err != nil {
			return nil, err
		}
		var reading sync.WaitGroup
		reading.Go(func() { _, _ = io.Copy(stderr, pipes.Err) })
		l.process, transport = process, &mcp.IOTransport{Reader: pipes.Out, Writer: pipes.In}
		stop = func() { process.Stop(); reading.Wait(); pipes.Close() }
		defer context.AfterFunc(ctx, process.Stop)() // the SDK would wait for a server that never answers
	case s.config.URL != "":
		client := &http.Client{Transport: headers(s.config.Headers), CheckRedirect: stayOnHost}
		transport = &mcp.StreamableClientTransport{Endpoint: s.config.URL, HTTPClient: client}
	default:
		return nil, errors.New("it has neither a command nor a url")
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "harness", Version: "1"}, s.clientOptions())
	var err error
	if l.session, err = client.Connect(ctx, transport, nil); err != nil {
		stop()
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("%v %s", s.withoutAddress(cmp.Or(ctx.Err(), err)), stderr)))
	}
	go func() {
		_ = l.session.Wait() // why it ended shows in the call that it fails
		stop()
		_ = l.session.Close()
		close(l.ended)
	}()
	return l, nil
}

// awaitEnd gives a broken link a moment to go, so that the next call makes a new one.
func (s *server) awaitEnd(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.link.ended:
	case <-ctx.Done():
	case <-time.After(2 * time.Second):
	}
}

// withoutAddress keeps the URL, which may hold a key, out of an error.
func (s *server) withoutAddress(err error) string {
	if address, bad := url.Parse(s.config.URL); bad == nil && address.Host != "" {
		return strings.ReplaceAll(err.Error(), s.config.URL, address.Host)
	}
	return err.Error()
}

func (s *server) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		return
	}
	if s.link.process == nil {
		// Saying goodbye to a server that has stopped answering must not hold up a cancel.
		go func(session *mcp.ClientSession) { _ = session.Close() }(s.link.session)
		return
	}
	s.link.process.Stop()
	_ = s.link.session.Close()
	<-s.link.ended
}

type headers map[string]string

func (h headers) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func stayOnHost(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(via) > 5 {
		return errors.New("it redirects elsewhere, where its headers are not sent")
	}
	return nil
}
