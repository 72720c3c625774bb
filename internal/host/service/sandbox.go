package service

import "github.com/harnessd/harness/sessions"

func (s *Service) sandboxRules(dir string, env []string) (sessions.SandboxRules, error) {
	user, err := s.resolve(dir, env).User()
	if err != nil {
		return sessions.SandboxRules{}, badSettings(err)
	}
	return sessions.SandboxRules(user.SandboxRules()), nil
}

// IsSandboxed reports whether an open session's agent is confined. Where that can't be told, it counts as confined.
func (s *Service) IsSandboxed(sessionID string) bool {
	session, err := s.sessions.Get(sessionID)
	if err != nil {
		return true
	}
	rules, err := session.Sandbox()
	return rules.On || err != nil
}
