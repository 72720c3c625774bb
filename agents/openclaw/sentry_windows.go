package openclaw

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a process from what happens to this one's console.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
}
