package rpc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/harnessd/harness/protocol"
)

func (s *server) announce(event protocol.Event) {
	s.notify("event", protocol.Envelope{Time: time.Now(), Event: event})
}

// notify sends a notification that belongs to no session.
func (s *server) notify(method string, params any) { s.feed.Send(notification(method, params)) }

func notification(method string, params any) []byte {
	return bytes.Join([][]byte{[]byte(notificationStart(method)), encode(params), []byte("}\n")}, nil)
}

func notificationStart(method string) string {
	return `{"jsonrpc":"2.0","method":"` + method + `","params":`
}

func (s *server) write(out io.Writer) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	eventStart := notificationStart("event")
	for {
		if !s.feed.Ready() {
			if err := buffered.Flush(); err != nil {
				return err
			}
		}
		chunk, err := s.feed.Next(context.Background())
		if errors.Is(err, io.EOF) {
			return buffered.Flush()
		}
		if err != nil {
			s.announce(protocol.ErrorReported{Message: err.Error()})
			continue
		}
		if !chunk.Events {
			_, err = buffered.Write(chunk.Lines)
		} else {
			for line := range bytes.Lines(chunk.Lines) {
				_, _ = buffered.WriteString(eventStart) // a bufio.Writer keeps its first error
				_, _ = buffered.Write(line[:len(line)-1])
				_, err = buffered.WriteString("}\n")
			}
		}
		if err != nil {
			return err
		}
	}
}
