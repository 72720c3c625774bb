package records

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

// keptHistory bounds the cost of a save. Older entries move to logs/history.jsonl.
const keptHistory = 200

// State is the content of state.json.
type State struct {
	Streak      int             // iterations in a row that changed nothing
	Tasks       map[string]Task // by id
	Invocations []time.Time     // when iterations began, in the last hour
	ByGates     ByGates
	Added       []Added
	Unblocked   []Unblocked

	history [][]byte                   // each is valid JSON
	others  map[string]json.RawMessage // every key as it was read
}

// An Added is a task that waits to be written into a list which an agent is working on.
type Added struct {
	tasks.Addition
	List string `json:"list"`
}

// An Unblocked is a task that was opened again in a list which an agent is working on, and which may yet be put back as it was.
type Unblocked struct {
	tasks.Identity
	List string `json:"list"`
}

// A Task is what is remembered of one task.
type Task struct {
	tasks.Identity
	List     string                `json:"list,omitempty"` // the key of its list
	Failures int                   `json:"-"`
	Blocked  json.RawMessage       `json:"-"`                  // its entry in blocked_tasks
	Marked   bool                  `json:"marked,omitempty"`   // the list says blocked too, so reopening it there unblocks it
	Reason   string                `json:"reason,omitempty"`   // why the last attempt failed, in a line
	Evidence string                `json:"evidence,omitempty"` // and in full, for the next prompt
	Gates    []protocol.GateReport `json:"gates,omitempty"`    // those that it failed
	Handover string                `json:"handover,omitempty"` // what an agent that had to stop had done
	Closed   bool                  `json:"closed,omitempty"`   // it was done, so if it is open again it starts afresh
	Accepted bool                  `json:"accepted,omitempty"` // by the user, once it was done
	Work     []Work                `json:"work,omitempty"`     // what earlier attempts left in the tree
	Branch   string                `json:"branch,omitempty"`   // or on a branch; of a task that is done, one that waits to be merged
	Base     string                `json:"base,omitempty"`     // the commit on which Branch stands
	Tip      string                `json:"tip,omitempty"`      // the last commit of a finished task's Branch
	Rescued  string                `json:"rescued,omitempty"`  // the folder that has the files which no commit could take
	SentBack bool                  `json:"sentBack,omitempty"` // Branch could not be merged, and is kept even once it is outdone
	Began    time.Time             `json:"began,omitzero"`     // when its first attempt did
	Question string                `json:"question,omitempty"` // it waits until the user has answered this
	Answer   string                `json:"answer,omitempty"`   // what the user said when they reopened it, for the next prompt

	Verification protocol.Verification `json:"verification,omitzero"` // of its last attempt
}

// Work is one attempt's change to the project's own work tree.
type Work struct {
	From      string   `json:"from"` // snapshots
	To        string   `json:"to"`
	Paths     []string `json:"paths"`
	Shared    []string `json:"shared,omitempty"`    // those of Paths that also hold someone else's edits
	Committed bool     `json:"committed,omitempty"` // the agent made commits

	Head    string            `json:"head,omitempty"`    // the project's commit at its end
	Stamps  map[string]string `json:"stamps,omitempty"`  // of the task's files then, for when there is no snapshot
	Moved   []string          `json:"moved,omitempty"`   // those of the task's files that others' commits have changed
	Ignored []string          `json:"ignored,omitempty"` // the task's new files that git ignores
	Outside []string          `json:"outside,omitempty"` // changed too, but out of a commit's reach, and so not among Paths
}

// ByGates is the files that gates wrote in the project's own work tree, and that no commit holds.
type ByGates struct {
	Snapshot string            `json:"snapshot"` // has them as they were left
	Paths    []string          `json:"paths"`
	Stamps   map[string]string `json:"stamps,omitempty"`
}

// Block records that the task is given up.
func (t *Task) Block(reason, attemptID string) {
	t.Blocked, _ = json.Marshal(map[string]any{ // plain values can't fail
		"blocked_at": time.Now().UTC().Format(time.RFC3339), "attempts": t.Failures, "reason": reason, "attempt_id": attemptID,
	})
}

// Reopen gives the task all its attempts again, and passes on what the user said.
func (t *Task) Reopen(message string) {
	switch {
	case t.Question != "":
		t.Answer += fmt.Sprintf("You asked: %s\nThe answer: %s\n\n", t.Question, cmp.Or(message, "none was given, so look again at the task and decide for yourself."))
	case message != "":
		t.Answer += message + "\n\n"
	}
	t.Blocked, t.Marked, t.Failures, t.Question = nil, false, 0, ""
}

