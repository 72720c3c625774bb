// Package socket is how the hosts of one harness home find and reach each other.
//
// A host is a process that has work. It listens in a folder that only its user can enter, and each side checks who the other is.
// A connection starts with a line each way, a [Hello] and a [Greeting]. After that it carries the protocol.
package socket

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"time"

	"github.com/harnessd/harness/internal/text/fspath"
)

const (
	// handshakeVersion is of the two first lines. Fields may be added to them, since an old host serves new clients.
	handshakeVersion = 1
	handshakeTime    = 10 * time.Second
	longestHello     = 16 << 20
	suffix           = ".sock"
)

// ErrAbsent is wrapped by the error for a socket behind which there is no host, or one that is just ending.
var ErrAbsent = errors.New("no host is there")

// A Purpose says why a client has come.
type Purpose string

// The purposes.
const (
	ToWork    Purpose = "work"
	ToControl Purpose = "control" // it only asks about the host's own runs, or steers them
	ToStop    Purpose = "stop"    // the host is to end, with all its work
)

// A Hello is a client's first line. Its folder and its variables are bytes, since they need not be UTF-8.
type Hello struct {
	Version    int      `json:"version"`
	Release    string   `json:"release"`
	Purpose    Purpose  `json:"purpose"`
	Dir        []byte   `json:"dir,omitempty"`
	Env        [][]byte `json:"env,omitempty"`
	RateLimit  int      `json:"rateLimit,omitempty"`
	Unattended bool     `json:"unattended,omitempty"` // nobody will answer what its sessions ask
}

// A Greeting is a host's first line.
type Greeting struct {
	Version   int       `json:"version"`
	Release   string    `json:"release"`
	PID       int       `json:"pid"`
	Dir       string    `json:"cwd"`
	Lasting   bool      `json:"lasting"`
	StartedAt time.Time `json:"startedAt"`
	Clients   int       `json:"clients"`
	Busy      int       `json:"busySessions"`
	Refusal   string    `json:"refusal,omitempty"`
}

func folder(home string) string { return filepath.Join(home, "hosts") }

// Lasting returns the path of the socket of a folder's lasting host.
func Lasting(home, dir string) string {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	return filepath.Join(folder(home), fmt.Sprintf("%.8x%s", sha256.Sum256([]byte(dir)), suffix))
}

// All returns the paths of the sockets in a home.
func All(home string) []string { return fspath.List(folder(home), suffix) }

// A Conn is a connection between a client and a host.
type Conn struct {
	socket *net.UnixConn
	reader *bufio.Reader
}

func newConn(socket *net.UnixConn) *Conn { return &Conn{socket, bufio.NewReader(socket)} }

func (c *Conn) Read(data []byte) (int, error)  { return c.reader.Read(data) }
func (c *Conn) Write(data []byte) (int, error) { return c.socket.Write(data) }

// CloseWrite ends the other side's input.
func (c *Conn) CloseWrite() error { return c.socket.CloseWrite() }

// Close ends the connection, and any read or write that waits on it.
func (c *Conn) Close() error { return c.socket.Close() }

// receive reads a first line.
func (c *Conn) receive(into any) error {
	var line []byte
	for len(line) < longestHello {
		part, err := c.reader.ReadSlice('\n')
		line = append(line, part...)
		if err == nil {
			return json.Unmarshal(line, into)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return io.ErrShortBuffer
}

// Hello waits for the client's first line. One that may not connect is told so, and is an error.
func (c *Conn) Hello() (hello Hello, err error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(handshakeTime)) // it fails only once the connection is closed
	if err := checkPeer(c.socket); err != nil {
		return hello, errors.Join(err, c.Greet(Greeting{Refusal: "it refuses this client: " + err.Error()}))
	}
	err = c.receive(&hello)
	return hello, errors.Join(err, c.socket.SetReadDeadline(time.Time{}))
}

// Greet answers the client's first line.
func (c *Conn) Greet(greeting Greeting) error {
	greeting.Version = handshakeVersion
	return json.NewEncoder(c).Encode(greeting)
}

// Dial connects to a host. A socket that a dead one left is removed.
func Dial(ctx context.Context, path string, hello Hello) (*Conn, Greeting, error) {
	socket, err := connect(path)
	if errors.Is(err, ErrAbsent) {
		clearIfStale(ctx, path)
	}
	if err != nil {
		return nil, Greeting{}, err
	}
	c := newConn(socket)
	greeting, err := c.introduce(ctx, hello)
	if err != nil {
		_ = c.Close() // err says what matters
		return nil, greeting, fmt.Errorf("the host at %s: %w", path, err)
	}
	return c, greeting, nil
}

func (c *Conn) introduce(ctx context.Context, hello Hello) (greeting Greeting, err error) {
	if err := checkPeer(c.socket); err != nil { // before it is sent any key
		return greeting, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	hello.Version = handshakeVersion
	_ = json.NewEncoder(c).Encode(hello) // if the host has hung up, it may have said why first
	err = c.receive(&greeting)
	switch {
	case !keep():
		return greeting, errors.New("it does not answer; if it is suspended, as by Ctrl-Z, let it go on")
	case err != nil:
		return greeting, ErrAbsent
	case greeting.Refusal != "":
		return greeting, errors.New(greeting.Refusal)
	}
	return greeting, nil
}
