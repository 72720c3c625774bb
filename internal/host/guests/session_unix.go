//go:build unix

package guests

import "syscall"

// OwnSession keeps a terminal's hang-up and Ctrl-C from a process.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
