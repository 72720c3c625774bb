package cli

import (
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/proc/sandbox"
)

// SandboxName implements [sandbox.Tenant]. A runner that wraps an agent has that agent's needs.
func (a *Agent) SandboxName() string {
	if a.family != "" || len(a.spec.Programs) == 0 {
		return a.family
	}
	return filepath.Base(a.spec.Programs[0])
}

// temp returns a temporary folder that the program sees too.
func (p Program) temp() string {
	if box := sandbox.Of(p.Env); box != nil {
		return box.Temp()
	}
	return os.TempDir()
}
