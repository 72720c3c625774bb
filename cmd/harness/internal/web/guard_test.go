//go:build unix

package web

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingIsServedWithoutTheToken(t *testing.T) {
	s := serve(t, Options{})
	for _, path := range []string{"/", "/run", "/page/main.js", "/rpc", "/nowhere", "/?token=wrong", "/?token=", "/rpc?token=" + s.guard.ticket} {
		reply := s.get(path, nil)
		assert.Equal(t, http.StatusUnauthorized, reply.status, path)
		assert.Contains(t, reply.body, "harness web", path)
		assert.Empty(t, reply.header.Get("Set-Cookie"), path)
	}
	assert.Equal(t, http.StatusUnauthorized, s.get("/", http.Header{"Cookie": {strings.Split(s.signIn(), "=")[0] + "=wrong"}}).status)
	assert.NotEqual(t, s.guard.token, serve(t, Options{}).guard.token)
}

func TestTheTokenIsExchangedForACookie(t *testing.T) {
	s := serve(t, Options{})
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/\?token=\w{26}$`, s.Address())
	reply := s.get("/task?id=3&token="+s.guard.token, nil)
	assert.Equal(t, http.StatusSeeOther, reply.status)
	assert.Equal(t, "/task?id=3", reply.header.Get("Location"))
	assert.Regexp(t, `^harness\d+=\w{26}; Path=/; HttpOnly; SameSite=Strict$`, reply.header.Get("Set-Cookie"))
	assert.NotContains(t, reply.header.Get("Set-Cookie")+reply.body, s.guard.token)
	assert.Equal(t, "/elsewhere.test/", s.get("//elsewhere.test/?token="+s.guard.token, nil).header.Get("Location"))

	page := s.get("/task?id=3", http.Header{"Cookie": {s.signIn()}})
	assert.Equal(t, http.StatusOK, page.status)
	assert.Regexp(t, `default-src 'none'; script-src 'self';.*frame-ancestors 'none'`, page.header.Get("Content-Security-Policy"))
	assert.NotContains(t, page.header.Get("Content-Security-Policy"), "unsafe")
	assert.Equal(t, "no-referrer", page.header.Get("Referrer-Policy"))
	assert.Equal(t, http.StatusNotFound, s.get("/nowhere", http.Header{"Cookie": {s.signIn()}}).status)
}

func TestABrowsersCommandLineGetsATokenThatWorksOnce(t *testing.T) {
	s := serve(t, Options{})
	opener := filepath.Join(t.TempDir(), "browser")
	require.NoError(t, os.WriteFile(opener, []byte("#!/bin/sh\necho \"$1\" >\"$0.address\"\n"), 0o700))
	require.ErrorContains(t, s.withEnv("BROWSER="+opener+"-missing").OpenBrowser(), "missing")
	require.NoError(t, s.withEnv("BROWSER="+opener).OpenBrowser())
	var address []byte
	require.Eventually(t, func() bool {
		address, _ = os.ReadFile(opener + ".address")
		return len(address) > 0
	}, time.Minute, 5*time.Millisecond)
	assert.NotContains(t, string(address), s.guard.token)
	path := strings.TrimPrefix(strings.TrimSpace(string(address)), s.origin)
	assert.Equal(t, http.StatusSeeOther, s.get(path, nil).status)
	assert.Equal(t, http.StatusUnauthorized, s.get(path, nil).status)
}

func TestTheHostIsChecked(t *testing.T) {
	s := serve(t, Options{})
	for host, allowed := range map[string]bool{
		"localhost:9000": true, "127.0.0.1": true, "[::1]:1": true, "rebound.test": false, "localhost.rebound.test:80": false, "192.0.2.1": false,
	} {
		header := http.Header{"Host": {host}, "Authorization": {"Bearer " + s.guard.token}}
		assert.Equal(t, allowed, s.get("/", header).status == http.StatusOK, host)
		assert.Equal(t, allowed, s.upgrade(header) == http.StatusSwitchingProtocols, host)
	}
}

func TestTheOriginIsChecked(t *testing.T) {
	const mine = "http://localhost:3000"
	s := serve(t, Options{Origins: []string{mine + "/"}})
	cookie, token := s.signIn(), subprotocol+", "+tokenSubprotocol+s.guard.token
	for _, origin := range []string{"http://other.test", "http://127.0.0.1:1", "null", strings.Replace(s.origin, "http", "https", 1)} {
		header := http.Header{"Origin": {origin}, "Cookie": {cookie}, "Sec-Websocket-Protocol": {token}}
		assert.Equal(t, http.StatusForbidden, s.upgrade(header), origin)
		assert.Equal(t, http.StatusForbidden, s.get("/", header).status, origin)
	}
	assert.Equal(t, http.StatusSwitchingProtocols, s.upgrade(http.Header{"Origin": {s.origin}, "Cookie": {cookie}}))
	assert.Equal(t, http.StatusUnauthorized, s.upgrade(http.Header{"Origin": {s.origin}}))
	assert.Equal(t, http.StatusSwitchingProtocols, s.upgrade(http.Header{"Origin": {mine}, "Sec-Websocket-Protocol": {token}}))
	assert.Equal(t, http.StatusUnauthorized, s.upgrade(http.Header{"Origin": {mine}, "Cookie": {cookie}}), "the cookie is for our own page")
	assert.Equal(t, http.StatusForbidden, s.get("/", http.Header{"Origin": {mine}, "Cookie": {cookie}}).status)

	for _, bad := range []string{"*", "localhost:3000", "http://*.test", "http://a.test/page"} {
		_, err := parseOrigins([]string{bad})
		assert.ErrorContains(t, err, "is not an origin", bad)
	}
}

// TestAnAddressBeyondLoopbackNeedsTLSOrTheFlag listens at none of them.
func TestAnAddressBeyondLoopbackNeedsTLSOrTheFlag(t *testing.T) {
	refusal := func(options Options) error {
		_, _, err := checkAddress(options)
		return err
	}
	for _, address := range []string{":7437", "0.0.0.0:7437", "[::]:7437", "192.0.2.1:7437"} {
		assert.ErrorContains(t, refusal(Options{Address: address}), "ssh -L", address)
		assert.NoError(t, refusal(Options{Address: address, Insecure: true}), address)
		assert.NoError(t, refusal(Options{Address: address, CertFile: "c", KeyFile: "k"}), address)
		assert.ErrorContains(t, refusal(Options{Address: address, CertFile: "c"}), "go together", address)
	}
	for _, address := range []string{"", "127.0.0.1:0", "[::1]:0", "localhost:0"} {
		assert.NoError(t, refusal(Options{Address: address}), address)
	}
	assert.ErrorContains(t, refusal(Options{Address: "7437"}), "write a host and a port")
}

func TestATakenAddressSaysWhatToDo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	_, err = listen(Options{Address: taken.Addr().String()})
	assert.ErrorContains(t, err, "choose another address with --listen")
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // its certificate is for example.com and loopback
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, pair, 0o600))

	s := serve(t, Options{CertFile: file, KeyFile: file})
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	s.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	assert.Regexp(t, `^https://`, s.Address())
	assert.Contains(t, s.get("/?token="+s.guard.token, http.Header{"Host": {"example.com"}}).header.Get("Set-Cookie"), "; Secure")
	assert.Equal(t, http.StatusSwitchingProtocols, s.upgrade(http.Header{"Origin": {s.origin}, "Cookie": {s.signIn()}}))

	_, err = listen(Options{Address: "127.0.0.1:0", CertFile: file + "-missing", KeyFile: file})
	assert.ErrorContains(t, err, "must name a certificate")
}

