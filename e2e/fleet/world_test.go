//go:build e2e && linux

// Package fleet tests runs on several machines, each a home and a network namespace, with the real Temporal and git.
package fleet

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/harnessd/harness/internal/testbed"
	"github.com/harnessd/harness/internal/testbed/modelserver"
	"github.com/harnessd/harness/internal/testbed/rig"
	"github.com/harnessd/harness/protocol"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // these tests mostly wait, so more may run than there are cores
	code := rig.Main(m)
	shared.server.Stop()
	os.Exit(code)
}

// shared is the server of all the tests that leave it running. Each has a queue of its own there.
var shared struct {
	once   sync.Once
	server *rig.Temporal
}

func sharedTemporal(t *testing.T) *rig.Temporal {
	rig.NeedTemporal(t)
	shared.once.Do(func() { shared.server = rig.StartLastingTemporal(t) })
	require.NotNil(t, shared.server)
	return shared.server
}

// A world is a project on the coordinator's machine, its remote, and a server.
type world struct {
	*rig.Rig
	t           *testing.T
	temporal    *rig.Temporal
	queue       string
	remote, url string
	notes       string // a folder through which the test and its agents signal
}

// work is what every agent does for a task: it leaves its machine's name, waits to be let go, and ticks the task.
const work = `echo $MACHINE >> $1.txt; echo $$ > $NOTES/pid-$MACHINE-$1
while [ -f $NOTES/hold-$1 ]; do sleep 0.1; done
sed -i "s/\[ \] Write $1/[x] Write $1/" TODO.md
`

// byModel has a real agent run work.sh.
func byModel(request modelserver.Request) modelserver.Reply {
	prompts, task := request.UserTurns("## Your task"), 0
	if len(prompts) == 0 || len(request.Results("## Your task")) > 0 {
		return modelserver.Say("Done.")
	}
	_, rest, _ := strings.Cut(prompts[0], "## Your task")
	_, _ = fmt.Sscanf(strings.TrimSpace(rest), "Task %d:", &task)
	return modelserver.Reply{Shell: fmt.Sprint("sh work.sh ", task)}
}

func newWorld(t *testing.T, script modelserver.Script, tasks int, settings string, files ...string) *world {
	rig.NeedIsolation(t)
	return newWorldOn(t, sharedTemporal(t), script, tasks, settings, files...)
}

func newWorldOn(t *testing.T, temporal *rig.Temporal, script modelserver.Script, tasks int, settings string, files ...string) *world {
	rig.Binary(t, "harness-fleet")
	w := &world{Rig: rig.New(t, script), t: t, temporal: temporal, queue: rand.Text(), remote: filepath.Join(t.TempDir(), "project.git"), notes: t.TempDir()}
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(w.remote), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=worker"},
		Stderr: io.Discard,
	})
	t.Cleanup(server.Close)
	w.url = server.URL + "/project.git"
	list := ""
	for task := range tasks {
		list += fmt.Sprintf("- [ ] Write %d\n", task+1)
	}
	files = append(files, "TODO.md", list, "work.sh", work, "ralph.toml", fmt.Sprintf("%s\n[fleet]\ntemporal = %q\nqueue = %q\nlost_after_seconds = 12\n", settings, w.temporal.Address, w.queue))
	for i := 0; i < len(files); i += 2 {
		w.Write(t, files[i], files[i+1])
	}
	for _, args := range []string{"init -q --bare " + w.remote, "init -q -b main", "add .", "commit -qm Begin", "remote add origin " + w.url} {
		w.Git(t, strings.Fields(args)...)
	}
	return w
}

func (w *world) await(what string, condition func() bool) {
	w.t.Helper()
	require.Eventually(w.t, condition, time.Minute, 100*time.Millisecond, what)
}

func (w *world) hold(tasks ...int) {
	for _, task := range tasks {
		require.NoError(w.t, os.WriteFile(filepath.Join(w.notes, fmt.Sprint("hold-", task)), nil, 0o600))
	}
}

