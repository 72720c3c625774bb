package rig

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Temporal is the real development server, on loopback. What it knows outlasts a restart.
type Temporal struct {
	Address, Program string

	dir    string
	server *exec.Cmd
}

// NeedTemporal returns the path of Temporal's program.
func NeedTemporal(t testing.TB) string {
	t.Helper()
	program := filepath.Join(Cache(), "temporal", "bin", "temporal")
	if _, err := os.Stat(program); err != nil {
		Missing(t, "Temporal is not installed: run e2e/install-temporal.sh")
	}
	return program
}

// StartTemporal starts one that ends with the test.
func StartTemporal(t testing.TB) *Temporal {
	t.Helper()
	s := StartLastingTemporal(t)
	t.Cleanup(s.Stop)
	return s
}

// StartLastingTemporal starts one that runs until [Temporal.Stop].
func StartLastingTemporal(t testing.TB) *Temporal {
	t.Helper()
	program := NeedTemporal(t)
	dir, err := os.MkdirTemp("", "harness-temporal-") //nolint:usetesting // it outlasts the test
	require.NoError(t, err)
	s := &Temporal{Program: program, dir: dir}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.Address = free.Addr().String()
	require.NoError(t, free.Close())
	started := false
	defer func() {
		if !started {
			s.Stop()
		}
	}()
	s.Restart(t)
	started = true
	return s
}

// Stop ends the server, which may be nil, and deletes what it knows.
func (s *Temporal) Stop() {
	if s != nil {
		s.kill()
		_ = os.RemoveAll(s.dir) // it is a temporary folder
	}
}

// Restart kills the server, and starts it again.
func (s *Temporal) Restart(t testing.TB) {
	t.Helper()
	s.kill()
	_, port, _ := net.SplitHostPort(s.Address) // a listener gave it
	s.server = s.command("server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", filepath.Join(s.dir, "db"))
	require.NoError(t, s.server.Start())
	answers := func() bool { return s.command("workflow", "count", "--address", s.Address).Run() == nil }
	require.Eventually(t, answers, time.Minute, 200*time.Millisecond)
}

// Ask runs Temporal's command against the server, and returns what it printed.
func (s *Temporal) Ask(t testing.TB, args ...string) string {
	t.Helper()
	out, err := s.command(append(args, "--address", s.Address)...).Output()
	require.NoError(t, err, "temporal %v", args)
	return string(out)
}

func (s *Temporal) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.Program, args...) //nolint:noctx // the test decides how it ends
	cmd.Env = []string{"HOME=" + s.dir}
	return cmd
}

func (s *Temporal) kill() {
	if s.server != nil && s.server.Process != nil {
		_, _ = s.server.Process.Kill(), s.server.Wait() // it may have ended
	}
}
