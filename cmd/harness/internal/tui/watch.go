package tui

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/harnessd/harness/internal/front/local"
	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

const logKept = 200

// Watch shows a session's run until it has stopped, and returns its last event.
// When ctx ends the run is stopped. An error is the terminal's: the run then goes on unwatched.
func Watch(ctx context.Context, service *local.Service, session protocol.SessionParams, dir string) (protocol.RunStopped, error) {
	defer service.StopWhenDone(ctx, session)()
	watching, cancel := context.WithCancel(context.Background())
	defer cancel()
	w := &watch{ctx: watching, service: service, session: session, dir: dir, since: time.Now(), workers: map[string]*worker{}}
	err := run(watching, w)
	return w.stopped, err
}

// Attach shows another client's run until it has stopped, or the user or its host has left.
// While answer puts the agents' requests to the user, it has the terminal to itself.
func Attach(ctx context.Context, host Host, info protocol.RunInfo, answer func() error) (w Watched, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	model := &watch{
		ctx: ctx, service: host, session: protocol.SessionParams{SessionID: info.SessionID}, runID: info.RunID,
		dir: info.Cwd, since: info.StartedAt, answer: answer, workers: map[string]*worker{},
	}
	err = run(ctx, model)
	return Watched{Stopped: model.stopped, Left: model.left}, err
}

// Watched is how the watching of another client's run ended.
type Watched struct {
	Stopped protocol.RunStopped
	Left    bool // by the user's wish
}

// A Host has the run that is watched, in this process or another.
type Host interface {
	source
	Tasks(ctx context.Context, params protocol.SessionParams) (protocol.TasksResult, error)
	Stop(ctx context.Context, params protocol.StopParams) (protocol.StopResult, error)
	Pause(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error)
	Resume(ctx context.Context, params protocol.PauseParams) (protocol.PauseResult, error)
}

// A watch is the model of a run on the screen.
type watch struct {
	ctx           context.Context
	service       Host
	session       protocol.SessionParams
	runID         string   // set if the run is another client's, so that leaving stops nothing
	answer        dialogue // nil if the run's agents can't ask
	dir           string
	width, height int

	since      time.Time
	started    protocol.RunStarted
	stopped    protocol.RunStopped
	iterations int
	tasks      []protocol.TaskInfo
	workers    map[string]*worker
	meter      show.Meter
	log        []string
	requests   []waitingRequest
	paused     bool
	left       bool
	ending     string // what the user has asked for
}

type worker struct {
	task, agent, doing string
	since              time.Time
	machine            string
}

type waitingRequest struct{ id, text string }

// A dialogue uses the terminal by lines, in place of the screen.
type dialogue func() error

func (d dialogue) Run() error        { return d() }
func (dialogue) SetStdin(io.Reader)  {}
func (dialogue) SetStdout(io.Writer) {}
func (dialogue) SetStderr(io.Writer) {}

func (w *watch) Init() tea.Cmd { return tea.Batch(listen(w.ctx, w.service), w.readTasks, tick()) }

func (w *watch) readTasks() tea.Msg {
	result, err := w.service.Tasks(w.ctx, w.session)
	if err != nil {
		return nil // an agent is halfway through writing the list; the run says so if that lasts
	}
	return result
}

func (w *watch) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		w.width, w.height = max(msg.Width, narrowest), msg.Height
	case tea.KeyPressMsg:
		return w, w.press(msg.String())
	case protocol.TasksResult:
		w.tasks = msg.Tasks
	case error:
		w.log = append(w.log, show.Bad(show.Line(msg.Error())))
	case tickMsg:
		return w, tick()
	case eventsMsg:
		before := w.iterations - len(w.workers)
		for _, envelope := range msg {
			w.see(envelope)
		}
		switch {
		case w.stopped.RunID != "":
			return w, tea.Quit
		case w.iterations-len(w.workers) != before:
			return w, tea.Batch(listen(w.ctx, w.service), w.readTasks)
		}
		return w, listen(w.ctx, w.service)
	}
	return w, nil
}

// press makes the request for a key. None can fail while the session is open.
func (w *watch) press(name string) tea.Cmd {
	stop := func(afterIteration bool) tea.Cmd {
		return func() tea.Msg {
			_, _ = w.service.Stop(w.ctx, protocol.StopParams{SessionParams: w.session, RunID: w.runID, AfterIteration: afterIteration})
			return nil
		}
	}
	switch name {
	case "q", "ctrl+c":
		if w.runID != "" {
			w.left = true
			return tea.Quit
		}
		fallthrough
	case "X":
		w.ending = "stopping"
		return stop(false)
	case "a":
		if w.answer != nil && len(w.requests) > 0 {
			return tea.Exec(w.answer, func(err error) tea.Msg { return err })
		}
	case "s":
		w.ending = cmp.Or(w.ending, "stopping after this iteration")
		return stop(true)
	case "p":
		toggle := w.service.Pause
		if w.paused {
			toggle = w.service.Resume
		}
		return func() tea.Msg {
			_, _ = toggle(w.ctx, protocol.PauseParams{SessionParams: w.session, RunID: w.runID})
			return nil
		}
	}
	return nil
}

func (w *watch) see(envelope protocol.Envelope) {
	w.meter.See(envelope)
	w.log = append(w.log, show.Progress(envelope)...)
	w.log = w.log[max(len(w.log)-logKept, 0):]
	at := cmp.Or(w.workers[envelope.Worker], &worker{})
	switch e := envelope.Event.(type) {
	case protocol.RunStarted:
		w.started = e
	case protocol.RunStopped:
		w.stopped = e
	case protocol.RunPaused:
		w.paused = true
	case protocol.RunResumed:
		w.paused = false
	case protocol.IterationStarted:
		w.iterations++
		w.workers[envelope.Worker] = &worker{task: protocol.OrZero(e.TaskID), agent: e.Agent, doing: "working", since: envelope.Time}
	case protocol.IterationFinished:
		delete(w.workers, envelope.Worker)
	case protocol.Notice:
		at.machine = cmp.Or(e.Machine, at.machine)
	case protocol.FallbackSelected:
		at.agent = e.To
	case protocol.ThinkingDelta:
		at.doing = "thinking"
	case protocol.TextDelta:
		at.doing = "writing"
	case protocol.ToolStarted:
		at.doing = show.Tool(w.dir, e)
	case protocol.GateStarted:
		at.doing = "gate " + show.Line(e.Command)
	case protocol.PermissionRequested:
		w.requests = append(w.requests, waitingRequest{e.PermissionID, show.Asked(w.dir, e)})
	case protocol.QuestionRequested:
		w.requests = append(w.requests, waitingRequest{e.QuestionID, show.Asked(w.dir, e)})
	case protocol.PermissionResolved:
		w.resolve(e.PermissionID)
	case protocol.QuestionResolved:
		w.resolve(e.QuestionID)
	}
}

func (w *watch) resolve(id string) {
	w.requests = slices.DeleteFunc(w.requests, func(request waitingRequest) bool { return request.id == id })
}