func (w *world) release(tasks ...int) {
	for _, task := range tasks {
		require.NoError(w.t, os.Remove(filepath.Join(w.notes, fmt.Sprint("hold-", task))))
	}
}

// begun returns the tasks that a machine's agents have begun, and whether any is still at it.
func (w *world) begun(machine string) (tasks []string, alive bool) {
	files, _ := filepath.Glob(filepath.Join(w.notes, "pid-"+machine+"-*"))
	for _, file := range files {
		pid, _ := os.ReadFile(file)
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
		tasks, alive = append(tasks, file[strings.LastIndex(file, "-")+1:]), alive || strings.Contains(string(command), "work.sh")
	}
	return tasks, alive
}

func (w *world) awaitAgent(machine string, atWork bool) {
	w.t.Helper()
	w.await(fmt.Sprint("an agent at work on ", machine, ": ", atWork), func() bool { _, alive := w.begun(machine); return alive == atWork })
}

func (w *world) refs() []string {
	return strings.Fields(w.Git(w.t, "-C", w.remote, "for-each-ref", "--format=%(refname)"))
}

// awaitPush waits until some order's work on the remote has a file.
func (w *world) awaitPush(file string) {
	w.t.Helper()
	w.await("a push of "+file, func() bool {
		for _, ref := range w.refs() {
			if w.Command("git", "-C", w.remote, "cat-file", "-e", ref+"^:"+file).Run() == nil {
				return true
			}
		}
		return false
	})
}

// A process has its output in a file, which is shown if the test fails.
type process struct {
	*exec.Cmd
	w    *world
	log  string
	wait func() error
}

func (w *world) prepare(name string, cmd *exec.Cmd) *process {
	file, err := os.Create(filepath.Join(w.t.TempDir(), "log"))
	require.NoError(w.t, err)
	cmd.Stdout, cmd.Stderr = file, file
	p := &process{cmd, w, file.Name(), sync.OnceValue(cmd.Wait)}
	w.t.Cleanup(func() {
		if p.kill(); w.t.Failed() {
			w.t.Logf("%s:\n%s", name, p.output())
		}
		file.Close()
	})
	return p
}

func (p *process) kill() {
	if p.Process != nil {
		_, _ = p.Process.Kill(), p.wait()
	}
}

func (p *process) output() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

func (p *process) awaitOutput(text string, times int) {
	p.w.t.Helper()
	p.w.await("the output "+text, func() bool { return strings.Count(p.output(), text) >= times })
}

func (p *process) exitCode() int {
	defer time.AfterFunc(3*time.Minute, p.kill).Stop()
	_ = p.wait()
	return p.ProcessState.ExitCode()
}

func (w *world) pool() string {
	out, err := w.Command(rig.Binary(w.t, "harness-fleet"), "workers", "--temporal", w.temporal.Address, "--queue", w.queue).Output()
	require.NoError(w.t, err)
	return string(out)
}

func (w *world) run(args ...string) *process {
	p := w.prepare("harness run", w.Command(rig.Binary(w.t, "harness"), append([]string{"run"}, args...)...))
	require.NoError(w.t, p.Start())
	return p
}

func ask[T any](w *world, args ...string) (answer T) {
	w.t.Helper()
	out, _ := w.Command(rig.Binary(w.t, "harness"), append(args, "--json")...).Output()
	require.NoError(w.t, json.Unmarshal(out, &answer), "%s", out)
	return answer
}

// A machine is a worker that reaches only the server, the remote and its model, through cables of the test's.
type machine struct {
	*process
	home string

	mu   sync.Mutex
	cut  bool
	open []net.Conn
}

func (w *world) worker(name string, args ...string) *machine {
	m := w.startWorker(w.t.TempDir(), name, args...)
	m.awaitOutput("serving", 1)
	return m
}

