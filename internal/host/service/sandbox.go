package service

import "github.com/harnessd/harness/sessions"

func (s *Service) sandboxRules(dir string, env []string) (sessions.SandboxRules, error) {
	user, err := s.resolve(dir, env).User()
	if err != nil {
		return sessions.SandboxRules{}, badSettings(err)
	}
	return sessions.SandboxRules(user.SandboxRules()), nil
}
