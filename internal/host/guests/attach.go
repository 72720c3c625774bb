package guests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/host/socket"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/version"
)

// A Visit says how to come to a folder's lasting host.
type Visit struct {
	Scope      scope.Scope
	RateLimit  int
	Unattended bool
	// HostArgs are the arguments with which this program is that host, when the folder follows them.
	HostArgs []string
}

// hello always has the visitor's environment, since whatever it starts needs that, and it may ask for the sandbox.
func (v Visit) hello(purpose socket.Purpose) socket.Hello {
	hello := socket.Hello{Release: version.Number, Purpose: purpose}
	for _, variable := range v.Scope.Env {
		hello.Env = append(hello.Env, []byte(variable))
	}
	return hello
}

// LookIn connects to the host at a socket, in that host's folder, and does not count as one of its clients.
func LookIn(ctx context.Context, visit Visit, path string) (*socket.Conn, error) {
	conn, _, err := socket.Dial(ctx, path, visit.hello(socket.ToControl))
	return conn, err
}

// Attach connects to a folder's lasting host, and starts it if there is none.
func Attach(ctx context.Context, visit Visit) (*socket.Conn, socket.Greeting, error) {
	const starts, startTime = 5, time.Minute
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	at := visit.Scope
	path := socket.Lasting(at.Home, at.Dir)
	hello := visit.hello(socket.ToWork)
	hello.Dir, hello.RateLimit, hello.Unattended = []byte(at.Dir), visit.RateLimit, visit.Unattended
	var ended <-chan error // nil unless a host that we started is running
	for started := 0; ; {
		conn, greeting, err := socket.Dial(ctx, path, hello)
		if !errors.Is(err, socket.ErrAbsent) {
			return conn, greeting, err
		}
		if ended == nil && started == starts {
			return nil, greeting, errors.New("the folder's host keeps ending as it starts")
		}
		if ended == nil {
			started++
			if ended, err = start(visit, path); err != nil {
				return nil, greeting, fmt.Errorf("the folder's host can't be started: %w", err)
			}
		}
		select {
		case err := <-ended: // without an error, it found another there
			if err != nil {
				said, _ := os.ReadFile(logOf(path))
				return nil, greeting, fmt.Errorf("the folder's host ended as it started (%w): %.2000s", err, said)
			}
			ended = nil
		case <-ctx.Done():
			return nil, greeting, fmt.Errorf("waiting for the folder's host: %w", ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// logOf returns the file that has a lasting host's last words, such as those of a crash.
func logOf(path string) string { return strings.TrimSuffix(path, ".sock") + ".log" }

// start starts a host that nothing owns, not even a keeper.
func start(visit Visit, path string) (ended <-chan error, err error) {
	program, err := os.Executable()
	if err = errors.Join(err, socket.Prepare(path)); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logOf(path), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, append(slices.Clone(visit.HostArgs), visit.Scope.Dir)...) //nolint:noctx // it outlives us
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.SysProcAttr = "/", hostEnv(visit.Scope), log, OwnSession()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }()
	return result, nil
}

// hostEnv leaves out every key. It has only what Go's own libraries read from the process, since each client brings the rest.
func hostEnv(at scope.Scope) []string {
	kept := []string{"TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
	env := slices.DeleteFunc(slices.Clone(at.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(kept, strings.ToUpper(name))
	})
	return proc.Setenv(env, "HARNESS_HOME="+at.Home)
}

// StopHost ends a lasting host and all its work, and waits for that. Its runs can be resumed.
func StopHost(ctx context.Context, path string) error {
	conn, _, err := socket.Dial(ctx, path, socket.Hello{Release: version.Number, Purpose: socket.ToStop})
	if errors.Is(err, socket.ErrAbsent) {
		return nil
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = io.Copy(io.Discard, conn) // it ends when the host does
	return ctx.Err()
}
