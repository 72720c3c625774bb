//go:build e2e && linux

package bench

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/testbed/rig"
)

const peerName = "the peer bridge"

// A size says how large a project is.
type size struct{ tasks, files, history int }

// project makes a repository whose agent is instant, with one gate and a commit for each task.
func project(b *testing.B, s size) *rig.Rig {
	r := rig.New(b, nil)
	list := []string{"## Tasks\n"}
	for i := range s.tasks {
		list = append(list, fmt.Sprintf("- [ ] Write part %d of the program\n  - It has a test", i))
	}
	r.Write(b, ".ralph/PRD.md", strings.Join(list, "\n")+"\n")
	r.Write(b, ".ralph/ralph.toml", `
[git]
auto_commit = true
[gates]
commands = ["true"]
[runners.instant]
argv = ["sh", "agent.sh", "-"]
`)
	r.Write(b, "agent.sh", `echo $$ >>work.txt; exec sed -i '0,/\[ \]/s//[x]/' .ralph/PRD.md`)
	r.Write(b, ".gitignore", ".ralph/logs\n.ralph/receipts\n.ralph/context\n.ralph/state.json\n")
	for i := range s.files {
		r.Write(b, fmt.Sprintf("src/%d/%d.txt", i/100, i), strings.Repeat(fmt.Sprintln("line of file", i), 50))
	}
	if s.history > 0 {
		var history []string
		for i := range s.history {
			history = append(history, fmt.Sprintf(`{"ts":"2026-01-01T00:00:00Z","iteration":%d,"agent":"instant","story_id":"0","return_code":0,"gates_ok":true}`, i+1))
		}
		r.Write(b, ".ralph/state.json", `{"history":[`+strings.Join(history, ",")+"]}")
	}
	r.Git(b, "init", "--quiet")
	r.Git(b, "config", "gc.auto", "0")
	r.Git(b, "add", "--all")
	r.Git(b, "commit", "--quiet", "--message", "Start")
	return r
}

func BenchmarkStatus(b *testing.B) {
	status := func(argv []string, tasks int) func() time.Duration {
		if argv == nil {
			return nil
		}
		c := spawn(b, project(b, size{tasks: tasks}), argv)
		return func() time.Duration {
			return timed(func() { require.EqualValues(b, tasks, c.call("status", nil).Get("total").Int()) })
		}
	}
	took := medians(201, status(harnessd(b), 1000), status(peer(b), 1000), status(harnessd(b), 10_000))
	against("`status`, 1,000 tasks", took[0], peerName, took[1])
	grown("`status`, 10,000 tasks", took[2], took[0])
}

// stepper returns a function that times a whole step. The steps' times, the first too, go into all.
func stepper(b *testing.B, argv []string, s size, all *[]time.Duration) func() time.Duration {
	if argv == nil {
		return nil
	}
	r := project(b, s)
	c := spawn(b, r, argv)
	c.call("ping", nil)
	commits := 1
	return func() time.Duration {
		took := timed(func() { c.call("step", object{"agent": "instant"}) })
		commits++
		require.Equal(b, strconv.Itoa(commits), r.Git(b, "rev-list", "--count", "HEAD"), "%s did not commit", argv[0])
		if all != nil {
			*all = append(*all, took)
		}
		return took
	}
}

const floorName = "the agent, the gate, `git add -A && git commit`"

// floor returns a function that times the least that a step could be, with nothing checked and nothing recorded.
func floor(b *testing.B, s size) func() time.Duration {
	r := project(b, s)
	return func() time.Duration {
		return timed(func() {
			require.NoError(b, r.Command("sh", "-c", "sh agent.sh - && sh -c true && git add -A && git commit -qm Step").Run())
		})
	}
}

const safeFloorName = "the floor with two keepers, one `git status` and three synced records"

// safeFloor adds to the floor only the waits without which a step could leave a process, miss a cheat or lose work in a crash.
// The keepers are started ahead, as a step's are, and the commit is still git's own.
func safeFloor(b *testing.B, s size) func() time.Duration {
	r := project(b, s)
	kept := func(argv ...string) {
		code, err := proc.Run(b.Context(), proc.Command{Argv: argv, Dir: r.Dir, Env: r.Env}, nil, nil, nil)
		require.NoError(b, err)
		require.Zero(b, code)
	}
	record := func() {
		require.NoError(b, records.Replace(filepath.Join(r.Dir, ".ralph/state.json"), []byte("{}"), records.PowerLoss))
	}
	return func() time.Duration {
		return timed(func() {
			defer proc.Expect()()
			record()
			kept("sh", "agent.sh", "-")
			defer proc.Expect()()
			require.NoError(b, r.Command("git", "--no-optional-locks", "status", "--porcelain").Run())
			kept("sh", "-c", "true")
			record()
			require.NoError(b, r.Command("git", "add", "-A").Run())
			require.NoError(b, r.Command("git", "commit", "-qm", "Step").Run())
			record()
		})
	}
}

func BenchmarkSmallStep(b *testing.B) {
	small := size{tasks: 40, files: 10}
	took := medians(31, stepper(b, harnessd(b), small, nil), stepper(b, peer(b), small, nil), floor(b, small), safeFloor(b, small))
	against("a whole step, small repository", took[0], peerName, took[1])
	above("the same", took[0], floorName, took[2])
	above("the same", took[0], safeFloorName, took[3])
}

func BenchmarkLongHistory(b *testing.B) {
	took := medians(11, stepper(b, harnessd(b), size{40, 10, 1000}, nil), stepper(b, harnessd(b), size{40, 10, 10_000}, nil))
	grown("a whole step, 10,000 iterations of history", took[1], took[0])
}

func BenchmarkLargeStep(b *testing.B) {
	large := size{tasks: 40, files: 20_000}
	var ours, theirs []time.Duration
	took := medians(7, stepper(b, harnessd(b), large, &ours), stepper(b, peer(b), large, &theirs), floor(b, large))
	against("a whole step, 20,000 files", took[0], peerName, took[1])
	above("the same", took[0], floorName, took[2])
	against("the first such step in a repository", ours[0], peerName, append(theirs, 0)[0])
	b.Run("tenfold", func(b *testing.B) {
		grown("a whole step, 200,000 files", medians(3, stepper(b, harnessd(b), size{tasks: 40, files: 200_000}, nil))[0], took[0])
	})
}
