// Package feed carries events from sessions to a front that may be slow to read them.
// Sessions never wait for it, and it never grows far: once a reader is behind,
// the feed keeps only where the events lie in their journals, and reads on from there.
package feed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/harnessd/harness/sessions"
)

const (
	maxEventBytes   = 2 << 20  // of events held in memory
	maxMessageBytes = 32 << 20 // of other output, past which [Feed.WaitForRoom] waits
	readSize        = 256 << 10
)

// A Chunk is some whole lines.
type Chunk struct {
	Lines  []byte
	Events bool // each line is an event of a session; else Lines is what was given to [Feed.Send]
}

// A Feed is a queue with many writers and one reader.
type Feed struct {
	mu           sync.Mutex
	changed      sync.Cond
	items        []*item
	eventBytes   int
	messageBytes int
	journals     map[string]*openJournal // by path, while items lie in them
	messages     int                     // how many were ever sent
	closed       bool
}

// An item is a chunk in memory, or the bytes from offset to end of a journal.
type item struct {
	Chunk
	journal     *openJournal
	offset, end int64
	messages    int // sent before it
}

// An openJournal is kept so that deleting its session loses none of what is queued.
type openJournal struct {
	file *os.File
	last *item
}

// New returns an empty feed.
func New() *Feed {
	f := &Feed{journals: map[string]*openJournal{}}
	f.changed.L = &f.mu
	return f
}

// Listen queues a session's events. It never blocks.
func (f *Feed) Listen(batch sessions.Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	defer f.changed.Broadcast()
	behind := f.eventBytes > maxEventBytes || f.journals[batch.Path] != nil
	if behind && batch.Path != "" && f.queueFromJournal(batch.Path, batch.Offset, batch.Offset+int64(len(batch.Lines))) == nil {
		return
	}
	f.eventBytes += len(batch.Lines)
	f.items = append(f.items, &item{Chunk: Chunk{Lines: batch.Lines, Events: true}})
}

// replay queues the events in a part of a journal.
func (f *Feed) replay(path string, offset, end int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	defer f.changed.Broadcast()
	return f.queueFromJournal(path, offset, end)
}

func (f *Feed) queueFromJournal(path string, offset, end int64) error {
	source := f.journals[path]
	if source == nil {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		source = &openJournal{file: file}
		f.journals[path] = source
	}
	// Events may overtake those of other sessions, but never a reply.
	if last := source.last; last != nil && last.end == offset && last.messages == f.messages {
		last.end = end
		return nil
	}
	source.last = &item{journal: source, offset: offset, end: end, messages: f.messages}
	f.items = append(f.items, source.last)
	return nil
}

// Send queues lines that are in no journal, after every event so far. It never blocks.
func (f *Feed) Send(lines []byte) { f.send(lines, false) }

// SendLast is [Feed.Send] and [Feed.Close], with nothing in between.
func (f *Feed) SendLast(lines []byte) { f.send(lines, true) }

func (f *Feed) send(lines []byte, last bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	f.closed = last
	f.messages++
	f.messageBytes += len(lines)
	f.items = append(f.items, &item{Chunk: Chunk{Lines: lines}})
	f.changed.Broadcast()
}

// WaitForRoom holds back a source of [Feed.Send] while the reader is far behind.
func (f *Feed) WaitForRoom(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waitUntil(ctx, f.hasRoom)
}

// HasRoom reports whether [Feed.WaitForRoom] would return at once.
func (f *Feed) HasRoom() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hasRoom()
}

func (f *Feed) hasRoom() bool { return f.messageBytes <= maxMessageBytes || f.closed }

// waitUntil needs f.mu.
func (f *Feed) waitUntil(ctx context.Context, ready func() bool) {
	if ready() {
		return
	}
	defer context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changed.Broadcast()
	})()
	for !ready() && ctx.Err() == nil {
		f.changed.Wait()
	}
}

// Ready reports whether [Feed.Next] has a chunk to give without waiting.
func (f *Feed) Ready() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.items) > 0
}

// Next waits for the next chunk. The error is io.EOF once the feed is closed and empty.
func (f *Feed) Next(ctx context.Context) (Chunk, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waitUntil(ctx, func() bool { return len(f.items) > 0 || f.closed })
	switch {
	case len(f.items) == 0 && f.closed:
		return Chunk{}, io.EOF
	case len(f.items) == 0:
		return Chunk{}, ctx.Err()
	}

	first := f.items[0]
	if first.journal == nil {
		f.pop()
		return first.Chunk, nil
	}
	offset, end := first.offset, first.end
	f.mu.Unlock()
	lines, err := readLines(first.journal.file, offset, end)
	f.mu.Lock()
	first.offset += int64(len(lines))
	if len(f.items) > 0 && (first.offset == first.end || err != nil) {
		f.pop()
	}
	return Chunk{Lines: lines, Events: true}, err
}

// pop needs f.mu.
func (f *Feed) pop() {
	first := f.items[0]
	f.items[0], f.items = nil, f.items[1:]
	switch {
	case first.journal != nil && first.journal.last == first:
		delete(f.journals, first.journal.file.Name())
		_ = first.journal.file.Close() // it was only read
	case first.Events:
		f.eventBytes -= len(first.Lines)
	default:
		f.messageBytes -= len(first.Lines)
		f.changed.Broadcast()
	}
}

// readLines returns at least one whole line from offset on.
func readLines(file *os.File, offset, end int64) ([]byte, error) {
	for size := int64(readSize); ; size *= 2 {
		block := make([]byte, min(size, end-offset))
		if _, err := file.ReadAt(block, offset); err != nil {
			return nil, fmt.Errorf("reading events back from %s: %w", file.Name(), err)
		}
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 {
			return block[:i+1], nil
		}
		if size >= end-offset {
			return nil, fmt.Errorf("%s was changed while its session was open", file.Name())
		}
	}
}

// Close takes no more. What is queued can still be read.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.changed.Broadcast()
}

// Discard closes the feed and drops what is queued, for a reader that has gone.
func (f *Feed) Discard() {
	f.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.items) > 0 {
		f.pop()
	}
}
