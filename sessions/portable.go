package sessions

import "github.com/harnessd/harness/protocol"

// Portable returns what opens a session like this one on another machine. It refuses if the session has
// something that can't go there, and without which its agent might do more, or other things, than it does here.
func (s *Session) Portable() (protocol.OpenParams, error) {
	st := s.store.get()
	if len(st.Args)+len(st.AddDirs)+len(s.params.Env)+len(s.params.MCPServers)+len(s.tools) > 0 {
		return protocol.OpenParams{}, invalid("fleet: a session's args, env, addDirs, mcpServers and tools don't reach other machines; open one without them")
	}
	return protocol.OpenParams{
		Agent: st.Agent, Model: st.Model, Effort: st.Effort, PermissionMode: st.PermissionMode,
		SystemPrompt: st.SystemPrompt, ReplaceSystemPrompt: st.ReplaceSystemPrompt, MaxTurns: st.MaxTurns,
	}, nil
}
