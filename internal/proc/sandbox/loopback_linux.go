package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/harnessd/harness/internal/proc/sandbox/warden"
)

// A loopback is a sandbox's own network, reached through its warden.
type loopback struct {
	mu     sync.Mutex
	warden *net.UnixConn
}

// newLoopback also returns the warden's end.
func newLoopback() (*loopback, *os.File, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "warden"), os.NewFile(uintptr(pair[1]), "owner")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return &loopback{warden: conn.(*net.UnixConn)}, theirs, nil //nolint:forcetypeassert // it is a Unix socket
}

func (l *loopback) socket(order byte, port int) (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.warden.Write(binary.BigEndian.AppendUint16([]byte{order}, uint16(port))); err != nil {
		return nil, err
	}
	errno, attached := make([]byte, 1), make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := l.warden.ReadMsgUnix(errno, attached)
	if err != nil {
		return nil, err
	}
	if parts, _ := syscall.ParseSocketControlMessage(attached[:size]); len(parts) > 0 {
		if files, _ := syscall.ParseUnixRights(&parts[0]); len(files) > 0 {
			return os.NewFile(uintptr(files[0]), "loopback"), nil
		}
	}
	return nil, fmt.Errorf("port %d of the sandbox's loopback: %w", port, syscall.Errno(errno[0]))
}

// sweep returns once the warden has swept, or has ended.
func (l *loopback) sweep() {
	_, _ = l.socket(warden.Sweep, 0) // the answer has no socket
}

func (l *loopback) listen(port int) (net.Listener, error) {
	file, err := l.socket(warden.Listen, port)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

func (l *loopback) connect(port int) (net.Conn, error) {
	file, err := l.socket(warden.Connect, port)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// openWayOut serves the proxy and the allowed ports of this machine on l, until stop is called.
func (b *Box) openWayOut(l *loopback) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	p := &proxy{box: b, ctx: ctx}
	stop = func() {
		cancel()
		p.serving.Wait()
	}
	listener, err := l.listen(proxyPort)
	if err != nil {
		return stop, err
	}
	p.serve(listener)
	relayed := map[int]bool{0: true}
	for _, h := range b.allowedHosts() {
		if !h.isLocal() || relayed[h.port] {
			continue
		}
		if h.port < lowestOwnPort { // only an agent's own endpoint gets here, and the agent may not be using it
			if b.once("low " + h.address()) {
				b.policy.notify(fmt.Sprintf("With sandbox.allow_hosts, the agent can't reach its endpoint %s. Serve it on a port from %d up.", h.address(), lowestOwnPort))
			}
			continue
		}
		if listener, err = l.listen(h.port); err != nil {
			return stop, err
		}
		p.relay(listener, h)
		relayed[h.port] = true
	}
	return stop, nil
}
