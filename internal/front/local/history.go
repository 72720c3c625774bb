package local

import (
	"context"
	"encoding/json"
	"math"

	"github.com/harnessd/harness/protocol"
)

// pageEvents is how many events a page of history has, besides the rest of the turn in which it would begin.
const pageEvents = 1000

// Replay gives each stored event of a session to see. Those that a fork or an import has inherited come first, with no number.
func (s *Service) Replay(ctx context.Context, sessionID string, see func(protocol.Envelope)) error {
	params := protocol.EventsParams{SessionParams: protocol.SessionParams{SessionID: sessionID}, Inherited: true}
	if err := s.replay(ctx, params, math.MaxInt64, see); err != nil {
		return err
	}
	params.Inherited = false
	return s.replay(ctx, params, math.MaxInt64, see)
}

// ReplayBills gives see the events that say what a session had spent when it was opened.
func (s *Service) ReplayBills(ctx context.Context, session protocol.OpenResult, see func(protocol.Envelope)) error {
	types := []string{protocol.RunStarted{}.Type(), protocol.UsageUpdated{}.Type(), protocol.IterationFinished{}.Type()}
	return s.replay(ctx, protocol.EventsParams{SessionParams: protocol.SessionParams{SessionID: session.SessionID}, Types: &types}, session.LastSeq, see)
}

// Earlier is the part of a session's history that has not been read: its events up to a number, and all that they inherit.
type Earlier struct {
	params  protocol.EventsParams
	lastSeq int64
}

// From returns all the history that a session had when it was opened.
func From(session protocol.OpenResult) *Earlier {
	return &Earlier{protocol.EventsParams{SessionParams: protocol.SessionParams{SessionID: session.SessionID}}, session.LastSeq}
}

// Page returns the last turns of a history, whole and oldest first, and the rest if there is any.
func (s *Service) Page(ctx context.Context, of Earlier) (events []protocol.Envelope, rest *Earlier, err error) {
	params := of.params
	if params.AfterSeq, err = s.pageStart(ctx, of); err != nil {
		return nil, nil, err
	}
	switch {
	case params.AfterSeq > 0:
		rest = &Earlier{of.params, params.AfterSeq}
	case !params.Inherited:
		inherited := Earlier{of.params, math.MaxInt64 - 1}
		inherited.params.Inherited = true
		if events, rest, err = s.Page(ctx, inherited); err != nil {
			return nil, nil, err
		}
	}
	err = s.replay(ctx, params, of.lastSeq, func(envelope protocol.Envelope) { events = append(events, envelope) })
	return events, rest, err
}

// pageStart returns the number after which the last page begins, which is 0 if it has the first turn.
func (s *Service) pageStart(ctx context.Context, of Earlier) (int64, error) {
	params := of.params
	params.BeforeSeq, params.Limit = of.lastSeq+1, 1
	last, err := s.read(ctx, params)
	if err != nil || len(last) == 0 || last[0].Seq <= pageEvents {
		return 0, err
	}
	params.BeforeSeq, params.Limit, params.Types = last[0].Seq-pageEvents+1, 2, &[]string{protocol.IterationStarted{}.Type()}
	starts, err := s.read(ctx, params)
	if len(starts) < 2 {
		return 0, err
	}
	return starts[1].Seq - 1, nil
}

func (s *Service) replay(ctx context.Context, params protocol.EventsParams, lastSeq int64, see func(protocol.Envelope)) error {
	for params.AfterSeq < lastSeq {
		events, err := s.read(ctx, params)
		if len(events) == 0 {
			return err
		}
		for _, envelope := range events {
			params.AfterSeq = envelope.Seq
			if envelope.Seq > lastSeq {
				break
			}
			if params.Inherited {
				envelope.Seq = 0
			}
			see(envelope)
		}
	}
	return nil
}

func (s *Service) read(ctx context.Context, params protocol.EventsParams) ([]protocol.Envelope, error) {
	page, err := s.Events(ctx, params)
	if err != nil {
		return nil, err
	}
	events := make([]protocol.Envelope, len(page.Events))
	for i, line := range page.Events {
		if err := json.Unmarshal(line, &events[i]); err != nil {
			return nil, err
		}
	}
	return events, nil
}
