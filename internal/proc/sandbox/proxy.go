package sandbox

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/harnessd/harness/internal/proc"
)

// proxyPort is on each sandbox's own loopback, above the ports that Linux hands out by itself.
const proxyPort = 61080

// A proxy is the one way out of a sandbox that has its own network. All its goroutines end with ctx.
type proxy struct {
	box     *Box
	ctx     context.Context
	serving sync.WaitGroup
}

// serve answers CONNECT, and plain requests for http addresses.
func (p *proxy) serve(listener net.Listener) {
	quiet := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return p.ctx }}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, err := p.box.admit(hostPort(r.URL))
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		if r.Method == http.MethodConnect {
			p.tunnel(w, target)
			return
		}
		forward, upstream := *plain, p.upstream(r.URL.Scheme, target)
		transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, Proxy: http.ProxyURL(upstream)}
		if upstream == nil {
			transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return target.dial(ctx) }
		}
		forward.Transport = transport
		forward.ServeHTTP(w, r)
	})
	context.AfterFunc(p.ctx, func() { _ = server.Close() })
	p.serving.Go(func() { _ = server.Serve(listener) }) // it ends when it is closed
}

// upstream returns the user's own proxy for a host, or nil.
func (p *proxy) upstream(scheme string, target host) *url.URL {
	get := func(upper, lower string) string {
		if value := proc.Getenv(p.box.policy.Env, upper); value != "" {
			return value
		}
		return proc.Getenv(p.box.policy.Env, lower)
	}
	config := httpproxy.Config{HTTPProxy: get("HTTP_PROXY", "http_proxy"), HTTPSProxy: get("HTTPS_PROXY", "https_proxy"), NoProxy: get("NO_PROXY", "no_proxy")}
	address, _ := config.ProxyFunc()(&url.URL{Scheme: scheme, Host: target.address()}) // one that can't be read is none
	return address
}

func (p *proxy) tunnel(w http.ResponseWriter, target host) {
	outside, err := p.connect(target)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer outside.Close()
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer inside.Close()
	_, _ = io.WriteString(inside, "HTTP/1.1 200 OK\r\n\r\n") // the copying finds out if it has gone
	_, _ = io.CopyN(outside, buffered, int64(buffered.Reader.Buffered()))
	p.join(inside, outside)
}

func (p *proxy) connect(target host) (net.Conn, error) {
	if upstream := p.upstream("https", target); upstream != nil {
		return connectThrough(p.ctx, upstream, target.address())
	}
	return target.dial(p.ctx)
}

// relay leads a port of the sandbox's loopback to the same one on this machine's.
func (p *proxy) relay(listener net.Listener, target host) {
	context.AfterFunc(p.ctx, func() { _ = listener.Close() })
	p.serving.Go(func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			p.serving.Go(func() {
				defer inside.Close()
				if outside, err := target.dial(p.ctx); err == nil {
					defer outside.Close()
					p.join(inside, outside)
				}
			})
		}
	})
}

// join copies both ways until both have ended.
func (p *proxy) join(a, b net.Conn) {
	defer context.AfterFunc(p.ctx, func() { _, _ = a.Close(), b.Close() })()
	pour := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, can := to.(interface{ CloseWrite() error }); !can || err != nil || half.CloseWrite() != nil {
			_ = to.Close()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pour(a, b) })
	pour(b, a)
	back.Wait()
}
