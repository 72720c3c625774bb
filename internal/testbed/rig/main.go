package rig

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const isolatedMarker = "HARNESS_E2E_ISOLATED"

var (
	binDir string   // holds the commands that were built; set by Main
	builds sync.Map // from a command's name to the func() error that builds it once
)

// Main runs a package's tests, in a network namespace with only loopback where
// the machine allows, and returns the exit code.
func Main(m *testing.M) int {
	if code, ran := rerunIsolated(); ran {
		return code
	}
	dir, err := os.MkdirTemp("", "harness-e2e-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binDir = dir
	// Under nohup, the programs under test would inherit ignoring a hang-up. A signal that is caught here reaches them as usual.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	return m.Run()
}

// NeedIsolation skips a test in which an agent would try its maker's service, unless there is no way out to it.
func NeedIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv(isolatedMarker) == "" {
		t.Skip("this needs a network namespace")
	}
}

// Binary builds the project's command of that name, once, and returns its path.
// The modules must have been downloaded, as there may be no network.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(binDir, name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-o", path, "github.com/harnessd/harness/cmd/"+name) //nolint:noctx // shared by all tests
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s (after `go mod download`): %w\n%s", name, err, output)
		}
		return nil
	}))
	require.NoError(t, build.(func() error)()) //nolint:forcetypeassert // stored just above
	return path
}

// Tool returns the path of a program that the tests have installed under its first name, or else of the first that is on PATH.
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range append([]string{filepath.Join(Cache(), names[0], "bin", names[0])}, names...) {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0]+" is not installed: run e2e/install-editors.sh")
	return ""
}
