package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
)

const (
	rpcPath = "/rpc"
	// A browser can set no header on a WebSocket, so it offers these two subprotocols, the second with the token after it.
	subprotocol, tokenSubprotocol = "harness", "harness.token."

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// A guard decides who gets in. Its secrets are only in memory, and end with the process.
type guard struct {
	listener *listener
	origins  []string
	token    string
	cookie   string
	// The ticket is a token that works once. It is for a browser's command line, which other users can read.
	ticket string
	used   atomic.Bool
}

func newGuard(l *listener, origins []string) *guard {
	return &guard{listener: l, origins: origins, token: rand.Text(), cookie: rand.Text(), ticket: rand.Text()}
}

// parseOrigins spells each as a browser sends it.
func parseOrigins(given []string) (origins []string, err error) {
	for _, text := range given {
		origin := strings.ToLower(strings.TrimSuffix(text, "/"))
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || strings.Contains(origin, "*") || origin != u.Scheme+"://"+u.Host {
			return nil, misuse("--allow-origin: %q is not an origin; write one such as http://localhost:3000", text)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setHeaders(w.Header())
		origin := strings.ToLower(r.Header.Get("Origin"))
		own := origin == "" || origin == g.listener.scheme()+"://"+strings.ToLower(r.Host)
		switch {
		case !g.listener.isMeant(r):
			http.Error(w, "This server does not go by that name. Use the address that harness web printed.", http.StatusForbidden)
		case !own && (r.URL.Path != rpcPath || !slices.Contains(g.origins, origin)):
			http.Error(w, "Another site may not use this server. For a page of your own, start harness web with --allow-origin.", http.StatusForbidden)
		case r.URL.Path != rpcPath && r.URL.Query().Has("token"):
			g.exchange(w, r)
		// A browser also sends the cookie for a page on another port, so that must show the token itself.
		case own && g.hasCookie(r), g.hasToken(r), r.URL.Path == "/page/style.css":
			next.ServeHTTP(w, r)
		default:
			serveHTML(w, http.StatusUnauthorized, "locked.html")
		}
	})
}

func setHeaders(header http.Header) {
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// exchange gives the cookie for the token, and sends the browser on to the same address without that.
func (g *guard) exchange(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	token := query.Get("token")
	valid := same(token, g.token) || same(token, g.ticket) && !g.used.Swap(true)
	if !valid && !g.hasCookie(r) {
		serveHTML(w, http.StatusUnauthorized, "locked.html")
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r), Value: g.cookie, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: g.listener.certificate != nil,
	})
	query.Del("token")
	onward := url.URL{Path: "/" + strings.TrimLeft(r.URL.Path, `/\`), RawQuery: query.Encode()} // two slashes would name another host
	http.Redirect(w, r, onward.String(), http.StatusSeeOther)
}

// cookieName has the port in it, since a browser has one jar for all the ports of a host.
func cookieName(r *http.Request) string { return "harness" + (&url.URL{Host: r.Host}).Port() }

func (g *guard) hasCookie(r *http.Request) bool {
	return slices.ContainsFunc(r.CookiesNamed(cookieName(r)), func(cookie *http.Cookie) bool { return same(cookie.Value, g.cookie) })
}

func (g *guard) hasToken(r *http.Request) bool {
	for offered := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if same(strings.TrimSpace(offered), tokenSubprotocol+g.token) {
			return true
		}
	}
	return same(r.Header.Get("Authorization"), "Bearer "+g.token) || same(r.URL.Query().Get("token"), g.token)
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
