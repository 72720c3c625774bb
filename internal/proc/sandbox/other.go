//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"os"

	"github.com/harnessd/harness/internal/proc"
)

// Available says that this system can't make a sandbox.
func Available([]string) (string, error) {
	return "", errors.New("it needs Linux: run harness in WSL 2 or a virtual machine, or do without --sandbox and sandbox.agents")
}

// StartKeeper is never called, since no box can be opened here. Nor is the rest.
func (*Box) StartKeeper(string, proc.Command, *os.File) (*os.Process, func() error, error) {
	return nil, nil, errors.ErrUnsupported
}

// CanLimitWrites is false: only Linux has Landlock.
func CanLimitWrites() bool { return false }

// LimitWrites fails.
func LimitWrites([]string, func() error) error { return errors.ErrUnsupported }

// Pin is for a box, too.
func Pin(string) (string, func(), error) { return "", nil, errors.ErrUnsupported }

// PinFolder is for a box, too.
func PinFolder(string) (string, func(), error) { return "", nil, errors.ErrUnsupported }

type loopback struct{}

func (*loopback) connect(int) (net.Conn, error) { return nil, errors.ErrUnsupported }

func makeFolder() (string, *os.File, error) { return "", nil, errors.ErrUnsupported }
