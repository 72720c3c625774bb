package sessions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/store/journal"
	"github.com/harnessd/harness/protocol"
)

const (
	defaultPageEvents = 1000
	maxPageBytes      = 8 << 20
)

// Events returns a page of a session's events, as first sent, whether or not it is open.
func (m *Manager) Events(params protocol.EventsParams) (protocol.EventsResult, error) {
	p := page{EventsResult: protocol.EventsResult{Events: []json.RawMessage{}}, limit: cmp.Or(params.Limit, defaultPageEvents), types: protocol.OrZero(params.Types)}
	if params.AfterSeq < 0 || params.BeforeSeq < 0 || params.Limit < 0 {
		return p.EventsResult, protocol.Errorf(protocol.ErrInvalidParams, "afterSeq, beforeSeq and limit can't be negative")
	}
	var st *store
	if s, err := m.Get(params.SessionID); err == nil {
		st = s.store
	} else if st, err = m.load(params.SessionID); err != nil {
		return p.EventsResult, err
	}
	if p.path = st.eventsPath(); params.Inherited {
		p.path = st.inheritedPath()
	}
	var err error
	if params.BeforeSeq > 0 {
		err = p.fillBackwards(params.AfterSeq, params.BeforeSeq-1)
	} else {
		err = p.read(params.AfterSeq, p.add)
	}
	return p.EventsResult, err
}

// A page is a reply that is being filled from a journal.
type page struct {
	protocol.EventsResult
	path        string
	types       []string
	limit, size int
}

// read gives use the lines after a number, until it returns false.
func (p *page) read(afterSeq int64, use func(line []byte) bool) error {
	offset, err := journal.OffsetAfter(p.path, afterSeq)
	if err != nil {
		return err
	}
	for line, err := range journal.Lines(p.path, offset) {
		if err != nil {
			return err
		}
		if !json.Valid(line) {
			return fmt.Errorf("%s is damaged: the line at byte %d is not JSON; remove that line", p.path, offset)
		}
		if offset += int64(len(line)) + 1; !use(line) {
			break
		}
	}
	return nil
}

// add reports whether there was room.
func (p *page) add(line []byte) bool {
	if p.More = len(p.Events) == p.limit || p.size >= maxPageBytes; p.More {
		return false
	}
	if len(p.types) == 0 || slices.Contains(p.types, gjson.GetBytes(line, "type").Str) {
		p.Events, p.size = append(p.Events, bytes.Clone(line)), p.size+len(line)
	}
	return true
}

// fillBackwards takes the last events up to lastSeq. A journal is read forwards, so it goes back a stretch at a time.
func (p *page) fillBackwards(afterSeq, lastSeq int64) error {
	const stretch = 128
	stored, err := journal.LastSeq(p.path)
	for end := min(lastSeq, stored); err == nil && end > afterSeq && !p.More; end -= stretch {
		var lines [][]byte
		start := max(afterSeq, end-stretch)
		err = p.read(start, func(line []byte) bool {
			if gjson.GetBytes(line, "seq").Int() > end {
				return false
			}
			lines = append(lines, bytes.Clone(line))
			return true
		})
		for i := len(lines) - 1; i >= 0 && p.add(lines[i]); i-- {
		}
	}
	slices.Reverse(p.Events)
	return err
}
