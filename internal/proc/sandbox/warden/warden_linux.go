package warden

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/harnessd/harness/internal/proc/keeper"
)

// Marker is in a warden's environment.
const Marker = "HARNESS_WARDEN=1"

// A warden's descriptors, after the keeper's socket. What it prints are notices for the user, one a line, in JSON.
const (
	SelfFD     = 4 + iota // its own program
	WatchFD               // a [Watch], in JSON
	SocketsFD             // takes an order and a port, and answers with an errno and a socket
	LifelineFD            // is only kept open, so that the stand-ins stay
	NextFD
)

// The orders: two for a socket on the sandbox's loopback, and one for a sweep while the program goes on.
const (
	Listen  = 'l'
	Connect = 'c'
	Sweep   = 's'
)

func init() {
	if !slices.Contains(syscall.Environ(), Marker) || syscall.Getpid() != 1 {
		return
	}
	var watch Watch
	err := json.NewDecoder(os.NewFile(WatchFD, "watch")).Decode(&watch)
	if err == nil {
		err = harden()
	}
	if err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	go serveOrders(&watch)
	go patrol(&watch)
	keeper.Keep()
	_ = syscall.Kill(-1, syscall.SIGKILL) // as the first process, it reaches the sandbox and nothing else
	sweep(&watch)
	syscall.Exit(0)
}

var sweeping sync.Mutex

// sweep prints the notices of [Watch.Sweep], and of the folders that have lost their mounts.
func sweep(watch *Watch) {
	sweeping.Lock()
	defer sweeping.Unlock()
	var notices []string
	watchLostStandIns(watch)
	watch.Mounted = slices.DeleteFunc(watch.Mounted, func(folder string) bool {
		isLost := isInUse(folder) && !isReadOnly(folder)
		if isLost {
			notices = append(notices, folder+" was removed from outside while a sandboxed program ran, and the sandbox did not guard the new folder from that program: check it.")
		}
		return isLost
	})
	tell(append(notices, watch.Sweep()...))
}

// watchLostStandIns leaves to the patrol the names whose stand-ins were removed from outside, or could not be made.
func watchLostStandIns(watch *Watch) {
	watch.StandIns = slices.DeleteFunc(watch.StandIns, func(path string) bool {
		isLost := !isReadOnly(path)
		if isLost {
			watch.Absent = append(watch.Absent, path)
		}
		return isLost
	})
}

// patrol moves a file with a forbidden name aside soon after it is made, so that a program outside has little time to obey it.
// It looks, and does not wait for inotify, of which a user may have only 128 and whose closing would slow each process's end.
func patrol(watch *Watch) {
	var told []string
	for range time.Tick(100 * time.Millisecond) {
		sweeping.Lock()
		watchLostStandIns(watch)
		if slices.ContainsFunc(watch.Absent, isInUse) {
			if notices := watch.Sweep(); !slices.Equal(notices, told) { // what can't be moved is found at every look
				told = notices
				tell(notices)
			}
		}
		sweeping.Unlock()
	}
}

func tell(notices []string) {
	for _, notice := range notices {
		_ = json.NewEncoder(os.Stdout).Encode(notice) // there may be nobody left to tell
	}
}

func isReadOnly(path string) bool {
	var mount unix.Statfs_t
	info, err := os.Lstat(path)
	return err == nil && info.Mode().Type() != os.ModeSymlink && unix.Statfs(path, &mount) == nil && mount.Flags&unix.ST_RDONLY != 0
}

// harden keeps the program from the warden's memory and descriptors, and from abstract sockets that were made outside.
func harden() error {
	inherited, err := os.ReadDir("/proc/self/fd") // the owner's own parent may have left some open
	if err != nil {
		return err
	}
	for _, entry := range inherited {
		var fd int
		if _, err := fmt.Sscan(entry.Name(), &fd); err == nil {
			syscall.CloseOnExec(fd)
		}
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil || !ScopesSockets() {
		return err
	}
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0) // this thread starts the program
	}
	if errno != 0 {
		return fmt.Errorf("closing off abstract sockets: %w", errno)
	}
	return nil
}

// ScopesSockets reports whether the kernel can close off abstract sockets while the network stays open.
func ScopesSockets() bool {
	const since = 6
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= since
}

func serveOrders(watch *Watch) {
	for order := make([]byte, 3); ; {
		n, err := syscall.Read(SocketsFD, order)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if n != len(order) {
			return
		}
		if order[0] == Sweep {
			sweep(watch)
			_ = syscall.Sendmsg(SocketsFD, []byte{0}, nil, nil, syscall.MSG_NOSIGNAL) // a dead owner is noticed above
			continue
		}
		socket, err := open(order[0], int(binary.BigEndian.Uint16(order[1:])))
		errno, _ := errors.AsType[syscall.Errno](err)
		var rights []byte
		if err == nil {
			rights = syscall.UnixRights(socket)
		}
		_ = syscall.Sendmsg(SocketsFD, []byte{byte(errno)}, rights, nil, syscall.MSG_NOSIGNAL) // a dead owner is noticed above
		_ = syscall.Close(socket)
	}
}

func open(order byte, port int) (int, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	address := &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}
	if order == Connect {
		return socket, syscall.Connect(socket, address)
	}
	if err := syscall.Bind(socket, address); err != nil {
		return socket, err
	}
	return socket, syscall.Listen(socket, syscall.SOMAXCONN)
}
