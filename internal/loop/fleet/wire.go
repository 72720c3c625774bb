// Package fleet is what the coordinator of a run and the workers on other machines say to each other.
//
// An order is one attempt, or one run of the checks, and is carried out at most once. Its [Ticket] and its [Status]
// are small, hold no code and no key, and go through Temporal, which only harness-fleet speaks to.
// All else is a [Parcel], on a ref of a git remote.
package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/attempt"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Version is that of every format here. Machines work together only if theirs is the same.
const Version = 1

// Program is the command that speaks to Temporal.
const Program = "harness-fleet"

// RefPrefix is where our refs are on the remote.
const RefPrefix = "refs/harness/fleet/"

// A Server says where a pool is. What is empty is left to Temporal's own variables and profiles.
type Server struct {
	Address   string `json:"address,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Queue     string `json:"queue"`
	Trusted   bool   `json:"trusted,omitempty"` // the address may be given the user's credentials
}

// WorkerCommand returns the command that adds a worker with some agents to the pool.
func (s Server) WorkerCommand(agents ...string) string {
	command := Program + " worker"
	if s.Address != "" {
		command += " --temporal " + quote.Shell(s.Address)
	}
	if s.Namespace != "" {
		command += " --namespace " + quote.Shell(s.Namespace)
	}
	if s.Queue != config.Default().Fleet.Queue {
		command += " --queue " + quote.Shell(s.Queue)
	}
	command += " --repo URL"
	if len(agents) > 0 {
		command += " --agent " + quote.Shell(strings.Join(agents, ","))
	}
	return command
}

// A Request is a line that `harness-fleet relay` reads. With a ticket it is answered until the order is over, and without one once, with the pool.
type Request struct {
	Version int     `json:"version"`
	Call    int     `json:"call,omitempty"` // numbers it, for its replies
	Server  Server  `json:"server"`
	Ticket  *Ticket `json:"ticket,omitempty"`
	Cancel  bool    `json:"cancel,omitempty"` // the order of an earlier request with this number is to end
	Leave   bool    `json:"leave,omitempty"`  // that request needs no more replies
	Drop    bool    `json:"drop,omitempty"`   // the ticket's order is to end without its worker's answer, which has one reply
}

// A Reply is a line that the relay writes. An error is the last for its request.
type Reply struct {
	Call   int    `json:"call"`
	Status Status `json:"status,omitzero"`
	Pool   Pool   `json:"pool,omitzero"`
	Error  string `json:"error,omitempty"`
}

// A Ticket names an order, and says what a worker must have to take it.
type Ticket struct {
	Version   int           `json:"version"`
	ID        string        `json:"id"`               // its ref is RefPrefix and this
	Parcel    string        `json:"parcel,omitempty"` // the commit that was put there
	Repo      string        `json:"repo"`             // a [RepoKey]
	Agents    []string      `json:"agents,omitempty"` // the first does the work; none for a run of the checks
	Sandbox   bool          `json:"sandbox,omitempty"`
	Avoid     []string      `json:"avoid,omitempty"` // the workers that may not take it
	LostAfter time.Duration `json:"lostAfter"`       // the silence after which its worker is given up
}

// A Status is how an order stands.
type Status struct {
	Version int                `json:"version"`
	Machine string             `json:"machine,omitempty"` // empty until a worker has taken it
	Phase   protocol.WorkPhase `json:"phase,omitempty"`
	Tool    string             `json:"tool,omitempty"`   // only its name, since its arguments may be code
	Tip     string             `json:"tip,omitempty"`    // the last parcel that was pushed
	Events  int                `json:"events,omitempty"` // how many that has
	Bills   []Bill             `json:"bills,omitempty"`
	Over    bool               `json:"over,omitempty"`
	Done    bool               `json:"done,omitempty"`    // it ended in time, so the report at Tip counts
	Passed  bool               `json:"passed,omitempty"`  // that report says so, which is known here before it has been fetched
	CutOff  string             `json:"cutOff,omitempty"`  // a worker that has the order, or wanted it, and can't reach the remote
	Trouble string             `json:"trouble,omitempty"` // why the server can't be asked just now
}

// An Order is all that a worker is told.
type Order struct {
	Spec    attempt.Spec        `json:"spec"`
	Folder  string              `json:"folder"` // the project's, from the top of the repository
	Base    string              `json:"base"`   // the commit to work on
	Racer   string              `json:"racer,omitempty"`
	Entry   records.Entry       `json:"entry"`
	Session protocol.OpenParams `json:"session"` // with no agent, the default session
	Told    []string            `json:"told,omitempty"`
	Passes  records.Passes      `json:"passes,omitempty"` // of the gates on Base
	Check   *records.Result     `json:"check,omitempty"`  // if set, no agent works: Base is verified again as this work
}

// A Parcel is an order, and what has come of it so far. The coordinator makes its ref, and the worker
// only moves it from where it last left it, so a worker that comes back late can't bring a ref back.
type Parcel struct {
	Version int               `json:"version"`
	Order   Order             `json:"order"`
	Work    string            `json:"work"` // the commit that has the work so far
	Machine string            `json:"machine,omitempty"`
	Bills   []Bill            `json:"bills,omitempty"`
	Events  []json.RawMessage `json:"events,omitempty"`
	Report  *Report           `json:"report,omitempty"`
	Closed  bool              `json:"closed,omitempty"` // the coordinator has given the order up
}

// A Report is the end of an order.
type Report struct {
	Result   records.Result    `json:"result"`
	Notes    string            `json:"notes,omitempty"`    // what the agent added to the progress file
	Receipts map[string][]byte `json:"receipts,omitempty"` // by their paths from the project
	Passes   records.Passes    `json:"passes,omitempty"`   // of the gates on the work, if it stands
	Limit    *protocol.Failure `json:"limit,omitempty"`    // that the agent met on this machine
	Until    time.Time         `json:"until,omitzero"`     // when the machine offers that agent again
}

// A Worker is a member of the pool. Its fields keep their meaning in every version, so that any can name it.
type Worker struct {
	Version int      `json:"version"`
	Release string   `json:"release"`
	Name    string   `json:"name"`
	Slots   int      `json:"slots"`
	Repos   []string `json:"repos"` // each a [RepoKey]
	Agents  []string `json:"agents"`
	Sandbox bool     `json:"sandbox"` // it can confine an attempt

	Confines bool                 `json:"confines,omitempty"` // and does so even if the run does not ask
	Busy     int                  `json:"busy,omitempty"`     // the slots that are in use
	Limited  map[string]time.Time `json:"limited,omitempty"`  // until when it takes no work for an agent
	State    State                `json:"state,omitempty"`
	SeenAt   time.Time            `json:"seenAt,omitzero"`
}

// A State says whether a worker takes orders.
type State string

// The states. A worker says all but Silent of itself.
const (
	Serving  State = "serving"
	Draining State = "draining"
	Gone     State = "gone"
	Silent   State = "silent"
)

// SilentAfter is how old a worker's last word may be before it counts as [Silent].
const SilentAfter = 20 * time.Second

// Takes reports whether the worker has all that a ticket asks for.
func (w Worker) Takes(t Ticket) bool {
	lacking := func(agent string) bool { return !slices.Contains(w.Agents, agent) }
	return w.Version == t.Version && slices.Contains(w.Repos, t.Repo) && (w.Sandbox || !t.Sandbox) &&
		!slices.ContainsFunc(t.Agents, lacking) && !slices.Contains(t.Avoid, w.Name)
}

// A Pool is the workers that the server has lately heard from.
type Pool struct {
	Version int      `json:"version"`
	Workers []Worker `json:"workers"`
}

// Takers returns the workers that are serving, and have all that a ticket asks for.
func (p Pool) Takers(t Ticket) []Worker {
	return slices.DeleteFunc(slices.Clone(p.Workers), func(w Worker) bool { return w.State != Serving || !w.Takes(t) })
}

// RepoKey names a repository by its address, whichever protocol and login a machine uses for it. It reveals neither.
func RepoKey(address string) string {
	if u, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		address = strings.ToLower(u.Hostname()) + u.Path
	} else if host, path, short := strings.Cut(address, ":"); short && len(host) > 1 && !strings.Contains(host, "/") {
		address = strings.ToLower(host[strings.LastIndex(host, "@")+1:]) + "/" + strings.TrimPrefix(path, "/")
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.TrimSuffix(strings.TrimRight(address, "/"), ".git"))))
}

// CheckVersion refuses what another version has written.
func CheckVersion(what string, version int) error {
	if version == Version {
		return nil
	}
	return fmt.Errorf("%s has version %d of the fleet's formats, and this program has %d; install the same release of harness and %s everywhere", what, version, Version, Program)
}
