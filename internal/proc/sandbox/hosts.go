package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/harnessd/harness/internal/text/pattern"
)

// A host is an entry of sandbox.allow_hosts, or a place that is asked for.
type host struct {
	name string // in lower case; an entry's may start with *.
	port int    // 0 in an entry that stands for 80 and 443
}

// lowestOwnPort is the first on which a process without privileges can listen, as one must to relay a service of this machine.
const lowestOwnPort = 1024

var hostName = pattern.New(`^(\*\.)?[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?$`)

func parseHost(text string) (h host, err error) {
	h.name = text
	if name, port, splitErr := net.SplitHostPort(text); splitErr == nil && !strings.Contains(text, "/") {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return h, errors.New("its port is not a number from 1 to 65535")
		}
		h = host{name, int(number)}
	}
	h.name = strings.TrimSuffix(strings.ToLower(h.name), ".")
	if address, err := netip.ParseAddr(strings.Trim(h.name, "[]")); err == nil && address.Zone() == "" {
		h.name = address.Unmap().String()
	} else if !hostName.In(h.name) {
		return h, errors.New("write a name such as example.com, *.example.com or localhost:5432, with no scheme or path")
	}
	return h, nil
}

// CheckHost says what is wrong with an entry of sandbox.allow_hosts.
func CheckHost(entry string) error {
	h, err := parseHost(entry)
	if err == nil && h.isLocal() && h.port < lowestOwnPort {
		return errors.New("a service of this machine needs its port, from 1024 up, as in localhost:5432")
	}
	return err
}

// isLocal reports whether programs look for h on their own loopback, and not through a proxy.
func (h host) isLocal() bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, h.name)
}

func (h host) address() string { return net.JoinHostPort(h.name, strconv.Itoa(h.port)) }

// String returns the entry that would allow h.
func (h host) String() string {
	if h.port == 80 || h.port == 443 {
		return h.name
	}
	return h.address()
}

func (h host) covers(asked host) bool {
	suffix, isWild := strings.CutPrefix(h.name, "*")
	_, err := netip.ParseAddr(asked.name)
	named := h.name == asked.name || isWild && err != nil && strings.HasSuffix(asked.name, suffix) || h.isLocal() && asked.isLocal()
	return named && (h.port == asked.port || h.port == 0 && (asked.port == 80 || asked.port == 443))
}

func hostPort(address *url.URL) string {
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), map[bool]string{true: "443", false: "80"}[address.Scheme == "https"]))
}

func (b *Box) allowedHosts() (hosts []host) {
	for _, entry := range slices.Concat(b.policy.AllowHosts, b.needs.hosts) {
		if h, err := parseHost(entry); err == nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// CheckURL returns an error if the box does not let a request through, and tells the user. It is for a tool that works from outside.
func (b *Box) CheckURL(address *url.URL) error {
	if b.policy.AllowHosts == nil {
		return nil
	}
	_, err := b.admit(hostPort(address))
	return err
}

func (b *Box) admit(address string) (host, error) {
	asked, err := parseHost(address)
	if err != nil || asked.port == 0 || strings.HasPrefix(asked.name, "*") {
		return asked, fmt.Errorf("%.80q is not a host and a port", address)
	}
	if slices.ContainsFunc(b.allowedHosts(), func(h host) bool { return h.covers(asked) }) {
		return asked, nil
	}
	const mostTold = 20 // a program could try hosts without end
	if b.policy.Refused != nil && b.refusals.Load() < mostTold && b.once(asked.String()) {
		b.refusals.Add(1)
		b.policy.Refused(asked.String())
	}
	return asked, errors.New(RefusalOf(asked.String()))
}

// dial keeps a name from leading to this machine's own services, or to its cloud's, which only their addresses allow.
func (h host) dial(ctx context.Context) (net.Conn, error) {
	_, notAnAddress := netip.ParseAddr(h.name)
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		ip := target.Addr().Unmap()
		if err == nil && notAnAddress != nil && !h.isLocal() && (ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsUnspecified()) {
			return fmt.Errorf("%s leads to %s, which the sandbox allows only by that address", h.name, ip)
		}
		return err
	}}
	return dialer.DialContext(ctx, "tcp", h.address())
}
