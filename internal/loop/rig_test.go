package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

const plantedKey = "sk-planted-0123456789abcdef"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		beVictim(dir)
	}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "RALPH_CONFIG": "", "PLANTED_API_KEY": plantedKey,
	} {
		os.Setenv(name, value)
	}
	goleak.VerifyTestMain(m)
}

// A rig is a real repository and a real session, with agents that are Go functions.
type rig struct {
	t         testing.TB
	dir, home string
	project   *Project
	host      Host
	manager   *sessions.Manager

	mu      sync.Mutex
	plays   map[string]func(*play)
	events  []protocol.Envelope
	prompts []string
	ledger  []protocol.Attempt
	onEvent func(protocol.Event)
}

// todo returns a Markdown list of open tasks.
func todo(titles ...string) string { return "- [ ] " + strings.Join(titles, "\n- [ ] ") + "\n" }

const commits = "[git]\nauto_commit = true\n"

// newRig commits TODO.md, ralph.toml and any other files, given as name and content.
func newRig(t testing.TB, list, settings string, files ...string) *rig {
	r := openRig(t, t.TempDir(), t.TempDir())
	files = append(files, "TODO.md", list, "ralph.toml", settings)
	for i := 0; i < len(files); i += 2 {
		r.write(files[i], files[i+1])
	}
	r.sh(`git init -q -b main && git config user.name T && git config user.email t@example.com && git add -A && git commit -qm start`)
	return r
}

func openRig(t testing.TB, dir, home string) *rig {
	r := &rig{t: t, dir: dir, home: home, project: NewProject(dir, home), plays: map[string]func(*play){"a": (*play).finish}}
	find := func(name, _ string) (agents.Agent, error) {
		if name == "" {
			name = "a"
		}
		if r.plays[name] == nil {
			return nil, protocol.Errorf(protocol.ErrInvalidParams, "agent: there is no %q", name)
		}
		return player{r, name}, nil
	}
	manager := sessions.NewManager(sessions.Options{
		Home: home, Dir: dir, Env: os.Environ(), Agent: find, Listen: r.listen,
		Record: func(attempt protocol.Attempt) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.ledger = append(r.ledger, attempt)
			return nil
		},
	})
	if t != nil {
		t.Cleanup(func() { require.NoError(t, manager.Close()) })
	}
	session, _ := manager.Get("")
	r.manager = manager
	r.host = Host{
		Session: session, Quotas: manager.Quotas, Settle: func(string) {}, Priced: func(string) bool { return false },
		Agent:    func(name string) (agents.Agent, error) { return find(name, dir) },
		Unusable: func(context.Context, agents.Agent, string) error { return nil },
	}
	return r
}

func (r *rig) listen(batch sessions.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range bytes.Lines(batch.Lines) {
		var envelope protocol.Envelope
		if err := json.Unmarshal(line, &envelope); err != nil {
			panic(err)
		}
		if r.events = append(r.events, envelope); r.onEvent != nil {
			r.onEvent(envelope.Event)
		}
	}
}

func eventsOf[E protocol.Event](r *rig) []E {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []E
	for _, envelope := range r.events {
		if event, ok := envelope.Event.(E); ok {
			found = append(found, event)
		}
	}
	return found
}

func (r *rig) notices() string {
	var all []string
	for _, notice := range eventsOf[protocol.Notice](r) {
		all = append(all, notice.Message)
	}
	return strings.Join(all, "\n")
}

func (r *rig) await(condition func() bool) {
	r.t.Helper()
	require.Eventually(r.t, condition, time.Minute, 2*time.Millisecond)
}

func shell(dir, line string, env ...string) (string, error) {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", line, err, out)
	}
	return strings.TrimRight(string(out), "\n"), err
}

func (r *rig) sh(line string) string {
	r.t.Helper()
	out, err := shell(r.dir, line)
	require.NoError(r.t, err)
	return out
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r.t, os.WriteFile(path, []byte(text), 0o644))
}

func (r *rig) read(name string) string {
	r.t.Helper()
	data, err := os.ReadFile(r.project.Path(name))
	require.NoError(r.t, err)
	return string(data)
}

func (r *rig) hook(name, script string) {
	r.write(".git/hooks/"+name, "#!/bin/sh\n"+script+"\n")
	r.sh("chmod +x .git/hooks/" + name)
}

func (r *rig) subjects() []string {
	return strings.Split(r.sh("git log --topo-order --reverse --format=%s"), "\n")[1:]
}

func (r *rig) committed() []string {
	return strings.Fields(r.sh("git show --format= --name-only HEAD"))
}

func (r *rig) status() protocol.StatusResult { return r.project.Status(context.Background(), nil, nil) }

func (r *rig) tasks() []protocol.TaskInfo {
	infos, err := r.project.Tasks(context.Background(), nil)
	require.NoError(r.t, err)
	return infos
}

func (r *rig) report() protocol.ReportResult {
	result, err := r.project.Report(context.Background(), nil, "")
	require.NoError(r.t, err)
	return result
}

// Unblock gives the tests a change's error alone.
func (p *Project) Unblock(ctx context.Context, host Host, params protocol.UnblockParams) error {
	_, err := Unblock(params).AtRest(ctx, p, host)
	return err
}

