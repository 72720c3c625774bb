package loop

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/harnessd/harness/internal/loop/land"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/schedule"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/loop/tasks/tracker"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

func (r *Run) tracker(settings *config.Config) tracker.Tracker {
	return tracker.New(settings, r.project.Dir, r.env)
}

// board reads the settings and the list afresh, since a change between iterations is the user's.
func (r *Run) board(ctx context.Context) (schedule.Board, error) {
	settings, err := r.project.settings(r.env)
	if err != nil {
		return schedule.Board{}, err
	}
	if remote := r.tracker(settings); remote != nil {
		path, _ := r.project.listFile(settings)
		data, err := remote.Fetch(ctx)
		if err == nil {
			err = errors.Join(r.project.HideFrom(r.repo, settings), records.Replace(path, data, records.Crash))
		}
		if err != nil {
			return schedule.Board{}, records.Refuse(records.ReasonTracker, err)
		}
	}
	r.catchUpOnList(settings)
	return r.boardUnder(settings)
}

// boardUnder reads the list, or a tracker's last copy. One that parses but can't be worked through comes with its error.
func (r *Run) boardUnder(settings *config.Config) (schedule.Board, error) {
	list, err := r.project.readList(r.project.listFile(settings))
	if list == nil {
		return schedule.Board{Settings: settings, List: &tasks.List{}}, err
	}
	b := r.project.boardOf(settings, list, r.memory)
	if r.memory.IsNew() {
		r.memory.Tasks = maps.Clone(b.Memory)
	}
	return b, err
}

// boardOf joins a list to what is remembered of it. A fresh clone has no state.json, and learns of blocks from the progress file.
func (p *Project) boardOf(settings *config.Config, list *tasks.List, state *records.State) schedule.Board {
	b := schedule.Board{Settings: settings, List: list, Memory: state.For(list)}
	if !state.IsNew() || settings.Files.Progress == "" {
		return b
	}
	for position, note := range land.Notes(p.Path(settings.Files.Progress), list) {
		reason, blocked := strings.CutPrefix(note.Outcome, "blocked: ")
		// Where the list could say so and does not, the user has opened the task again.
		if task := &list.Tasks[position]; blocked && (task.State == tasks.Blocked || task.State == tasks.Open && !task.CanBlock()) {
			memory := records.Task{Identity: list.Identities()[position], List: list.Key(), Marked: task.CanBlock(), Reason: reason, Evidence: reason}
			memory.Block(reason, "")
			b.Memory[task.ID] = memory
		}
	}
	return b
}

// Unblock opens a blocked or waiting task again, with all its attempts before it.
func Unblock(params protocol.UnblockParams) Change[protocol.OKResult] {
	return onTask(params.TaskID, params.Title, func(ctx context.Context, r *Run, b schedule.Board) (protocol.OKResult, error) {
		err := r.unblock(ctx, b, params)
		return protocol.OKResult{OK: err == nil}, err
	})
}

func (r *Run) unblock(ctx context.Context, b schedule.Board, params protocol.UnblockParams) error {
	taskID := params.TaskID
	i, err := b.Find(taskID)
	if err != nil || b.List.Tasks[i].State == tasks.Done {
		return err
	}
	if b.List.Tasks[i].State == tasks.Blocked {
		if remote := r.tracker(b.Settings); remote != nil {
			if err := remote.Set(ctx, taskID, tasks.Open, ""); err != nil {
				return records.Refuse(records.ReasonTracker, err)
			}
		}
		if err := land.SetMark(b.List, i, tasks.Mark{State: tasks.Open}); err != nil {
			return records.Refuse(records.ReasonBadTaskList, err)
		}
		if err := r.noteUnblocking(b.List, i); err != nil {
			return err
		}
	}
	memory, remembered := b.Memory[taskID]
	if !remembered && params.Message == "" {
		return nil
	}
	if memory.Blocked != nil && !b.List.Tasks[i].CanBlock() {
		job := records.NewJob(r.project.Project, b.Settings, b.List, i)
		if err := (land.List{Project: r.project.Project, Job: &job}).NoteUnblocked(); err != nil {
			return records.Refuse(records.ReasonRecords, err)
		}
	}
	memory.Reopen(params.Message)
	return r.remember(b, i, memory)
}
