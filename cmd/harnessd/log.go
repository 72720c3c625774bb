package main

import (
	"bytes"
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newLogger returns a logger that never waits for out, which a client may never read. Sync waits a moment for it.
func newLogger(out io.Writer, level zapcore.Level) *zap.Logger {
	const backlog = 1000
	queue := make(logQueue, backlog)
	go queue.deliver(out)
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.RFC3339TimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(config), queue, level))
}

// A logQueue holds the lines that are still to be written. When it is full, new ones are dropped.
type logQueue chan logEntry

type logEntry struct {
	line    []byte
	reached chan struct{} // in place of a line
}

func (q logQueue) deliver(out io.Writer) {
	for entry := range q {
		if entry.reached != nil {
			close(entry.reached)
		} else {
			_, _ = out.Write(entry.line) // there is nowhere else to say so
		}
	}
}

func (q logQueue) offer(entry logEntry) {
	select {
	case q <- entry:
	default:
	}
}

func (q logQueue) Write(line []byte) (int, error) {
	q.offer(logEntry{line: bytes.Clone(line)})
	return len(line), nil
}

func (q logQueue) Sync() error {
	reached := make(chan struct{})
	q.offer(logEntry{reached: reached})
	select {
	case <-reached:
	case <-time.After(time.Second):
	}
	return nil
}