// BlockReason returns why the task was given up, if that is known.
func (t *Task) BlockReason() string { return gjson.GetBytes(t.Blocked, "reason").Str }

// ours is the key "harness" of state.json.
type ours struct {
	Version   int             `json:"version"`
	Tasks     map[string]Task `json:"tasks"`
	ByGates   ByGates         `json:"residue,omitzero"`
	Added     []Added         `json:"added,omitempty"`
	Unblocked []Unblocked     `json:"unblocked,omitempty"`
}

// Parse reads state.json, which is at path. With no data, it starts a new one.
func Parse(path string, data []byte) (*State, error) {
	s := &State{}
	text, _, err := textfile.Decode(data)
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		s.others, err = keysOf(text)
	}
	var own ours
	if raw := s.others["harness"]; err == nil && raw != nil {
		err = json.Unmarshal(raw, &own)
	}
	if own.Version > Version {
		return nil, fmt.Errorf("%s was written by a newer harness; upgrade to use it", path)
	}
	if err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(text[:syntax.Offset], []byte("\n"))
		}
		return nil, fmt.Errorf("%s:%d: %w; mend it, or delete it to forget past attempts", path, line, err)
	}
	s.Tasks, s.ByGates, s.Added, s.Unblocked = map[string]Task{}, own.ByGates, own.Added, own.Unblocked
	maps.Copy(s.Tasks, own.Tasks)
	s.readSharedKeys()
	return s, nil
}

// keysOf splits a JSON object. The decoder would go through the history twice, and that is most of the file.
func keysOf(text []byte) (keys map[string]json.RawMessage, err error) {
	object := gjson.ParseBytes(text)
	if !object.IsObject() || !json.Valid(text) {
		err = json.Unmarshal(text, &keys) // it says what is wrong
		return keys, err
	}
	keys = map[string]json.RawMessage{}
	for key, value := range object.ForEach {
		keys[key.Str] = json.RawMessage(value.Raw)
	}
	return keys, nil
}

// readSharedKeys takes whatever makes sense of the keys that other tools write too.
func (s *State) readSharedKeys() {
	get := func(key string) gjson.Result { return gjson.ParseBytes(s.others[key]) }
	s.Streak = int(get("noProgressStreak").Int())
	for _, at := range get("invocations").Array() {
		s.Invocations = append(s.Invocations, time.UnixMilli(int64(at.Float()*1000)))
	}
	for _, entry := range get("history").Array() {
		s.history = append(s.history, []byte(entry.Raw))
	}
	for id, count := range get("task_attempts").Map() {
		task := s.Tasks[id]
		task.Failures = int(max(count.Int(), count.Get("count").Int()))
		s.Tasks[id] = task
	}
	for id, entry := range get("blocked_tasks").Map() {
		task := s.Tasks[id]
		task.Blocked = json.RawMessage(entry.Raw)
		s.Tasks[id] = task
	}
}

// For returns what is remembered, by the ids that the tasks have in list now.
func (s *State) For(list *tasks.List) map[string]Task {
	current, _ := s.matchTo(list)
	return current
}

// Unticked returns the ids of the tasks that were done and not rejected, and that list has as open again.
func (s *State) Unticked(list *tasks.List) []string {
	_, unticked := s.matchTo(list)
	return unticked
}

func (s *State) matchTo(list *tasks.List) (current map[string]Task, unticked []string) {
	current = make(map[string]Task, len(s.Tasks))
	var known []tasks.Identity
	for _, id := range slices.Sorted(maps.Keys(s.Tasks)) {
		if task := s.Tasks[id]; task.Title == "" {
			current[id] = task // ralph-gold knows a task by its id alone
		} else if cmp.Or(task.List, list.Key()) == list.Key() {
			task.ID = id
			known = append(known, task.Identity)
		}
	}
	for i, position := range list.Match(known) {
		if position < 0 {
			continue
		}
		task, listed := s.Tasks[known[i].ID], &list.Tasks[position]
		task.ID, task.Title = listed.ID, listed.Title
		if task.Marked && listed.State == tasks.Open {
			task.Blocked, task.Marked, task.Failures = nil, false, 0
		}
		if !task.Closed || listed.State == tasks.Done {
			current[task.ID] = task
		} else if listed.State == tasks.Open {
			unticked = append(unticked, task.ID)
		}
	}
	return current, unticked
}

