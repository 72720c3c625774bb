package records

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/protocol"
)

// A Run says that a run or a step is under way or, once nobody holds the lock, that it was interrupted.
type Run struct {
	Version   int                     `json:"version"`
	RunID     string                  `json:"runId"`
	PID       int                     `json:"pid"`
	StartedAt time.Time               `json:"startedAt"`
	Params    protocol.RunParams      `json:"params"`
	Mode      protocol.PermissionMode `json:"permissionMode,omitempty"` // of its session
	Session   string                  `json:"session,omitempty"`        // also if that is a default one, which Params does not name
	List      string                  `json:"list,omitempty"`           // that it was given in place of the one in the settings
	SeenAt    time.Time               `json:"seenAt"`                   // when its daemon was last alive
	Elapsed   float64                 `json:"elapsedSeconds"`
	Live      map[int]Spend           `json:"live,omitempty"`     // by the iterations that have not ended
	Told      []string                `json:"told,omitempty"`     // what the user has said during it
	Reported  bool                    `json:"reported,omitempty"` // its client went away, and it ended in good order

	Sandbox      bool     `json:"sandbox,omitempty"`
	RefusedHosts []string `json:"refusedHosts,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
}

// Pulse is how often a run notes that it is alive. After a crash, that tells the agent's edits from the user's later ones.
const Pulse = time.Second

// RunFile returns the path of a run's record.
func (p Private) RunFile() string { return filepath.Join(p.Dir, "run.json") }

// StepFile returns the path of a lone step's record. It is apart, so that a step leaves an interrupted run as it is.
func (p Private) StepFile() string { return filepath.Join(p.Dir, "step.json") }

// NewID returns an id that sorts by time.
func NewID() string {
	now := time.Now().UTC()
	return strings.ReplaceAll(now.Format("20060102-150405.000"), ".", "") + "-" + strings.ToLower(rand.Text()[:4])
}

// LastSeen returns when the daemon that left an iteration's file was last alive.
// It also gives the iteration's entry what its turns had spent by then.
func (p Private) LastSeen(file string, e *Entry) (seen time.Time) {
	if info, err := os.Stat(file); err == nil {
		seen = info.ModTime().UTC()
	}
	for _, path := range []string{p.RunFile(), p.StepFile()} {
		var run Run
		if ReadJSON(path, &run) != nil || run.RunID != e.RunID {
			continue
		}
		if run.SeenAt.After(seen) {
			seen = run.SeenAt
		}
		if spend := run.Live[e.Iteration]; spend.Tokens() >= e.Tokens() && (spend.Usage != nil || spend.CostUSD != nil) {
			e.Spend = spend
		}
	}
	return seen
}
