// Package acp serves our sessions over the Agent Client Protocol, version 1. It only translates.
package acp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/harnessd/harness/agents"
	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/host/service"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/version"
	"github.com/harnessd/harness/protocol"
)

const loginMethod = "login"

// Options say which agent new sessions get.
type Options struct {
	Scope        scope.Scope    // each session has it, in its own folder
	Agent, Model string         // empty for the defaults
	Agents       []agents.Agent // added to the built-in ones
}

// A server is the agent's side of one ACP connection.
type server struct {
	options Options
	out     *output
	conn    *acp.AgentSideConnection
	ready   chan struct{} // closed once conn is set

	mu       sync.Mutex
	files    acp.FileSystemCapabilities // what the client lets us do with its buffers
	sessions map[acp.SessionId]*session // nil after the end
}

// Serve runs until the client hangs up or ctx ends, and then ends every agent.
func Serve(ctx context.Context, in io.Reader, out io.Writer, options Options) error {
	s := &server{options: options, out: &output{writer: out}, ready: make(chan struct{}), sessions: map[acp.SessionId]*session{}}
	s.conn = acp.NewAgentSideConnection(s, s.out, in)
	s.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(s.ready)
	select {
	case <-s.conn.Done():
	case <-ctx.Done():
	}

	s.mu.Lock()
	open := slices.Collect(maps.Values(s.sessions))
	s.sessions = nil
	s.mu.Unlock()
	errs := make([]error, len(open))
	var closing sync.WaitGroup
	for i, session := range open {
		closing.Go(func() { errs[i] = session.service.Close() })
	}
	closing.Wait()
	return errors.Join(errs...)
}

func (s *server) Initialize(_ context.Context, request acp.InitializeRequest) (acp.InitializeResponse, error) {
	s.mu.Lock()
	s.files = request.ClientCapabilities.Fs
	s.mu.Unlock()
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "harnessd", Version: version.Number},
		AuthMethods:     s.authMethods(request.ClientCapabilities),
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    acp.McpCapabilities{Http: true},
			PromptCapabilities: acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: acp.SessionCapabilities{
				Resume: &acp.SessionResumeCapabilities{}, List: &acp.SessionListCapabilities{},
				Close: &acp.SessionCloseCapabilities{}, Delete: &acp.SessionDeleteCapabilities{},
				AdditionalDirectories: &acp.SessionAdditionalDirectoriesCapabilities{},
			},
		},
	}, nil
}

// authMethods offers the agent's own login to a client that can run our command in a terminal. Credentials never pass through us.
func (s *server) authMethods(client acp.ClientCapabilities) []acp.AuthMethod {
	if !client.Auth.Terminal || s.withService(func(stored *service.Service) error {
		_, err := stored.LoginCommand(protocol.AgentParams{Agent: s.options.Agent})
		return err
	}) != nil {
		return []acp.AuthMethod{}
	}
	return []acp.AuthMethod{{Terminal: &acp.AuthMethodTerminalInline{
		Type: "terminal", Id: loginMethod, Name: "Log in to " + cmp.Or(s.options.Agent, "the agent"), Args: []string{"--login"},
	}}}
}

func (s *server) NewSession(ctx context.Context, request acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	opened, err := s.open(ctx, protocol.OpenParams{Agent: s.options.Agent, Model: s.options.Model, Cwd: request.Cwd, AddDirs: request.AdditionalDirectories}, request.McpServers)
	if err != nil {
		return acp.NewSessionResponse{}, translate(err)
	}
	// A client drops an update for a session that it has not heard of yet.
	s.out.after(string(opened.id), func() { opened.askForCommands(context.Background()) })
	return acp.NewSessionResponse{SessionId: opened.id, Modes: opened.modes, ConfigOptions: opened.options(ctx)}, nil
}

func (s *server) ResumeSession(ctx context.Context, request acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	opened, err := s.reopen(ctx, request.SessionId, request.Cwd, request.AdditionalDirectories, request.McpServers)
	if err != nil {
		return acp.ResumeSessionResponse{}, translate(err)
	}
	return acp.ResumeSessionResponse{Modes: opened.modes, ConfigOptions: opened.options(ctx)}, nil
}

func (s *server) LoadSession(ctx context.Context, request acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	opened, err := s.reopen(ctx, request.SessionId, request.Cwd, request.AdditionalDirectories, request.McpServers)
	if err != nil {
		return acp.LoadSessionResponse{}, translate(err)
	}
	return acp.LoadSessionResponse{Modes: opened.modes, ConfigOptions: opened.options(ctx)}, translate(opened.replay(ctx))
}

func (s *server) reopen(ctx context.Context, id acp.SessionId, cwd string, dirs []string, servers []acp.McpServer) (*session, error) {
	if err := s.forget(id); err != nil {
		return nil, err
	}
	opened, err := s.open(ctx, protocol.OpenParams{Resume: string(id), Cwd: cwd, AddDirs: append([]string{}, dirs...)}, servers)
	if err == nil {
		opened.askForCommands(ctx)
	}
	return opened, err
}

