package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Add appends a task to the list, which it starts if there is none.
func Add(params protocol.AddParams) Change[protocol.AddResult] {
	return func(_ context.Context, r *Run) (result protocol.AddResult, err error) {
		settings := r.opening.Settings
		if settings == nil {
			if settings, err = r.project.settings(r.env); err != nil {
				return result, err
			}
		}
		r.catchUpOnList(settings)
		return r.add(settings, params)
	}
}

func (r *Run) add(settings *config.Config, params protocol.AddParams) (protocol.AddResult, error) {
	task := tasks.Addition{Title: quote.Flat(params.Title)}
	for line := range strings.Lines(strings.Join(params.Criteria, "\n")) {
		if line = quote.Flat(line); line != "" {
			task.Criteria = append(task.Criteria, line)
		}
	}
	if task.Title == "" {
		return protocol.AddResult{}, protocol.Errorf(protocol.ErrInvalidParams, "title: it is empty")
	}
	if settings.Tracker.IsRemote() {
		return protocol.AddResult{}, records.Refuse(records.ReasonTracker, fmt.Errorf("the tasks are kept in %s; add them there", settings.Tracker.Kind))
	}
	// An agent that works in place may be writing the list, and a failed attempt may have it put back.
	if job := r.project.jobIn(r.private.InPlaceFile()); job != nil {
		if _, err := job.Before().Append(task); err != nil {
			return protocol.AddResult{}, records.Refuse(records.ReasonBadTaskList, err)
		}
		r.memory.Added = append(r.memory.Added, records.Added{Addition: task, List: job.ListPath})
		return protocol.AddResult{Path: r.project.Path(job.ListPath)}, records.Refuse(records.ReasonRecords, r.memory.Save(r.project.StateFile()))
	}
	list, err := r.append(settings, task)
	if err != nil {
		return protocol.AddResult{}, err
	}
	return protocol.AddResult{TaskID: &list.Tasks[len(list.Tasks)-1].ID, Path: list.Path}, nil
}

func (r *Run) append(settings *config.Config, task tasks.Addition) (*tasks.List, error) {
	path, format := r.project.listFile(settings)
	data, err := tasks.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && format.Syntax() == tasks.Markdown {
		data, err = []byte("## Tasks\n\n"), nil
	}
	var list *tasks.List
	if err == nil {
		list, err = tasks.Recognise(path, format, data)
	}
	if err == nil {
		list, err = list.Append(task)
	}
	if err != nil {
		return nil, records.Refuse(records.ReasonBadTaskList, err)
	}
	defer r.beginWriting(path).Close()
	return list, records.Refuse(records.ReasonRecords, records.Replace(path, list.Source, records.PowerLoss))
}

// writeAdded writes the tasks that were added during an iteration. One that can't be written waits, with a warning.
func (r *Run) writeAdded(settings *config.Config) {
	if len(r.memory.Added) == 0 || r.project.jobIn(r.private.InPlaceFile()) != nil {
		return
	}
	r.memory.Added = slices.DeleteFunc(r.memory.Added, func(added records.Added) bool {
		under := *settings
		under.Files.PRD = added.List
		_, err := r.append(&under, added.Addition)
		if err != nil {
			r.WarnOnce("the task %q could not be added yet: %v", quote.Line(added.Title, 200), err)
		}
		return err == nil
	})
	if err := r.memory.Save(r.project.StateFile()); err != nil {
		r.WarnOnce("%v", err)
	}
}
