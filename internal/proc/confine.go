package proc

import (
	"crypto/rand"
	"errors"
	"os"
	"sync"
)

// A Sandbox starts keepers whose trees are confined.
type Sandbox interface {
	// StartKeeper starts one for the program at path, with control as its socket. The process that it returns
	// is the keeper's parent. Once that has ended, the caller calls ended, which returns what kept it from starting.
	StartKeeper(path string, cmd Command, control *os.File) (parent *os.Process, ended func() error, err error)
}

// sandboxVariable carries a sandbox through adapters and transports, which all hand on an environment.
// Its name is random so that no runner's or server's own variables can replace it.
var sandboxVariable = sync.OnceValue(func() string { return "HARNESS_BOX_" + rand.Text() })

var sandboxes sync.Map // by the value of sandboxVariable

// Confine returns env such that a program which is started with it, or with any environment made from it, runs
// in sandbox. After release, none can be started.
func Confine(env []string, sandbox Sandbox) (confined []string, release func()) {
	id := rand.Text()
	sandboxes.Store(id, sandbox)
	return Setenv(env, sandboxVariable()+"="+id), func() { sandboxes.Delete(id) }
}

// SandboxOf returns the sandbox that [Confine] has put in env, or nil. It is an error if that has been released.
func SandboxOf(env []string) (Sandbox, error) {
	id, confined := lookupEnv(env, sandboxVariable())
	if !confined {
		return nil, nil
	}
	stored, _ := sandboxes.Load(id)
	sandbox, open := stored.(Sandbox)
	if !open {
		return nil, errors.New("its sandbox has been closed")
	}
	return sandbox, nil
}
