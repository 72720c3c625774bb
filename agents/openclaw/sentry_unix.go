//go:build unix

package openclaw

import "syscall"

// detached keeps a process from the signals that are sent to this one's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
