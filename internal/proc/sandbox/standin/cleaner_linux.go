package standin

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A cleaner is a process that removes the stand-ins of an owner who was killed. A warden can't, since they are mount points where it is.
//
// It shares the owner's locks, and waits as a shell, which is cheap to start, for the end of a pipe that the owner and its wardens
// keep open. Only then does it become the owner's binary, entered from this package's init. An owner that lives ends it first.
type cleaner struct {
	process    *os.Process
	isBehind   bool // It lacks a stand-in that is held.
	ours, ends *os.File
}

// countVariable is all of a cleaner's environment, and says how many stand-ins it has.
const countVariable = "HARNESS_CLEANER"

// A cleaner's descriptors are its program, and then the stand-ins.
const (
	selfFD = 3 + iota
	firstFD
)

func init() {
	text, _ := syscall.Getenv(countVariable) //nolint:forbidigo // This is a process's entry point.
	count, err := strconv.Atoi(text)
	if err != nil {
		return
	}
	for fd := firstFD; fd < firstFD+count; fd++ {
		if path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); err == nil {
			release(os.NewFile(uintptr(fd), path))
		}
	}
	syscall.Exit(0)
}

func (c *cleaner) lifeline() (_ *os.File, err error) {
	if c.ours == nil {
		c.ends, c.ours, err = os.Pipe()
	}
	return c.ours, err
}

// catchUp replaces the process by one that has these stand-ins, if it is behind.
func (c *cleaner) catchUp(standIns []*os.File) error {
	if !c.isBehind {
		return nil
	}
	if _, err := c.lifeline(); err != nil {
		return err
	}
	self, err := os.OpenFile("/proc/self/exe", unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer self.Close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	process, err := os.StartProcess("/bin/sh", []string{"sh", "-c", fmt.Sprint("read -r line; exec /proc/self/fd/", selfFD), "harness-cleaner"}, &os.ProcAttr{
		Dir: "/", Env: []string{fmt.Sprint(countVariable, "=", len(standIns))}, Sys: &syscall.SysProcAttr{Setsid: true},
		Files: append([]*os.File{c.ends, null, null, self}, standIns...),
	})
	if err != nil {
		return err
	}
	c.end()
	c.process, c.isBehind = process, false
	return nil
}

func (c *cleaner) end() {
	if c.process != nil {
		_ = c.process.Kill() // It fails only if the process has gone.
		_, _ = c.process.Wait()
	}
}

func (c *cleaner) dismiss() {
	c.end()
	_, _ = c.ours.Close(), c.ends.Close()
	*c = cleaner{}
}