func (r *Run) Unblock(ctx context.Context, params protocol.UnblockParams) error {
	_, err := Unblock(params).During(ctx, r)
	return err
}

func (r *rig) tryStep(params protocol.StepParams) (protocol.StepResult, error) {
	activity, err := r.host.Session.BeginStep(nil)
	require.NoError(r.t, err)
	defer activity.End()
	run, err := r.project.BeginStep(activity.Context(), r.host, params)
	if err != nil {
		return protocol.StepResult{}, err
	}
	return run.Step(activity.Context()), nil
}

func (r *rig) step() protocol.StepResult {
	r.t.Helper()
	result, err := r.tryStep(protocol.StepParams{})
	require.NoError(r.t, err)
	return result
}

// start begins a run, and returns it with the function that waits for its end.
func (r *rig) start(params protocol.RunParams) (*Run, func() protocol.RunStopped) {
	r.t.Helper()
	activity, err := r.host.Session.BeginRun(nil)
	require.NoError(r.t, err)
	earlier := len(eventsOf[protocol.RunStopped](r))
	run, err := r.project.BeginRun(activity.Context(), r.host, params)
	if err != nil {
		activity.End()
	}
	require.NoError(r.t, err)
	go func() {
		defer activity.End()
		run.Work(activity.Context())
	}()
	return run, func() protocol.RunStopped {
		r.t.Helper()
		r.await(func() bool { return len(eventsOf[protocol.RunStopped](r)) > earlier })
		return eventsOf[protocol.RunStopped](r)[earlier]
	}
}

// run makes a whole run, and checks that it ends as wanted: "reason" or "reason/detail".
func (r *rig) run(params protocol.RunParams, want string) protocol.RunStopped {
	r.t.Helper()
	_, wait := r.start(params)
	stopped := wait()
	require.Equal(r.t, want, strings.TrimSuffix(string(stopped.Reason)+"/"+stopped.Detail, "/"), "%s\n%s", stopped.Message, r.notices())
	return stopped
}

// A player is an agent whose turn is one of a rig's plays.
type player struct {
	rig  *rig
	name string
}

func (p player) Describe() agents.Description {
	return agents.Description{Name: p.name, Transports: []protocol.Transport{protocol.TransportPipe}, Capabilities: protocol.Capabilities{
		Usage: true, Model: true, PermissionModes: []protocol.PermissionMode{protocol.ModePlan},
	}}
}

func (player) Probe(context.Context, []string) agents.Readiness {
	return agents.Readiness{Installed: true}
}

func (p player) Open(_ context.Context, config agents.Config, host agents.Host) (agents.Conversation, error) {
	return &play{player: p, Config: config, host: host}, nil
}

// A play is one turn of a player.
type play struct {
	player
	agents.Config
	host          agents.Host
	ctx           context.Context
	prompt, title string
	outcome       agents.Outcome
}

func (p *play) Close() error { return nil }

func (p *play) Turn(ctx context.Context, prompt agents.Prompt) (agents.Outcome, error) {
	p.ctx, p.prompt = ctx, prompt.Text
	if match := regexp.MustCompile(`(?m)^Task \S+: (.*)$`).FindStringSubmatch(prompt.Text); match != nil {
		p.title = match[1]
	}
	p.rig.mu.Lock()
	p.rig.prompts = append(p.rig.prompts, prompt.Text)
	p.rig.mu.Unlock()
	p.rig.plays[p.name](p)
	return p.outcome, nil
}

func (p *play) sh(line string) {
	if _, err := shell(p.Dir, line, p.Env...); err != nil {
		p.rig.t.Error(err)
	}
}

func (p *play) edit(name, old, new string) {
	path := filepath.Join(p.Dir, name)
	data, _ := os.ReadFile(path) // with no file, an empty old makes one
	if err := os.WriteFile(path, bytes.Replace(data, []byte(old), []byte(new), 1), 0o644); err != nil {
		p.rig.t.Error(err)
	}
}

func (p *play) tick() { p.edit("TODO.md", "[ ] "+p.title+"\n", "[x] "+p.title+"\n") }

// finish adds the agent's name to a file named after the task, and ticks it.
func (p *play) finish() {
	p.edit(records.Slug(p.title)+".txt", "", p.name+"\n")
	p.tick()
}

func (p *play) retried() bool { return strings.Contains(p.prompt, "Why the last attempt failed") }

func (p *play) failWith(code protocol.FailureCode, retryAfter ...float64) {
	p.outcome.Failure, p.outcome.ExitCode = protocol.NewFailure(code, "it says "+string(code)), 1
	for _, seconds := range retryAfter {
		p.outcome.Failure.RetryAfterSeconds = &seconds
	}
}

// spend reports the turn's total so far.
func (p *play) spend(tokens int64, usd float64) {
	p.outcome.Usage, p.outcome.CostUSD = protocol.Usage{InputTokens: &tokens}.Totalled(), protocol.NonZero(usd)
	p.host.Emit(protocol.UsageUpdated{Usage: p.outcome.Usage, CostUSD: p.outcome.CostUSD})
}

func (p *play) hang() {
	<-p.ctx.Done()
	p.failWith(protocol.CodeCancelled)
}

func says(text string) func(*play) { return func(p *play) { p.outcome.Text = text } }
