//go:build unix

// Package keeper is the process that owns a program's tree: it starts the
// program, and ends every descendant when the program exits, when it is told
// to, or when its owner dies.
//
// A keeper is the owner's own binary, entered from this package's init. Go runs
// an init as soon as its imports are ready, so on Linux the package imports
// nothing that needs os, and runs before any library that does.
package keeper

import "syscall"

// Name is the whole command line of a keeper, and Marker is in its environment.
const (
	Name   = "harness-keeper"
	Marker = "HARNESS_KEEPER=1"
)

// controlFD is a keeper's socket to its owner. The program's three files come through it, so a keeper can start before they exist.
const controlFD = 3

// A Message passes between owner and keeper. The keeper's end of the socket
// closes when the tree is gone, and the owner's closing means [Stop].
type Message struct {
	Kind  byte
	Value int
}

// The kinds of message.
const (
	Start   = 's' // to the keeper; with the program's files, and Value bytes of [Spec] follow
	Stop    = 'k' // to the keeper
	Started = 'p' // from the keeper, with the pid
	Failed  = 'e' // from the keeper, with the errno
	Exited  = 'x' // from the keeper, with the exit code
)

// MessageSize is the length of every encoded [Message].
const MessageSize = 5

// Encode returns m as it is sent.
func (m Message) Encode() []byte {
	v := m.Value
	return []byte{m.Kind, byte(v), byte(v >> 8), byte(v >> 16), byte(v >> 24)}
}

// Decode is the inverse of [Message.Encode].
func Decode(b [MessageSize]byte) Message {
	return Message{b[0], int(b[1]) | int(b[2])<<8 | int(b[3])<<16 | int(b[4])<<24}
}

// A Spec says what to start. None of its strings holds a NUL, and no entry of Env is empty.
type Spec struct {
	Path, Dir string
	Terminal  bool // standard input becomes the controlling terminal
	Env, Argv []string
}

// Encode returns the [Start] message for s.
func (s Spec) Encode() []byte {
	terminal := ""
	if s.Terminal {
		terminal = "terminal"
	}
	var body []byte
	for _, fields := range [][]string{{s.Path, s.Dir, terminal}, s.Env, {""}, s.Argv} {
		for _, field := range fields {
			body = append(append(body, field...), 0)
		}
	}
	return append(Message{Start, len(body)}.Encode(), body...)
}

func decodeSpec(body []byte) Spec {
	next := func() string {
		for i, b := range body {
			if b == 0 {
				field := string(body[:i])
				body = body[i+1:]
				return field
			}
		}
		body = nil
		return ""
	}
	spec := Spec{Path: next(), Dir: next(), Terminal: next() != ""}
	for entry := next(); entry != ""; entry = next() {
		spec.Env = append(spec.Env, entry)
	}
	for len(body) > 0 {
		spec.Argv = append(spec.Argv, next())
	}
	return spec
}

// receive returns the owner's next message, and the descriptors that came with it.
func receive() (m Message, files []int, ok bool) {
	var b [MessageSize]byte
	attached := make([]byte, syscall.CmsgSpace(3*4))
	n, size, _, _, err := syscall.Recvmsg(controlFD, b[:], attached, 0)
	if err == syscall.EINTR {
		return receive()
	}
	if parts, _ := syscall.ParseSocketControlMessage(attached[:size]); len(parts) > 0 {
		files, _ = syscall.ParseUnixRights(&parts[0])
	}
	ok = n > 0 && readFull(b[n:])
	return Decode(b), files, ok
}

func readFull(b []byte) bool {
	for len(b) > 0 {
		n, err := syscall.Read(controlFD, b)
		if err == syscall.EINTR {
			continue
		}
		if n <= 0 {
			return false
		}
		b = b[n:]
	}
	return true
}

func send(kind byte, value int) {
	_, _ = syscall.Write(controlFD, Message{kind, value}.Encode()) // a dead owner is noticed by receive
}