// Enter records a concluded iteration. list is the task list as it is now, or nil if that is broken.
func (s *State) Enter(it *Iteration, list *tasks.List) error {
	e, memory := it.Entry, it.Memory
	if e.Progress || e.Blocked {
		s.Streak = 0
	} else if !e.Uncharged {
		s.Streak++
	}
	if e.Done {
		memory = Task{Branch: e.Branch, Base: memory.Base, Tip: e.Tip, Closed: true}
	}
	memory.Failures, memory.Verification = it.Failures, withoutDiffs(e.Verification)
	if e.Blocked {
		memory.Block(e.Reason, e.AttemptID)
	}
	list = cmp.Or(list, it.Before())
	s.Tasks, e.List = s.For(list), list.Key()
	if position := it.Match(list)[it.Position]; position >= 0 {
		memory.Identity, memory.List = list.Identities()[position], list.Key()
		s.Tasks[memory.ID] = memory
	}
	return s.Add(e)
}

// Add puts an iteration in the history. The gates' output is left to the receipts.
func (s *State) Add(entry Entry) error {
	entry.Gates, entry.Summary, entry.Verification = nil, "", withoutDiffs(entry.Verification)
	data, err := json.MarshalIndent(entry, entryIndent, "  ")
	s.history = append(s.history, data)
	return err
}

// IsNew reports whether nothing has been done in this clone yet.
func (s *State) IsNew() bool { return len(s.history) == 0 && len(s.Tasks) == 0 }

// Has reports whether the history holds the attempt.
func (s *State) Has(attemptID string) bool {
	return slices.ContainsFunc(s.history, func(raw []byte) bool { return gjson.GetBytes(raw, "attempt_id").Str == attemptID })
}

// NextIteration returns a number that no iteration in the history has.
func (s *State) NextIteration() int {
	highest := 0
	for _, raw := range s.history {
		highest = max(highest, int(gjson.GetBytes(raw, "iteration").Int()))
	}
	return highest + 1
}

// Save writes the state to path.
func (s *State) Save(path string) error {
	if extra := len(s.history) - keptHistory; extra > 0 {
		if err := s.moveAside(olderHistory(path), extra); err != nil {
			return err
		}
		s.history = s.history[extra:]
	}
	if s.others == nil {
		s.others = map[string]json.RawMessage{}
	}
	if s.others["createdAt"] == nil {
		s.others["createdAt"] = json.RawMessage(strconv.Quote(time.Now().UTC().Format(time.RFC3339)))
	}
	file := s.ownKeys()
	for key, raw := range s.others {
		if _, own := file[key]; !own {
			file[key] = raw
		}
	}
	data, err := json.MarshalIndent(file, "", "  ")
	if err == nil {
		data, err = sjson.SetRawBytes(data, "history", s.historyText())
	}
	if err != nil {
		return err
	}
	return Replace(path, append(data, '\n'), PowerLoss)
}

// entryIndent is that of a history's entry in state.json.
const entryIndent = "    "

// historyText joins the entries as they were read or added. They are most of the file, and encoding them again would slow every iteration.
func (s *State) historyText() []byte {
	if len(s.history) == 0 {
		return []byte("[]")
	}
	return slices.Concat([]byte("[\n"+entryIndent), bytes.Join(s.history, []byte(",\n"+entryIndent)), []byte("\n  ]"))
}

func (s *State) ownKeys() map[string]any {
	s.Invocations = slices.DeleteFunc(s.Invocations, func(at time.Time) bool { return time.Since(at) > time.Hour })
	invocations := make([]float64, len(s.Invocations))
	for i, at := range s.Invocations {
		invocations[i] = float64(at.UnixMilli()) / 1000
	}
	own, attempts, blocked := ours{Version, map[string]Task{}, s.ByGates, s.Added, s.Unblocked}, map[string]int{}, map[string]json.RawMessage{}
	for id, task := range s.Tasks {
		if task.Title != "" {
			own.Tasks[id] = task
		}
		if task.Failures > 0 {
			attempts[id] = task.Failures
		}
		if task.Blocked != nil {
			blocked[id] = task.Blocked
		}
	}
	return map[string]any{
		"invocations": invocations, "noProgressStreak": s.Streak, "history": nil,
		"task_attempts": attempts, "blocked_tasks": blocked, "harness": own,
	}
}