// FuzzGuard checks that only the style sheet is served without a secret, and that the token leads to no other site.
func FuzzGuard(f *testing.F) {
	f.Add("/rpc?token=", "localhost:7437", "http://localhost:3000", "harness, harness.token.")
	f.Add("//elsewhere.test/?a=b", "127.0.0.1", "", "harness=")
	f.Add("/page/style.css", "[::1]:80", "null", "Bearer ")
	g := newGuard(&listener{names: []string{"localhost"}}, []string{"http://localhost:3000"})
	f.Fuzz(func(t *testing.T, target, host, origin, guess string) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		guarded := g.protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { require.Equal(t, "/page/style.css", r.URL.Path) }))
		answer := func() http.Header {
			reply := httptest.NewRecorder()
			guarded.ServeHTTP(reply, &http.Request{Method: http.MethodGet, URL: address, Host: host, Header: http.Header{
				"Origin": {origin}, "Cookie": {guess}, "Authorization": {guess}, "Sec-Websocket-Protocol": {guess},
			}})
			return reply.Header()
		}
		require.Empty(t, answer().Get("Set-Cookie"))
		if address.Path != rpcPath {
			address.RawQuery = "token=" + g.token
			require.Regexp(t, `^(/([^/\\]|$)|$)`, answer().Get("Location"))
		}
	})
}
