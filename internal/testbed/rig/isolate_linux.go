package rig

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// rerunIsolated runs this test binary again in a new network namespace. It reports
// false in that second run, and where the machine allows no namespace.
func rerunIsolated() (code int, ran bool) {
	if os.Getenv(isolatedMarker) != "" {
		if err := RaiseLoopback(); err != nil {
			fmt.Fprintln(os.Stderr, "bring loopback up:", err)
			return 1, true
		}
		return 0, false
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	defer runtime.UnlockOSThread()
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...) //nolint:noctx // it has the tests' own timeout
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), isolatedMarker+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if !canIsolate(cmd.SysProcAttr) || cmd.Start() != nil {
		fmt.Fprintln(os.Stderr, "this machine allows no network namespace: the tests run without one")
		return 0, false
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), true
}

// canIsolate tries a namespace out: some machines grant one, but not the right to set it up.
func canIsolate(attributes *syscall.SysProcAttr) bool {
	trial := exec.Command("/proc/self/exe", "-test.run=^$") //nolint:noctx // it ends at once
	trial.Env, trial.SysProcAttr = append(os.Environ(), isolatedMarker+"=1"), attributes
	return trial.Run() == nil
}

// RaiseLoopback brings up the loopback of the calling thread's network namespace.
func RaiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
