package web

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/harnessd/harness/protocol"
)

// UsualAddress is tried first, so that bookmarks and drafts, which a browser keeps by port, last from one day to the next.
const UsualAddress = "127.0.0.1:7437"

// A listener knows the names by which it may be called.
type listener struct {
	net.Listener
	name        string // with the port, for the printed address
	names       []string
	certificate *x509.Certificate // nil without TLS
}

func misuse(format string, args ...any) error {
	return protocol.Errorf(protocol.ErrInvalidParams, format, args...)
}

func listen(options Options) (*listener, error) {
	host, address, err := checkAddress(options)
	if err != nil {
		return nil, err
	}
	var pair tls.Certificate
	if options.CertFile != "" {
		if pair, err = tls.LoadX509KeyPair(options.CertFile, options.KeyFile); err != nil {
			return nil, misuse("--tls-cert and --tls-key must name a certificate and its key, in PEM: %v", err)
		}
	}
	socket, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) && options.Address == "" {
		socket, err = net.ListenTCP("tcp", &net.TCPAddr{IP: address.IP})
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, where port 0 is any free one", err)
	}

	l := &listener{Listener: socket, names: []string{"localhost", strings.ToLower(host)}, certificate: pair.Leaf}
	if pair.Leaf != nil {
		l.Listener = tls.NewListener(socket, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	}
	if address.IP == nil || address.IP.IsUnspecified() {
		host = l.machineName()
		l.names = append(l.names, host, host+".local")
	}
	l.name = net.JoinHostPort(host, strconv.Itoa(socket.Addr().(*net.TCPAddr).Port))
	return l, nil
}

// checkAddress refuses one at which the token would cross a network in plain text.
func checkAddress(options Options) (host string, address *net.TCPAddr, err error) {
	given := cmp.Or(options.Address, UsualAddress)
	if host, _, err = net.SplitHostPort(given); err == nil {
		address, err = net.ResolveTCPAddr("tcp", given)
	}
	switch {
	case err != nil:
		return "", nil, misuse("--listen: %v; write a host and a port, such as %s", err, UsualAddress)
	case (options.CertFile == "") != (options.KeyFile == ""):
		return "", nil, misuse("--tls-cert and --tls-key go together: give both")
	case !address.IP.IsLoopback() && options.CertFile == "" && !options.Insecure:
		return "", nil, misuse("--listen: %s can be reached from other machines, and whoever sees the token on its way can run commands as you. "+
			"Listen on 127.0.0.1 and forward the port with ssh -L, or add --tls-cert and --tls-key, or accept the risk with --insecure-token-in-plain-text", given)
	}
	return host, address, nil
}

func (l *listener) machineName() string {
	for _, name := range protocol.OrZero(l.certificate).DNSNames {
		if !strings.Contains(name, "*") {
			return name
		}
	}
	name, _ := os.Hostname() // without it, its numeric addresses still work
	return strings.ToLower(cmp.Or(name, "localhost"))
}

func (l *listener) scheme() string {
	if l.certificate != nil {
		return "https"
	}
	return "http"
}

// isMeant reports whether a request's Host names this server, and not a stranger's domain that has been pointed at it.
// Any port will do, since a forwarded one differs.
func (l *listener) isMeant(r *http.Request) bool {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if name != "" && slices.Contains(l.names, name) || l.certificate != nil && l.certificate.VerifyHostname(name) == nil {
		return true
	}
	ip, err := netip.ParseAddr(name)
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (ip.IsLoopback() || ok && ip == local.AddrPort().Addr().Unmap())
}
