//go:build e2e && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkColdDemo is a newcomer's first make demo, once the modules have been downloaded.
func BenchmarkColdDemo(b *testing.B) {
	if os.Getenv("COLD") == "" {
		b.Skip("it compiles for minutes: run make bench BENCH=ColdDemo COLD=1")
	}
	// The demo's gates are children of keepers, which are waited for like any process, so their time counts too.
	cmd := exec.Command("make", "-C", "..", "demo", "AGENT=", "DEMO_BIN="+b.TempDir())
	cmd.Env = append(os.Environ(), "GOCACHE="+b.TempDir(), "TMPDIR="+b.TempDir())
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	require.NoError(b, cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()

	var peak megabytes
	for look := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-look:
			peak = max(peak, residentInTree(fmt.Sprint(cmd.Process.Pid)))
		case err := <-ended:
			require.NoError(b, err, output.String())
			used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			largest := megabytes(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
			row("the first `make demo`: processor time", used.Round(time.Second).String(), "", "", "")
			row("the same: peak memory of all its processes together", peak, "the largest alone", largest, "")
			return
		}
	}
}

// residentInTree adds up the resident memory of a process and its descendants. Any of them may end meanwhile.
func residentInTree(pid string) megabytes {
	var size, pages int
	statm, _ := os.ReadFile("/proc/" + pid + "/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	sum := megabytes(pages*os.Getpagesize()) / (1 << 20)
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			sum += residentInTree(child)
		}
	}
	return sum
}
