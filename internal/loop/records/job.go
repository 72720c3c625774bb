package records

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
)

// A Job is one task, with the list and the settings as they were before any agent started on it.
type Job struct {
	Number    int            `json:"number"` // of the iteration
	AttemptID string         `json:"attemptId"`
	Position  int            `json:"position"` // of the task, in List
	ListPath  string         `json:"listPath"` // from the project, if it is inside
	Format    tasks.Format   `json:"format"`
	List      []byte         `json:"list"`
	Settings  *config.Config `json:"settings"` // without the runners, whose environments may hold keys
	RunID     string         `json:"runId"`
	Commits   bool           `json:"commits"`             // the loop commits the work
	Branch    string         `json:"branch,omitempty"`    // on which a worker's work lands
	Publishes bool           `json:"publishes,omitempty"` // the work is to get a pull request
	Round     *Round         `json:"round,omitempty"`     // it is for a pull request, whose task is in no list of the project's
	Sandbox   bool           `json:"sandbox,omitempty"`   // all that works on it is confined

	Fleet *Assignment `json:"fleet,omitempty"` // other machines work on it

	before *tasks.List
}

// An Assignment is what a job has that is given to a fleet.
type Assignment struct {
	Orders string `json:"orders"` // starts the ids of its orders
	Grant  Grant  `json:"grant"`  // for each of its attempts
}

// A Grant is a part of a run's budget. A limit of 0 is none.
type Grant struct {
	USD    float64       `json:"usd,omitempty"`
	Tokens int64         `json:"tokens,omitempty"`
	Time   time.Duration `json:"time,omitempty"` // what was left of the run's when the job was made
}

// AttemptID names an iteration. The names sort by time.
func AttemptID(began time.Time, number int) string {
	return fmt.Sprintf("%s-iter%04d", began.UTC().Format("20060102T150405Z"), number)
}

// NewJob returns the job for the task at a position of list.
func NewJob(p Project, settings *config.Config, list *tasks.List, position int) Job {
	frozen := *settings
	frozen.Runners, frozen.Ignored = nil, nil
	return Job{
		Position: position, ListPath: cmp.Or(paths.Inside(p.Dir, list.Path), list.Path), Format: list.Format, List: list.Source,
		Settings: &frozen, before: list,
	}
}

// Parse makes a job that was read from JSON ready for use.
func (j *Job) Parse() error {
	if j.before != nil {
		return nil
	}
	list, err := tasks.Parse(j.ListPath, j.Format, j.List)
	if err != nil {
		return err
	}
	if j.Position < 0 || j.Position >= len(list.Tasks) {
		return fmt.Errorf("%s has no task at position %d", j.ListPath, j.Position)
	}
	j.before = list
	return nil
}

// Under returns the same job under a later version of its list, or nil if that lacks the task.
func (j *Job) Under(later *tasks.List) *Job {
	moved := *j
	moved.Position, moved.List, moved.before = j.Match(later)[j.Position], later.Source, later
	if moved.Position < 0 {
		return nil
	}
	return &moved
}

// Before returns the list as it was.
func (j *Job) Before() *tasks.List { return j.before }

// Task returns the task as it was.
func (j *Job) Task() *tasks.Task { return &j.before.Tasks[j.Position] }

// Identity returns what tells the task from the others.
func (j *Job) Identity() tasks.Identity { return j.before.Identities()[j.Position] }

// Name names the task in a message.
func (j *Job) Name() string {
	return fmt.Sprintf("task %s (%s)", quote.Line(j.Task().ID, 100), quote.Line(j.Task().Title, 200))
}

// Match returns where each task of the list as it was stands in a later version, or -1.
func (j *Job) Match(later *tasks.List) []int { return later.Match(j.before.Identities()) }

// CommitMessage returns the message for the task's commit.
func (j *Job) CommitMessage() string {
	template := cmp.Or(strings.TrimSpace(j.Settings.Git.CommitTemplate), config.Default().Git.CommitTemplate)
	id, title := quote.Line(j.Task().ID, 100), quote.Line(j.Task().Title, 200)
	return strings.NewReplacer("{story_id}", id, "{task_id}", id, "{title}", title, "{subject}", asSubject(title)).Replace(template)
}

// BranchName returns the name for a branch of the task's own.
func (j *Job) BranchName() string {
	return j.Settings.Git.BranchPrefix + strings.ToLower(Slug(j.Task().ID+" "+j.Task().Title))
}
