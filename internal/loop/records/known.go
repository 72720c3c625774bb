package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/loop/verify/results"
)

const (
	keptTrees = 64
	// keptFor is short, since what is installed may change without a change to the tree.
	keptFor = 12 * time.Hour
)

// Known remembers what gates did, by the key of the tree that they ran on. It is only a cache, so nothing about it is an error.
// Get, Put and Wait may be called on a nil one, which remembers nothing.
type Known struct {
	dir     string
	writing sync.Mutex
}

// Known returns the project's remembered results.
func (p Private) Known() *Known { return KnownIn(filepath.Join(p.Dir, "results")) }

// KnownIn returns those that are kept in a folder, whose parent must exist.
func KnownIn(dir string) *Known { return &Known{dir: dir} }

type knownTree struct {
	Version int                 `json:"version"`
	Runs    map[string]knownRun `json:"runs"` // by a hash of the line, which may hold a secret
}

type knownRun struct {
	At time.Time `json:"at"`
	results.Run
}

func hashOf(line string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(line))) }

func (k *Known) read(tree string) knownTree {
	var stored knownTree
	if ReadJSON(filepath.Join(k.dir, tree+".json"), &stored) != nil || stored.Runs == nil {
		return knownTree{Version, map[string]knownRun{}}
	}
	return stored
}

// Get returns what is known of some lines on a tree.
func (k *Known) Get(tree string, lines []string) map[string]results.Run {
	runs := map[string]results.Run{}
	if k == nil {
		return runs
	}
	k.Wait()
	stored := k.read(tree)
	for _, line := range lines {
		if run := stored.Runs[hashOf(line)]; time.Since(run.At) < keptFor {
			runs[line] = run.Run
		}
	}
	return runs
}

// Put adds what some lines did on a tree, and forgets the oldest trees.
func (k *Known) Put(tree string, runs map[string]results.Run) {
	if k == nil || len(runs) == 0 {
		return
	}
	k.change(tree, func(stored map[string]knownRun) {
		for line, run := range runs {
			stored[hashOf(line)] = knownRun{time.Now().UTC(), run}
		}
	})
}

// Passes say when gates passed on some tree, by the hashes of their lines. They are only of gates that
// ran no tests, as a linter does, since which tests run or are skipped may differ from machine to machine.
type Passes map[string]time.Time

// Passes returns what another machine may take for known of a tree.
func (k *Known) Passes(tree string) Passes {
	k.Wait()
	passes := Passes{}
	for line, run := range k.read(tree).Runs {
		if reflect.DeepEqual(run.Run, results.Run{Seconds: run.Seconds, Copy: run.Copy}) {
			passes[line] = run.At
		}
	}
	return passes
}

// Adopt adds another machine's passes, where this one has no result of its own.
func (k *Known) Adopt(tree string, passes Passes) {
	k.change(tree, func(stored map[string]knownRun) {
		for line, at := range passes {
			if time.Since(stored[line].At) >= keptFor {
				stored[line] = knownRun{At: at}
			}
		}
	})
}

// change returns before the file is written, since no verdict depends on that.
func (k *Known) change(tree string, change func(map[string]knownRun)) {
	k.writing.Lock()
	stored := k.read(tree)
	change(stored.Runs)
	data, _ := json.Marshal(stored) // plain values can't fail
	go func() {
		defer k.writing.Unlock()
		if _, err := os.Stat(filepath.Dir(k.dir)); err == nil && replace(filepath.Join(k.dir, tree+".json"), data, 0o600, Crash) == nil {
			k.forgetOldest()
		}
	}()
}

// Wait returns once all that has been added is on disk.
func (k *Known) Wait() {
	if k != nil {
		k.writing.Lock()
		defer k.writing.Unlock()
	}
}

func (k *Known) forgetOldest() {
	entries, _ := os.ReadDir(k.dir)
	if len(entries) < 2*keptTrees {
		return
	}
	written := func(entry os.DirEntry) int64 {
		if info, err := entry.Info(); err == nil {
			return info.ModTime().UnixNano()
		}
		return 0
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return cmp.Compare(written(b), written(a)) })
	for _, entry := range entries[keptTrees:] {
		_ = os.Remove(filepath.Join(k.dir, entry.Name()))
	}
}
