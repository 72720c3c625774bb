package shell

import (
	"errors"
	"path/filepath"
	"runtime"

	"github.com/harnessd/harness/internal/proc"
)

func findShell(env []string) (string, error) {
	names := []string{"bash", "sh"}
	if runtime.GOOS == "windows" {
		// Git puts only its cmd folder on the PATH, where the bash of System32 would run commands in WSL.
		if git, err := proc.LookPath("git", env); err == nil {
			names = append([]string{filepath.Join(git, "..", "..", "bin", "bash")}, names...)
		}
	}
	for _, name := range names {
		if program, err := proc.LookPath(name, env); err == nil {
			return program, nil
		}
	}
	return "", errors.New("there is no bash or sh on the PATH (on Windows, Git provides one)")
}