func (w *world) startWorker(home, name string, args ...string) *machine {
	t := w.t
	m, path := &machine{home: home}, "/usr/bin:/bin"
	if strings.Contains(strings.Join(args, " "), "claude") {
		path = strings.Join(w.pathWith("claude"), ":")
	}
	env, err := testbed.Bed{Home: m.home, Dir: m.home, ModelURL: w.Model.URL, Path: path}.Prepare()
	require.NoError(t, err)
	cmd := exec.Command(rig.Binary(t, "harness-fleet"), append([]string{"worker", "--name", name, "--queue", w.queue, "--repo", w.url}, args...)...)
	cmd.Dir, cmd.Env = m.home, append(env, "MACHINE="+name, "NOTES="+w.notes, "TEMPORAL_ADDRESS="+w.temporal.Address)
	m.process = w.prepare(name, cmd)
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with this goroutine, and takes its namespace along
		started <- m.startIsolated(w)
	}()
	require.NoError(t, <-started)
	return m
}

func (w *world) pathWith(agent string) []string {
	node, err := exec.LookPath("node")
	require.NoError(w.t, err)
	tools := w.t.TempDir()
	require.NoError(w.t, os.Symlink(node, filepath.Join(tools, "node")))
	return []string{filepath.Dir(rig.Program(w.t, agent)), tools, "/usr/bin", "/bin"}
}

func (m *machine) startIsolated(w *world) error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	if err := rig.RaiseLoopback(); err != nil {
		return err
	}
	hostOf := func(url string) string { return strings.Split(url, "/")[2] }
	for address, cuttable := range map[string]bool{w.temporal.Address: true, hostOf(w.url): true, hostOf(w.Model.URL): false} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		w.t.Cleanup(func() { listener.Close() })
		go m.forward(listener, cuttable)
	}
	return m.Start()
}

func (m *machine) forward(listener net.Listener, cuttable bool) {
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		outside, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			inside.Close()
			continue
		}
		m.mu.Lock()
		if cuttable {
			m.open = append(m.open, inside)
		}
		if cuttable && m.cut {
			inside.Close()
		}
		m.mu.Unlock()
		go func() { _, _ = io.Copy(inside, outside); inside.Close() }()
		go func() { _, _ = io.Copy(outside, inside); outside.Close() }()
	}
}

func (m *machine) setCut(cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cut = cut; cut {
		for _, conn := range m.open {
			conn.Close()
		}
	}
}

func (m *machine) drain() {
	require.NoError(m.w.t, m.Process.Signal(syscall.SIGTERM))
	assert.Zero(m.w.t, m.exitCode())
}

// requireTidy checks that no ref, worktree, open workflow or process is left, once the workers have ended.
func (w *world) requireTidy(workers ...*machine) {
	t := w.t
	t.Helper()
	assert.Empty(t, w.refs())
	assert.Len(t, strings.Split(w.Git(t, "worktree", "list"), "\n"), 1)
	homes := []string{w.Home}
	for _, m := range workers {
		m.kill()
		homes = append(homes, m.home)
	}
	w.await("the end of every process", func() bool {
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			env, _ := os.ReadFile(file)
			for _, home := range homes {
				if strings.Contains(string(env), "HOME="+home+"\x00") {
					return false
				}
			}
		}
		return true
	})
	w.await("the end of every workflow", func() bool {
		return strings.Contains(w.temporal.Ask(t, "workflow", "count", "--query", "ExecutionStatus='Running' AND "+w.ours()), "Total: 0")
	})
}

// ours is the query for this world's workflows.
func (w *world) ours() string { return "WorkflowId STARTS_WITH '" + w.queue + "'" }

// requireExactBill checks the report and the ledger against what the model server counted.
func (w *world) requireExactBill() protocol.Report {
	w.t.Helper()
	served, report, ledger := w.Model.Served(), ask[protocol.Report](w, "report"), ask[protocol.UsageResult](w, "usage")
	for name, billed := range map[string]*protocol.Usage{"the report": report.Usage, "the ledger": ledger.Usage} {
		require.NotNil(w.t, billed, name)
		assert.Equal(w.t, []int64{served.Input, served.Output, served.Total()}, []int64{*billed.InputTokens, *billed.OutputTokens, *billed.TotalTokens}, name)
	}
	return report
}
