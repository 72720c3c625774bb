package service

// IsSandboxed reports whether an open session's agent is confined. Where that can't be told, it counts as confined.
func (s *Service) IsSandboxed(sessionID string) bool {
	session, err := s.sessions.Get(sessionID)
	if err != nil {
		return true
	}
	rules, err := session.Sandbox()
	return rules.On || err != nil
}
