package sessions

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/protocol"
)

// Open starts a session, or resumes or forks a stored one.
func (m *Manager) Open(ctx context.Context, params protocol.OpenParams) (*Session, error) {
	st, err := m.storeFor(params)
	if err != nil {
		return nil, err
	}
	dir, env := m.absolute(cmp.Or(params.Cwd, st.settings.Cwd)), proc.MergeEnv(m.options.Env, params.Env)
	agent, err := m.options.FindAgent(cmp.Or(params.Agent, st.settings.Agent), dir, env, false)
	if err != nil {
		return nil, errors.Join(err, st.close())
	}
	return m.start(ctx, st, agent, params)
}

// OpenPrivate starts a session whose journal is deleted when it closes, for a login: its screen may show a code.
func (m *Manager) OpenPrivate(ctx context.Context, agent agents.Agent, params protocol.OpenParams) (*Session, error) {
	params.Ephemeral = true
	st := m.newStore(settings{})
	st.login = true
	return m.start(ctx, st, agent, params)
}

func (m *Manager) storeFor(params protocol.OpenParams) (*store, error) {
	if params.Resume == "" {
		if params.Fork {
			return nil, invalid("fork: name the session to fork in resume")
		}
		return m.newStore(settings{}), nil
	}
	st, err := m.load(params.Resume)
	if err != nil {
		return nil, err
	}
	if params.Fork {
		return m.forkOf(st), nil
	}
	if params.Ephemeral {
		return nil, invalid("ephemeral: it would delete session %s at its close; fork it instead", st.id)
	}
	if _, err := m.Get(st.id); err == nil {
		return nil, protocol.Errorf(protocol.ErrBusy, "session %s is already open: use it as it is, or fork it", st.id)
	}
	if err := st.takeLock(); errors.Is(err, fs.ErrPermission) {
		return nil, unwritable(err)
	} else if err != nil {
		return nil, err
	}
	// Its last owner may have saved once more before letting go.
	latest, err := m.load(st.id)
	if err != nil {
		return nil, errors.Join(err, st.close())
	}
	st.settings = latest.settings
	return st, nil
}

func (m *Manager) start(ctx context.Context, st *store, agent agents.Agent, params protocol.OpenParams) (*Session, error) {
	m.pruneOnce()
	next, err := m.settingsFor(st.settings, agent.Describe(), params)
	tools, toolsErr := checkTools(params)
	if err = cmp.Or(err, toolsErr); err != nil {
		return nil, errors.Join(err, st.close())
	}
	previous := st.settings
	st.settings = next
	s := m.newSession(st, params)
	s.agent = agent
	s.offerTools(tools)
	if err = m.add(s); err == nil {
		err = s.begin(ctx, params)
	}
	isNew := params.Resume == "" || params.Fork
	if err == nil && !isNew && next.PermissionMode != previous.PermissionMode {
		s.announceSettings()
	}
	if err == nil {
		return s, nil
	}
	// err says what matters.
	if !isNew {
		_ = st.update(func(st *settings) { *st = previous })
	}
	_ = s.close()
	if isNew {
		_ = os.RemoveAll(st.dir)
	}
	return nil, err
}

// begin brings a session's folder up to date, and opens its conversation so that a refusal comes now.
func (s *Session) begin(ctx context.Context, params protocol.OpenParams) error {
	if err := s.store.update(func(*settings) {}); err != nil {
		return unwritable(err)
	}
	if params.Fork {
		if err := s.inherit(params.Resume); err != nil {
			return err
		}
	}
	if err := s.recoverFromCrash(); err != nil {
		return err
	}
	if err := s.catchUpOnTurns(params.Fork); err != nil {
		return err
	}
	_, err := s.conversation(ctx)
	return err
}

// settingsFor lays params over the stored settings, and checks that the agent can honour the result.
func (m *Manager) settingsFor(stored settings, agent agents.Description, params protocol.OpenParams) (settings, error) {
	next := stored.forAgent(agent)
	next.Cwd = m.absolute(cmp.Or(params.Cwd, next.Cwd))
	next.Transport = cmp.Or(params.Transport, next.Transport)
	next.Model = cmp.Or(params.Model, next.Model)
	next.Effort = cmp.Or(params.Effort, next.Effort)
	next.PermissionMode = cmp.Or(params.PermissionMode, next.PermissionMode, defaultMode(agent))
	next.SystemPrompt = cmp.Or(params.SystemPrompt, next.SystemPrompt)
	next.MaxTurns = cmp.Or(params.MaxTurns, next.MaxTurns)
	next.Ephemeral = next.Ephemeral || params.Ephemeral
	if params.SystemPrompt != "" || params.ReplaceSystemPrompt {
		next.ReplaceSystemPrompt = params.ReplaceSystemPrompt
	}
	if params.AddDirs != nil {
		next.AddDirs = params.AddDirs
	}
	next.Sandbox = next.Sandbox || params.Sandbox || sandbox.Asked(m.options.Env)
	if params.Args != nil {
		next.Args = params.Args
	}
	if params.Events != nil {
		next.Events = params.Events
	} else if next.Events == nil {
		next.Events = []protocol.Tier{protocol.TierNeutral}
	}
	if info, err := os.Stat(next.Cwd); err != nil || !info.IsDir() {
		return next, invalid("cwd: there is no folder %s", next.Cwd)
	}
	var err error
	if next.AddDirs, err = resolveAddDirs(next.Cwd, next.AddDirs); err != nil {
		return next, err
	}
	if len(params.Tools) > 0 && !params.ToolsOptional && !agent.Capabilities.MCP {
		return next, invalid("tools: %s can't be given any, as it takes no MCP servers; leave it out, or set toolsOptional", agent.Name)
	}
	if params.Cols != 0 || params.Rows != 0 {
		if err := checkSize(params.Cols, params.Rows); err != nil {
			return next, err
		}
	}
	return next, cmp.Or(checkTiers(next.Events), checkEnv(params.Env), checkOptions(agent, next.config(nil, params)))
}

// forAgent returns the settings as they carry over to agent, which may not be the one that they were for.
func (st settings) forAgent(agent agents.Description) settings {
	if st.Agent == agent.Name {
		return st
	}
	if !slices.Contains(agent.Transports, st.Transport) {
		st.Transport = agent.Transports[0]
	}
	if st.PermissionMode == protocol.ModeDefault {
		st.PermissionMode = defaultMode(agent)
	}
	st.Handoff = st.Agent != ""
	st.Agent, st.Model, st.UsualModel, st.Effort, st.Args, st.State, st.Fork = agent.Name, "", "", "", nil, "", nil
	return st
}

func (st settings) config(env []string, params protocol.OpenParams) agents.Config {
	return agents.Config{
		Dir: st.Cwd, Env: env, Args: st.Args, Transport: st.Transport, Model: cmp.Or(st.Model, st.UsualModel), Effort: st.Effort,
		PermissionMode: st.PermissionMode, SystemPrompt: st.SystemPrompt, MaxTurns: st.MaxTurns,
		MCPServers: params.MCPServers, Cols: params.Cols, Rows: params.Rows, State: st.State, Fork: st.Fork != nil,
		AddDirs: st.AddDirs, ReplaceSystemPrompt: st.ReplaceSystemPrompt, Mark: protocol.OrZero(st.Fork).Mark,
	}
}
