package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/harnessd/harness/internal/front/show"
	"github.com/harnessd/harness/protocol"
)

func (w *watch) View() tea.View {
	if w.height == 0 {
		return fullScreen(nil)
	}
	workers := w.drawWorkers()
	const others = 7 // the header, the bar, the hints, and what parts them
	room := max(w.height-others-len(workers), 2)
	tasks := w.drawTasks(room / 2)
	log := wrap(w.log[max(len(w.log)-room, 0):], w.width)
	log = log[max(len(log)-(room-len(tasks)), 0):]
	lines := slices.Concat([]string{w.header(), "", w.bar(), ""}, tasks, workers, []string{rule(w.width)}, log)
	lines = append(lines, make([]string, max(w.height-len(lines), 0))...)[:w.height]
	lines[w.height-1] = w.hints()
	return fullScreen(lines)
}

func (w *watch) header() string {
	iteration := fmt.Sprintf("iteration %d", w.iterations)
	if w.started.MaxIterations > 0 {
		iteration += fmt.Sprintf(" of %d", w.started.MaxIterations)
	}
	return header("run", show.Join(show.Line(w.started.Agent), iteration, elapsed(w.since)), w.meter.String(), w.width)
}

func (w *watch) bar() string {
	count := map[protocol.TaskState]int{}
	for _, task := range w.tasks {
		count[task.State]++
	}
	label := fmt.Sprintf(" %d of %d done", count[protocol.TaskDone], len(w.tasks))
	if n := count[protocol.TaskBlocked]; n > 0 {
		label += show.Bad(fmt.Sprintf(", %d blocked", n))
	}
	return show.Bar(count[protocol.TaskDone], len(w.tasks), w.width-lipgloss.Width(label)) + label
}

func (w *watch) drawTasks(height int) []string {
	active := map[string]bool{}
	for _, at := range w.workers {
		active[at.task] = true
	}
	focus := slices.IndexFunc(w.tasks, func(task protocol.TaskInfo) bool { return active[task.ID] })
	if focus < 0 {
		focus = slices.IndexFunc(w.tasks, func(task protocol.TaskInfo) bool { return task.State == protocol.TaskOpen })
	}
	first, last := around(focus, len(w.tasks), height)
	var lines []string
	for _, task := range w.tasks[first:last] {
		name := show.Line(task.ID + " " + task.Title)
		line := show.Dim("○ ") + name
		switch {
		case active[task.ID]:
			line = spinner(w.since) + " " + show.Bold(name)
		case len(show.ToReview(task.Verification)) > 0:
			line = show.Mark(true) + " " + name + " " + show.Warn("needs review") + " " + show.Dim(show.ToReview(task.Verification)[0])
		case task.State == protocol.TaskDone:
			line = show.Mark(true) + " " + show.Dim(show.Join(name, show.Level(task.Verification)))
		case task.State == protocol.TaskWaiting:
			line = show.Warn("?") + " " + name + " " + show.Dim(show.Line(protocol.OrZero(task.Reason)))
		case task.State == protocol.TaskBlocked:
			line = show.Mark(false) + " " + name + " " + show.Dim(show.Line(protocol.OrZero(task.Reason)))
		case task.State == protocol.TaskHeld:
			line = show.Dim("◌ " + name + " (held)")
		}
		lines = append(lines, show.Cut(line, w.width))
	}
	return lines
}

func (w *watch) drawWorkers() []string {
	lines := []string{""}
	for _, name := range slices.Sorted(maps.Keys(w.workers)) {
		at := w.workers[name]
		who := show.Accent(show.Line(show.Join(at.machine, at.agent, "task "+at.task)))
		if name != "" {
			who = show.Dim("["+show.Line(name)+"] ") + who
		}
		lines = append(lines, sides(who+"  "+at.doing, show.Dim(elapsed(at.since)), w.width))
	}
	if w.answer != nil && len(w.requests) > 0 {
		lines = append(lines, show.Cut(show.Warn("Press a to answer: ")+w.requests[0].text, w.width))
	}
	return lines
}

func (w *watch) hints() string {
	state := w.ending
	if w.paused {
		state = cmp.Or(state, "paused")
	}
	ends := "q stop now"
	if w.runID != "" {
		ends = "X stop now · q leave"
	}
	return sides(show.Dim("p pause or go on · s stop after this iteration · "+ends), show.Warn(state), w.width)
}
