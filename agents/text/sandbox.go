package text

import "path/filepath"

// SandboxName gives a runner the needs of the agent that its program is, if it is one.
func (a agent) SandboxName() string {
	if len(a.Argv) == 0 {
		return a.Name
	}
	return filepath.Base(a.Argv[0])
}
