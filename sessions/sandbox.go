package sessions

import (
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// SandboxRules are what a user has set for the sandbox, as docs/SANDBOX.md describes it.
type SandboxRules struct {
	On                         bool // for every session, whether or not it asks
	Writable, Readable, Hidden []string
	AllowHosts                 []string // nil for an open network
	AgentEnv                   []string // the secret variables that every agent gets
	Keys                       []string // variables that are secret whatever their names
	Unread                     []string // what is wrong with each line of the sandbox's settings that was passed over
}

// Sandbox returns the rules for what works for the session. They are on if the settings or the session ask for that.
func (s *Session) Sandbox() (rules SandboxRules, err error) {
	if s.manager.options.Sandbox != nil {
		rules, err = s.manager.options.Sandbox(s.Dir(), s.Env())
	}
	// A login is the user's own doing, and may need their browser and their keyring.
	rules.On = (rules.On || s.store.get().Sandbox || sandbox.Asked(s.Env())) && !s.store.login
	return rules, err
}

// A cell is the sandbox of one conversation. A nil one is none.
type cell struct {
	box   *sandbox.Box
	stage *git.Stage // nil if there is no repository, or the agent has its own
	mu    sync.Mutex // guards the stage
}

// tidied is the folders from which a session has last removed abandoned stand-ins.
type tidied struct {
	mu      sync.Mutex
	folders []string
}

// removeAbandoned looks only once in the same folders, since the power cut that leaves a stand-in ends this process too.
func (t *tidied) removeAbandoned(dir string, others, env []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if folders := append([]string{dir}, others...); !slices.Equal(folders, t.folders) {
		(&sandbox.Policy{Dir: dir, Projects: others, Env: env}).RemoveAbandoned()
		t.folders = folders
	}
}

// confine gives config the environment of a sandbox, if one is asked for. The job is empty for the session's own conversation.
func (s *Session) confine(agent agents.Agent, config *agents.Config, job Job, from origin) (*cell, error) {
	s.tidied.removeAbandoned(config.Dir, s.store.get().AddDirs, s.Env())
	rules, err := s.Sandbox()
	if err != nil || !rules.On && !sandbox.Asked(config.Env) || s.store.login {
		for _, fault := range rules.Unread {
			s.warnOnce(from, "The sandbox is off, and "+fault+".")
		}
		return nil, err
	}
	tenant, ok := agent.(sandbox.Tenant)
	if !ok {
		return nil, unusable("no_sandbox", "%v: %s does its work outside the processes that harness starts. Choose another agent, or do without --sandbox and sandbox.agents",
			sandbox.ErrUnavailable, agent.Describe().Name)
	}
	policy := s.policyFor(tenant, *config, job, from)
	policy.Rules = sandbox.Rules(rules)
	if n := len(config.MCPServers); len(s.tools) > 0 && n > 0 && policy.AllowHosts != nil { // the last serves the client's own tools
		if address, err := url.Parse(config.MCPServers[n-1].URL); err == nil {
			policy.AllowHosts = append(slices.Clip(policy.AllowHosts), address.Host)
		}
	}
	if policy.Agent != sandbox.Builtin { // which alone asks the sandbox before it reads
		config.Buffers = nil
	}
	repo := git.Find(config.Dir).With(config.Env, 0)
	policy = repo.Guard(policy.Share(job.Files...))
	revealed := repo.Reveals(policy)
	for _, folder := range policy.Projects {
		other := git.Find(folder).With(config.Env, 0)
		policy, revealed = other.Guard(policy), append(revealed, other.Reveals(policy)...)
	}
	if len(revealed) > 0 {
		s.warnOnce(from, "The sandbox can't hide what git tracks, since `git show` reads it from the history: "+quote.List(revealed)+
			". Keep secrets in files that git ignores, and replace any that were committed.")
	}
	box, err := sandbox.Open(policy)
	if err != nil {
		return nil, unusable("no_sandbox", "%v", err)
	}
	c := &cell{box: box}
	// What the client gave this session by name is meant for its agent.
	config.Env = box.Env(config.Env, slices.Collect(maps.Keys(s.params.Env))...)
	if repo != nil && policy.Agent != sandbox.Builtin {
		if c.stage, err = git.NewStage(repo, box.Temp(), config.Env); err == nil {
			config.Env = proc.Setenv(config.Env, "PATH="+c.stage.Bin()+string(os.PathListSeparator)+proc.Getenv(config.Env, "PATH"))
		} // without it, git can still read, and says so itself when it can't write
	}
	return c, nil
}

func (s *Session) policyFor(tenant sandbox.Tenant, config agents.Config, job Job, from origin) sandbox.Policy {
	warn := func(message string) {
		s.stream.emit(from, protocol.Notice{Level: protocol.LevelWarning, Message: message})
	}
	refused := job.OnRefusedHost
	if refused == nil {
		refused = func(host string) { s.warnOnce(from, sandbox.RefusalOf(host)) }
	}
	return sandbox.Policy{
		Home: s.manager.options.Home, Dir: filepath.Clean(config.Dir), Projects: s.store.get().AddDirs, Env: s.Env(),
		Agent: tenant.SandboxName(), Notify: warn, Refused: refused,
	}
}

func (s *Session) warnOnce(from origin, message string) {
	if _, told := s.warned.LoadOrStore(message, true); !told {
		s.stream.emit(from, protocol.Notice{Level: protocol.LevelWarning, Message: message})
	}
}

// enterCell is called before a turn. From then on the session is confined for good, also when it is resumed or forked.
func (l *link) enterCell() error {
	s := l.session
	if l.cell == nil {
		return nil
	}
	if !s.store.get().Sandbox && !s.isDefault() {
		if err := s.store.update(func(st *settings) { st.Sandbox = true }); err != nil {
			return unwritable(err)
		}
	}
	l.syncStage()
	var err error
	for _, folder := range append([]string{s.Dir()}, s.store.get().AddDirs...) {
		err = errors.Join(err, sandbox.NoteEntry(s.manager.options.Home, folder))
	}
	return err
}

// leaveCell is called after a turn, since a warm agent's process may last for hours more.
func (l *link) leaveCell() {
	if l.cell != nil {
		l.cell.box.Sweep()
	}
	l.syncStage()
}

// syncStage carries over what the agent has staged with git, and gives it what others have.
func (l *link) syncStage() {
	if l.cell == nil {
		return
	}
	l.cell.mu.Lock()
	defer l.cell.mu.Unlock()
	if l.cell.stage == nil {
		return
	}
	if err := l.cell.stage.Sync(); err != nil {
		l.session.notice(protocol.LevelWarning, "The files are as %s left them, but git has not staged that: %v.", l.agent.Name, err)
	}
}

func (c *cell) close() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stage != nil {
		_, _ = c.stage.Sync(), c.stage.Close() // each turn's end has said what was wrong
		c.stage = nil
	}
	c.box.Close()
}

// isConfinedEnough is false for a warm agent that was started before the sandbox was asked for.
func (l *link) isConfinedEnough() bool {
	if l.cell != nil {
		return true
	}
	rules, _ := l.session.Sandbox() // settings that can't be read don't end a conversation that is open
	return !rules.On
}