func (s *server) Prompt(ctx context.Context, request acp.PromptRequest) (acp.PromptResponse, error) {
	session, err := s.find(request.SessionId)
	if err != nil {
		return acp.PromptResponse{}, err
	}
	response, err := session.prompt(ctx, request.Prompt)
	if ctx.Err() != nil {
		response.StopReason, err = acp.StopReasonCancelled, nil
	}
	return response, translate(err)
}

// Cancel stops a turn that the agent began by itself. For a prompt's, the library cancels the prompt's context.
func (s *server) Cancel(ctx context.Context, request acp.CancelNotification) error {
	session, err := s.find(request.SessionId)
	if err != nil || !session.prompting.TryLock() {
		return nil
	}
	defer session.prompting.Unlock()
	_, err = session.service.Stop(ctx, protocol.StopParams{SessionParams: session.params()})
	return translate(err)
}

func (s *server) SetSessionMode(ctx context.Context, request acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	session, err := s.find(request.SessionId)
	if err == nil {
		_, err = session.service.Configure(ctx, protocol.ConfigureParams{
			SessionParams:  protocol.SessionParams{SessionID: string(request.SessionId)},
			PermissionMode: new(protocol.PermissionMode(request.ModeId)),
		})
	}
	return acp.SetSessionModeResponse{}, translate(err)
}

func (s *server) ListSessions(ctx context.Context, request acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	response := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	err := s.withService(func(stored *service.Service) error {
		list, err := stored.List(ctx, protocol.SessionListParams{Cwd: protocol.OrZero(request.Cwd)})
		for _, info := range list.Sessions {
			if info.Agent != "" {
				response.Sessions = append(response.Sessions, acp.SessionInfo{
					SessionId: acp.SessionId(info.SessionID), Cwd: info.Cwd,
					Title: protocol.NonZero(info.Title), UpdatedAt: new(info.UpdatedAt.Format(time.RFC3339)),
				})
			}
		}
		return err
	})
	return response, err
}

func (s *server) CloseSession(_ context.Context, request acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	return acp.CloseSessionResponse{}, translate(s.forget(request.SessionId))
}

func (s *server) DeleteSession(ctx context.Context, request acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	return acp.DeleteSessionResponse{}, s.withService(func(stored *service.Service) error {
		if err := s.forget(request.SessionId); err != nil {
			return err
		}
		_, err := stored.DeleteSession(ctx, protocol.SessionParams{SessionID: string(request.SessionId)})
		return err
	})
}

func (s *server) Authenticate(_ context.Context, request acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	if request.MethodId == loginMethod { // it has happened in the terminal, and the next turn finds out how it went
		return acp.AuthenticateResponse{}, nil
	}
	return acp.AuthenticateResponse{}, acp.NewRequestError(int(protocol.ErrInvalidParams), "each agent has its own login: run harness login AGENT", nil)
}

// Login runs the login of the agent that options name, in this process's terminal.
func Login(ctx context.Context, options Options) error {
	service := local.Start(options.Scope, options.Agents...)
	defer service.Close()
	argv, err := service.LoginCommand(protocol.AgentParams{Agent: options.Agent})
	if err != nil {
		return err
	}
	return service.RunLogin(ctx, argv)
}

func (s *server) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, acp.NewMethodNotFound(acp.AgentMethodLogout)
}

func (s *server) find(id acp.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.sessions[id]; found != nil {
		return found, nil
	}
	return nil, translate(protocol.Errorf(protocol.ErrNoSession, "session %.80q is not open: load it first", id))
}

// forget closes a session if it is open.
func (s *server) forget(id acp.SessionId) error {
	s.mu.Lock()
	open := s.sessions[id]
	delete(s.sessions, id)
	s.mu.Unlock()
	if open == nil {
		return nil
	}
	return open.service.Close()
}

// withService is for a request that is about stored sessions, and no folder.
func (s *server) withService(do func(*service.Service) error) error {
	stored := service.New(service.Options{Scope: s.options.Scope})
	return translate(errors.Join(do(stored), stored.Close()))
}

// translate gives an error ACP's code. Its -32000 and -32002 are "log in" and "not found", and it has none of our others.
func translate(err error) error {
	const authenticationRequired = -32000
	if _, done := errors.AsType[*acp.RequestError](err); done || err == nil {
		return err
	}
	code := protocol.ErrInternal
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && (refusal.Code == protocol.ErrInvalidParams || refusal.Code == protocol.ErrNoSession) {
		code = refusal.Code
	}
	if failure, ok := errors.AsType[*protocol.Failure](err); ok && failure.Category == protocol.CategoryAuthentication {
		code = authenticationRequired
	}
	return acp.NewRequestError(int(code), err.Error(), nil)
}
