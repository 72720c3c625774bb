package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seed  = flag.Uint64("seed", 1, "picks what each of the soak's users does")
	steps = flag.Int64("steps", 400, "how many iterations the soak starts")
)

// heapSlack is what a daemon at rest may have gained: caches fill, and the runtime's own tables never shrink.
const heapSlack = 2 << 20

// ledgerPool is how many descriptors the ledger may keep: one for each connection
// that was ever open at once, which SQLite uses again, two logs and the shared memory.
const ledgerPool = 8

type soak struct {
	*audit
	chance *rand.Rand
	actors []*actor
}

// TestSoak gives half of its steps to one daemon, which must then be as it was.
// The rest go to daemons that are ended in mid-flight, in each way in turn.
// The seed fixes what each user chooses; how their requests interleave is up to the machine.
func TestSoak(t *testing.T) {
	s := newSoak(t)
	c := s.connect()
	c.call("step", params{"agent": "puppet", "model": "m0", "prompt": "ok"}) // opens the default session and the price list
	s.load(c, *steps/8, nil)
	// The first run opens the daemon's socket, which stays, so it belongs to how the daemon was.
	for !t.Failed() && !slices.ContainsFunc(s.actors, func(a *actor) bool { return a.hasRun }) {
		s.load(c, 10, nil)
	}
	before := s.rest(c, nil)
	s.load(c, *steps*3/8, nil)
	after := s.rest(c, &before)
	s.end(c, "end of input")

	daemons := 1
	endings := []string{"SIGKILL", "end of input", "client gone", "SIGTERM"}
	for ; (s.steps.Load() < *steps || daemons <= len(endings)) && !t.Failed(); daemons++ {
		c := s.connect()
		s.load(c, 20+s.chance.Int64N(min(*steps/8, 200)+1), func() { s.end(c, endings[(daemons-1)%len(endings)]) })
	}
	require.False(t, t.Failed(), "seed %d", *seed)
	events := s.checkRecords()
	t.Logf("seed %d: %d steps, %d requests, %d events replayed, %d daemons; goroutines %d to %d, descriptors %d to %d, heap %d to %d KiB",
		*seed, s.steps.Load(), s.requests.Load(), events, daemons,
		before.Goroutines, after.Goroutines, len(before.Descriptors), len(after.Descriptors), before.HeapBytes>>10, after.HeapBytes>>10)
}

func newSoak(t *testing.T) *soak {
	s := &soak{
		audit:  &audit{world: newWorld(t), sent: map[string]map[int64]uint32{}, deleted: map[string]bool{}},
		chance: rand.New(rand.NewPCG(*seed, 0)),
	}
	for i, agent := range []string{
		"rogue", "rogue", "rogue", "rogue", "rogue", "rogue", "rogue-json", "rogue-json", "rogue-json", "rogue-tty", "rogue-tty", "puppet", "puppet",
	} {
		a := &actor{Rand: rand.New(rand.NewPCG(*seed, uint64(i+1))), agent: agent, dir: filepath.Join(s.root, fmt.Sprint("user", i))}
		a.isDefault, a.hasTasks = i == 0, i == 1 || i == 2
		require.NoError(t, os.Mkdir(a.dir, 0o700))
		if a.hasTasks {
			s.taskList(a.dir, 20+int(*steps/10), "test -s work.txt")
		}
		s.write(a.orders(), "ok")
		s.actors = append(s.actors, a)
	}
	s.write(filepath.Join(s.root, "orders"), "ok")
	return s
}

// load has every user act until count more steps have started, while the client now
// and then stops reading. If interrupt is not nil, it is called while they are still at it.
func (s *soak) load(c *wire, count int64, interrupt func()) {
	goal := s.steps.Load() + count
	busy := func() bool {
		select {
		case <-c.over:
			return false
		default:
			return s.steps.Load() < goal && !s.t.Failed()
		}
	}
	var acting sync.WaitGroup
	for _, a := range s.actors {
		if a.wire != c {
			a.wire, a.open = c, false
			if s.deleted[a.session] {
				a.session = ""
			}
		}
	}
	for _, a := range s.actors {
		acting.Go(func() {
			for busy() || interrupt != nil && !c.ending.Load() {
				a.act()
			}
		})
	}
	for pauses := rand.New(rand.NewPCG(*seed, s.chance.Uint64())); busy(); {
		time.Sleep(5 * time.Millisecond)
		if pauses.IntN(200) == 0 {
			c.stall.Store(pauses.Int64N(int64(time.Second / 2)))
		}
	}
	if interrupt != nil {
		interrupt()
	}
	acting.Wait()
}

// rest closes every session and returns the daemon's vitals, once they are no worse than before.
func (s *soak) rest(c *wire, before *vitals) (now vitals) {
	require.False(s.t, s.t.Failed(), "seed %d: %s", *seed, c.stderr.String())
	for _, a := range s.actors {
		// A project keeps what status has last parsed. Asking now makes that the same at each rest, whatever the users happened to ask.
		if a.hasTasks {
			if !a.open {
				a.openSession(false)
			}
			a.expectOK(a.call("status", a.with(params{})))
		}
		a.closeSession()
	}
	c.call("usage", params{"limit": 1})
	require.Len(s.t, s.processes(true), 1, "only the daemon may be left")
	var last vitals
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		last = now
		require.NoError(t, json.Unmarshal([]byte(c.call("agents/models", params{"agent": "puppet"}).Get("result.models.0.id").Str), &now))
		require.Equal(t, last.Goroutines, now.Goroutines, "it has yet to settle")
		if before != nil {
			assert.LessOrEqual(t, now.Goroutines, before.Goroutines, now.Stacks)
			assert.LessOrEqual(t, len(now.Descriptors), len(before.Descriptors), "%v, then %v", before.Descriptors, now.Descriptors)
			assert.LessOrEqual(t, now.OnLedger, ledgerPool)
			assert.LessOrEqual(t, now.HeapBytes, before.HeapBytes+heapSlack)
		}
	}, patience/9, 100*time.Millisecond)
	return now
}

// end ends a daemon, and checks what that kind of ending promises.
func (s *soak) end(c *wire, how string) {
	t := s.t
	c.ending.Store(true)
	switch how {
	case "SIGKILL":
		s.crashes.Add(1)
		require.NoError(t, c.cmd.Process.Kill())
		require.ErrorContains(t, c.wait(), "killed", c.stderr.String())
		require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Empty(t, s.processes(true)) }, patience, 50*time.Millisecond)
		return
	case "SIGTERM":
		require.NoError(t, c.cmd.Process.Signal(syscall.SIGTERM))
	case "client gone":
		require.NoError(t, c.stdout.Close())
		c.send("ping", nil) // a write that fails is how the daemon finds out
		c.closeInput()
	case "end of input":
		c.closeInput()
	}
	require.NoError(t, c.wait(), "%s: %s", how, c.stderr.String())
	require.Empty(t, s.processes(true), how)
	if how == "end of input" {
		require.Empty(t, c.awaited, "these requests got no reply")
		require.Zero(t, c.badLines)
	}
	// After a signal a slow client may miss the end, but not get it with something missing.
	if how == "end of input" || c.lastType == "bridge_stopped" {
		require.Equal(t, "bridge_stopped", c.lastType)
		require.Empty(t, c.pairs.unended(), how)
	}
}
