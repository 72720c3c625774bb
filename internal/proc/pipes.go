package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// Pipes are the caller's ends of a program's streams. Out and Err end when the
// tree is gone, at the latest, and must both be read until then.
type Pipes struct {
	In       *os.File
	Out, Err io.ReadCloser
}

// Close closes all three.
func (p Pipes) Close() {
	_, _, _ = p.In.Close(), p.Out.Close(), p.Err.Close()
}

// StartPiped starts a program on three pipes. With merged, its errors go to Out, and Err is empty.
func StartPiped(cmd Command, merged bool) (*Process, Pipes, error) {
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	stdio := Stdio{In: inR, Out: outW, Err: errW}
	if merged {
		stdio.Err = outW
	}
	var p *Process
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		p, err = Start(cmd, stdio)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, Pipes{}, err
	}
	return p, Pipes{In: inW, Out: p.Drain(outR), Err: p.Drain(errR)}, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Drain returns a reader of file, which the program writes to. It gives all
// that the tree wrote and then ends, even if an outsider holds the other end open.
func (p *Process) Drain(file *os.File) io.ReadCloser {
	context.AfterFunc(p.alive, func() { _ = file.SetReadDeadline(time.Unix(1, 0)) })
	const largestPipe = 1 << 20
	return &drain{file: file, left: largestPipe}
}

type drain struct {
	file *os.File
	left int // bounds what is read once the tree is gone
}

func (d *drain) Read(b []byte) (int, error) {
	n, err := d.file.Read(b)
	if errors.Is(err, os.ErrDeadlineExceeded) && d.left > 0 {
		n = readNow(d.file, b)
		d.left -= n
	}
	if n == 0 && err != nil {
		return 0, io.EOF // a terminal ends with EIO
	}
	return n, nil
}

func (d *drain) Close() error { return d.file.Close() }
