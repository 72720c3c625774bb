package sessions

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harnessd/harness/internal/text/redact"
	"github.com/harnessd/harness/protocol"
)

// maxPending is how much may wait for the journal before the agent's reader writes it itself.
const maxPending = 256 << 10

// A Batch is some events of one session, as lines of JSON.
type Batch struct {
	SessionID string
	Lines     []byte // the listener may keep them
	// Path and Offset say where the journal holds the same bytes, for a listener that
	// falls behind. Path is empty for unnumbered events that the journal could not take.
	Path   string
	Offset int64
}

// A stream merges, numbers, journals and then sends a session's events.
//
// Bulk events are written by a goroutine that lives while some are pending, so those
// that arrive during one write go out together in the next. Any other event is
// written before emit returns, which puts it ahead of a reply that follows.
type stream struct {
	store    *store
	listener func(Batch)
	broken   func(error)                    // called when the journal can't be written
	hidden   atomic.Pointer[redact.Secrets] // changed under mu
	tiers    atomic.Pointer[[]protocol.Tier]

	mu          sync.Mutex
	pending     []entry
	pendingSize int
	held        entry // the end of the last delta, if it may be the start of a secret
	flushing    bool

	writing sync.Mutex // taken before mu
	seq     atomic.Int64
	closed  bool
}

// An origin says which of a session's agents an event is from.
type origin struct{ parentToolID, worker string }

// An entry is an event or, if event is nil, a run of deltas of one message or call.
type entry struct {
	event protocol.Event
	deltaKey
	text []byte
}

type deltaKey struct {
	origin
	id   string // of the message, or of the tool call
	kind deltaKind
}

type deltaKind int

const (
	textDelta deltaKind = iota
	thinkingDelta
	outputDelta
)

func (s *stream) secrets() redact.Secrets { return *s.hidden.Load() }

// hide masks values too, from now on.
func (s *stream) hide(values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden.Store(new(s.secrets().With(values...)))
}

func (s *stream) setTiers(tiers []protocol.Tier) { s.tiers.Store(&tiers) }

func (s *stream) wants(tier protocol.Tier) bool {
	return tier == "" || slices.Contains(*s.tiers.Load(), tier)
}

func (s *stream) emit(from origin, event protocol.Event) {
	if !s.wants(protocol.TierOf(event)) {
		return
	}
	const envelopeSize = 128
	switch e := event.(type) {
	case protocol.TextDelta:
		s.addDelta(deltaKey{from, e.MessageID, textDelta}, e.Text)
	case protocol.ThinkingDelta:
		s.addDelta(deltaKey{from, e.MessageID, thinkingDelta}, e.Text)
	case protocol.ToolOutput:
		s.addDelta(deltaKey{from, e.ToolID, outputDelta}, e.Text)
	case protocol.Raw:
		s.addBulk(from, event, envelopeSize+len(e.Value))
	case protocol.StdoutLine:
		s.addBulk(from, event, envelopeSize+len(e.Line))
	case protocol.StderrLine:
		s.addBulk(from, event, envelopeSize+len(e.Line))
	case protocol.TerminalOutput:
		s.addBulk(from, event, envelopeSize+len(e.Data))
	default:
		s.mu.Lock()
		s.releaseHeld()
		s.pending = append(s.pending, entry{event: event, deltaKey: deltaKey{origin: from}})
		s.mu.Unlock()
		s.write()
	}
}

func (s *stream) addBulk(from origin, event protocol.Event, size int) {
	s.mu.Lock()
	s.pending = append(s.pending, entry{event: event, deltaKey: deltaKey{origin: from}})
	s.scheduleAndUnlock(size)
}

func (s *stream) addDelta(key deltaKey, text string) {
	s.mu.Lock()
	if s.held.deltaKey != key {
		s.releaseHeld()
	}
	safe, held := s.secrets().Cut(string(s.held.text) + text)
	s.held = entry{deltaKey: key, text: []byte(held)}
	s.merge(key, safe)
	s.scheduleAndUnlock(len(safe))
}

func (s *stream) releaseHeld() {
	s.merge(s.held.deltaKey, string(s.held.text))
	s.held = entry{}
}

func (s *stream) merge(key deltaKey, text string) {
	if text == "" {
		return
	}
	if n := len(s.pending); n == 0 || s.pending[n-1].event != nil || s.pending[n-1].deltaKey != key {
		s.pending = append(s.pending, entry{deltaKey: key})
	}
	last := &s.pending[len(s.pending)-1]
	last.text = append(last.text, text...)
}

func (s *stream) scheduleAndUnlock(size int) {
	s.pendingSize += size
	full, start := s.pendingSize > maxPending, !s.flushing
	s.flushing = true
	s.mu.Unlock()
	if start {
		go s.flush()
	}
	if full {
		s.write()
	}
}

func (s *stream) flush() {
	for more := true; more; {
		s.write()
		s.mu.Lock()
		more = len(s.pending) > 0
		s.flushing = more
		s.mu.Unlock()
	}
}

// write journals and sends all that is pending.
func (s *stream) write() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	entries := s.pending
	s.pending, s.pendingSize = nil, 0
	s.mu.Unlock()
	if len(entries) == 0 || s.closed {
		return
	}

	batch := Batch{SessionID: s.store.id, Path: s.store.eventsPath(), Lines: s.encode(entries, s.seq.Load()+1)}
	var err error
	if batch.Offset, err = s.store.appendEvents(batch.Lines); err == nil {
		s.seq.Add(int64(len(entries)))
		s.listener(batch)
		return
	}
	s.broken(err)
	// The client still needs its endings. They go unnumbered, as no replay could give them again.
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.event == nil || protocol.TierOf(e.event) != "" })
	if len(entries) > 0 {
		problem := protocol.ErrorReported{Message: unwritable(err).Error()}
		entries = slices.Insert(entries, 0, entry{event: problem})
		s.listener(Batch{SessionID: s.store.id, Lines: s.encode(entries, 0)})
	}
}

// encode returns a line for each entry, numbered from seq unless that is 0.
func (s *stream) encode(entries []entry, seq int64) []byte {
	var lines []byte
	now := time.Now()
	for _, e := range entries {
		envelope := protocol.Envelope{
			Seq: seq, Time: now, SessionID: s.store.id, ParentToolID: e.parentToolID, Worker: e.worker, Event: e.asEvent(),
		}
		line, err := envelope.MarshalJSON()
		if err != nil {
			envelope.Event = protocol.Notice{Level: protocol.LevelWarning, Message: fmt.Sprintf("An event was dropped: %v.", err)}
			line, _ = envelope.MarshalJSON() // a notice always encodes
		}
		lines = append(append(lines, line...), '\n')
		if seq > 0 {
			seq++
		}
	}
	return s.secrets().Bytes(validUTF8(lines))
}

func (e entry) asEvent() protocol.Event {
	switch {
	case e.event != nil:
		return e.event
	case e.kind == thinkingDelta:
		return protocol.ThinkingDelta{MessageID: e.id, Text: string(e.text)}
	case e.kind == outputDelta:
		return protocol.ToolOutput{ToolID: e.id, Text: string(e.text)}
	default:
		return protocol.TextDelta{MessageID: e.id, Text: string(e.text)}
	}
}

// close writes what is pending. Later events are dropped.
func (s *stream) close() {
	s.write()
	s.writing.Lock()
	defer s.writing.Unlock()
	s.closed = true
}
