package web

import (
	"errors"
	"os/exec"
	"runtime"

	"github.com/harnessd/harness/internal/host/guests"
	"github.com/harnessd/harness/internal/proc"
)

// OpenBrowser shows the page in the user's browser. That is the user's own program, so no keeper ends it with us.
func (s *Server) OpenBrowser() error {
	at := s.visit.Scope
	opener := at.Getenv("BROWSER")
	switch {
	case opener != "":
	case runtime.GOOS == "darwin":
		opener = "open"
	case at.Getenv("DISPLAY") == "" && at.Getenv("WAYLAND_DISPLAY") == "":
		return errors.New("there is no display")
	default:
		opener = "xdg-open"
	}
	program, err := proc.LookPath(opener, at.Env)
	if err != nil {
		return err
	}
	cmd := exec.Command(program, s.addressWith(s.guard.ticket))
	cmd.Env, cmd.SysProcAttr = at.Env, guests.OwnSession() // our Ctrl-C must not close its other windows
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // the address is printed, whatever becomes of it
	return nil
}
