package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/harnessd/harness/internal/proc"
)

// RunLogin gives this process's terminal to an agent's login command, so that no credential passes through us.
func (s *Service) RunLogin(ctx context.Context, argv []string) error {
	at := s.Scope()
	program, err := proc.LookPath(argv[0], at.Env)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = proc.Shell("", at.Dir, at.Env).Env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", strings.Join(argv, " "), err), ctx.Err())
	}
	return nil
}
