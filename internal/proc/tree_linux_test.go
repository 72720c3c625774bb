package proc

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// unruly starts every kind of descendant that a plain kill misses, and then says so.
const unruly = `
sleep 600 &
setsid sleep 600 &
(setsid sh -c 'sleep 600 &' &)
sh -c 'kill -STOP $$' &
trap '' TERM HUP
setsid sh -c 'while :; do sleep 600 & sleep 0.05; done' &
setsid sh -c 'hop() { sleep 0.01; hop & }; hop' &
echo ready
`

func TestMain(m *testing.M) {
	if mark := os.Getenv("OWN_A_TREE"); mark != "" {
		_, _ = Run(context.Background(), Shell(unruly+"sleep 600", "", marked(mark)), nil, os.Stdout, nil)
		return
	}
	m.Run()
}

func marked(mark string) []string { return []string{"PATH=" + os.Getenv("PATH"), "MARK=" + mark} }

func countMarked(mark string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("MARK="+mark)) {
			count++
		}
	}
	return count
}

func awaitReady(t *testing.T, output io.Reader, mark string) {
	t.Helper()
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	require.Eventually(t, func() bool { return countMarked(mark) >= 8 }, time.Minute, 10*time.Millisecond)
}

func TestNothingOutlivesTheProgramOrAStop(t *testing.T) {
	for name, end := range map[string]func(*Process, Pipes){
		"exit": func(_ *Process, pipes Pipes) { _ = pipes.In.Close() },
		"stop": func(p *Process, _ Pipes) { p.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mark := rand.Text()
			p, pipes, err := StartPiped(Shell(unruly+"cat; exit 5", "", marked(mark)), true)
			require.NoError(t, err)
			defer pipes.Close()
			awaitReady(t, pipes.Out, mark)
			end(p, pipes)
			require.Equal(t, map[string]int{"exit": 5, "stop": 137}[name], p.Wait())
			require.Zero(t, countMarked(mark))
		})
	}
}

func TestNothingOutlivesTheOwner(t *testing.T) {
	t.Parallel()
	mark := rand.Text()
	owner := exec.CommandContext(t.Context(), "/proc/self/exe")
	owner.Env = append(os.Environ(), "OWN_A_TREE="+mark)
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	awaitReady(t, output, mark)
	require.NoError(t, syscall.Kill(-owner.Process.Pid, syscall.SIGKILL))
	require.Error(t, owner.Wait())
	require.Eventually(t, func() bool { return countMarked(mark) == 0 }, 30*time.Second, 50*time.Millisecond)
}

func TestAProgramThatSignalsItsKeeper(t *testing.T) {
	for signal, want := range map[string]int{"TERM": 4, "KILL": 137} {
		mark := rand.Text()
		script := fmt.Sprintf("sleep 600 & sleep 0.2; kill -%s $PPID; sleep 0.2; exit 4", signal)
		code, err := Run(t.Context(), Shell(script, "", marked(mark)), nil, nil, nil)
		require.NoError(t, err)
		require.Equal(t, want, code)
		require.Eventually(t, func() bool { return countMarked(mark) == 0 }, 30*time.Second, 10*time.Millisecond)
	}
}

func TestTheProgramInheritsNothingOfTheKeeper(t *testing.T) {
	output, err := Output(t.Context(), Shell(`for fd in 3 4 5 6; do readlink /proc/$$/fd/$fd; done; env | grep -c -e KEEPER -e GOMAXPROCS; echo`, "", marked("")), nil)
	require.NoError(t, err)
	require.Equal(t, "0\n\n", string(output))
}

func TestAnOutsiderHoldingThePipeDoesNotHang(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer closeAll(r, w)
	p, err := Start(Command{Argv: []string{"echo", "all"}, Env: os.Environ()}, Stdio{Out: w})
	require.NoError(t, err)
	p.Wait()
	output, err := io.ReadAll(p.Drain(r))
	require.NoError(t, err)
	require.Equal(t, "all\n", string(output))
}

func TestASpareKeeper(t *testing.T) {
	// offer puts a keeper on offer, and returns once it can be taken.
	offer := func() tree {
		t.Cleanup(Expect())
		waiting, err := offered.Load().started()
		require.NoError(t, err)
		return waiting
	}
	keeperOf := func(mayTakeSpare bool) string {
		command := Shell("printf $PPID", "", nil)
		command.Spare = mayTakeSpare
		output, err := Output(t.Context(), command, nil)
		require.NoError(t, err)
		return string(output)
	}
	pid := fmt.Sprint(offer().keeper.Pid)
	require.NotEqual(t, pid, keeperOf(false), "a command from a sandboxed thread would escape through it")
	require.Equal(t, pid, keeperOf(true))

	dead := offer().keeper
	pid = fmt.Sprint(dead.Pid)
	require.NoError(t, dead.Kill())
	_, err := dead.Wait()
	require.NoError(t, err)
	require.NotEqual(t, pid, keeperOf(true), "one that has died is passed over")
}

func TestAKeeperThatNobodyTakesIsEnded(t *testing.T) {
	children := func() (pids []string) {
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			pids = append(pids, strings.Fields(string(text))...)
		}
		return pids
	}
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		t.Skip("this kernel does not list children")
	}
	done := Expect()
	Expect()()
	require.Eventually(t, func() bool { return len(children()) == 1 }, time.Minute, time.Millisecond)
	done()
	require.Empty(t, children())
}
