package warden

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/harnessd/harness/internal/proc/keeper"
)

// CanLimitWrites reports whether the kernel has Landlock, from the version that lets files move between folders.
func CanLimitWrites() bool { return landlockVersion() >= 2 }

func landlockVersion() int {
	n, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// ScopesSockets reports whether the kernel can close off abstract sockets while the network stays open.
func ScopesSockets() bool { return landlockVersion() >= 6 }

// becomeKeeper is all that a warden does where only writing is limited. A read-only mount does not keep
// a program from writing to a device or a named pipe, so Landlock does, if the kernel has it.
func becomeKeeper() error {
	var writable []string
	if err := json.NewDecoder(os.NewFile(BriefFD, "brief")).Decode(&writable); err != nil {
		return err
	}
	if CanLimitWrites() {
		if err := LimitThread(writable); err != nil {
			return err
		}
	}
	for fd := SelfFD; fd < NextFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	return syscall.Exec("/proc/self/exe", []string{keeper.Name}, []string{keeper.Marker, "GOMAXPROCS=1"})
}

// LimitThread lets the calling thread, and the processes that it starts, write only at the given paths.
func LimitThread(writable []string) error {
	if err := restrictThread(writable); err != nil {
		return fmt.Errorf("setting up the sandbox: %w", err)
	}
	return nil
}

func restrictThread(writable []string) error {
	onFiles := uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	if landlockVersion() >= 3 {
		onFiles |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	onFolders := onFiles | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	attr := unix.LandlockRulesetAttr{Handled_access_fs: onFolders | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))

	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"}
	for _, path := range slices.Concat(writable, devices) {
		if err := allow(ruleset, path, onFolders, onFiles); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, onFolders, onFiles uint64) error {
	access := onFolders
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|unix.O_DIRECTORY, 0)
	if err != nil {
		access = onFiles
		if fd, err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
			return nil // what is not there stays out of bounds
		}
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
