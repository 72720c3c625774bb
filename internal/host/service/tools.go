package service

import (
	"context"
	"slices"

	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// RespondToTool gives an agent the result of one of the client's tools.
func (s *Service) RespondToTool(_ context.Context, params protocol.ToolResponseParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		return ok(session.RespondToTool(params))
	})
}

// DeclineTool notes that this client will not answer a call, though another may.
func (s *Service) DeclineTool(_ context.Context, params protocol.ToolDeclineParams) (protocol.OKResult, error) {
	return inSession(s, params.SessionID, func(session *sessions.Session) (protocol.OKResult, error) {
		waiting := session.Waiting()
		s.mu.Lock()
		defer s.mu.Unlock()
		if offer := s.offerIn(session); slices.Contains(waiting, params.CallID) {
			offer.declined = slices.DeleteFunc(offer.declined, func(id string) bool { return id == params.CallID || !slices.Contains(waiting, id) })
			offer.declined = append(offer.declined, params.CallID)
		}
		return ok(nil)
	})
}

// An offer is what one client has said of a session's tools.
type offer struct {
	session  *sessions.Session // another of the same id has been opened anew, perhaps with other tools
	hasTools bool
	declined []string // the ids of calls
}

// offerIn needs s.mu.
func (s *Service) offerIn(session *sessions.Session) *offer {
	if s.offers == nil {
		s.offers = map[string]*offer{}
	}
	if known := s.offers[session.ID()]; known == nil || known.session != session {
		s.offers[session.ID()] = &offer{session: session}
	}
	return s.offers[session.ID()]
}

// noteOpened records that this client has opened or joined a session, and whether it brought the tools.
func (s *Service) noteOpened(session *sessions.Session, params protocol.OpenParams) {
	s.opened.Store(session.ID(), session)
	if len(params.Tools) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.offerIn(session).hasTools = true
	}
}

func (s *Service) forgetOpened(sessionID string) {
	s.opened.Delete(sessionID)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.offers, sessionID)
}

// canAnswer reports whether a client that has a session's tools still follows it, and has not declined the call.
func (h *host) canAnswer(session *sessions.Session, callID string) bool {
	return slices.ContainsFunc(h.present(), func(client *Service) bool {
		h.mu.Lock()
		offer := protocol.OrZero(client.offers[session.ID()])
		willing := offer.session == session && offer.hasTools && !slices.Contains(offer.declined, callID)
		h.mu.Unlock()
		return willing && h.hub.Follows(client.feed, session.ID())
	})
}
