package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
)

// Marked returns env so that the commits made in it can be told from all others by [Repo.Moves].
func Marked(env []string, mark string) []string { return proc.Setenv(env, "GIT_REFLOG_ACTION="+mark) }

// Moves say who moved HEAD, and over which files.
type Moves struct {
	Marked []string // the commits that were made with the mark, oldest first
	Others []string // the paths that differ for any other commit, amend, pull or reset
	Pulled []string // those of Others that differ for anything but a commit made here

	Visited []string // where HEAD stood after each move that lacks the mark
}

// Moves reads from the reflog how HEAD came from one commit to another. What the reflog can't tell is others' doing.
// size is the reflog's at that time, or 0. HEAD may have come back to the commit since.
func (r *Repo) Moves(from, to, mark string, size int64) (m Moves, err error) {
	out, _ := r.ask("log", "--walk-reflogs", "-n", "500", "-z", "--no-show-signature", "--format=%H%n%gs%n%s", "HEAD", "--")
	entries := reflogIn(out)
	end := slices.IndexFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, from+"\n") })
	if added := r.reflogEntriesSince(size); added < len(entries) && strings.HasPrefix(entries[added], from+"\n") {
		end = added
	}
	if end < 0 && from == "" {
		end = len(entries)
	}
	entries = append([]string{to + "\n\n"}, entries[:max(end, 0)]...)
	for _, entry := range slices.Backward(entries) {
		lines := strings.SplitN(entry, "\n", 3)
		commit, action, subject := lines[0], lines[1], lines[2]
		if said, marked := strings.CutPrefix(action, mark+": "); marked && strings.HasPrefix(subject, strings.TrimSpace(said)) {
			m.Marked, from = append(m.Marked, commit), commit
			continue
		}
		if action != "" && !strings.HasPrefix(action, mark) {
			m.Visited = append(m.Visited, commit)
		}
		changed, changedErr := r.Changed(from, commit)
		if !strings.HasPrefix(action, "commit") {
			m.Pulled = append(m.Pulled, changed...)
		}
		m.Others, from, err = append(m.Others, changed...), commit, cmp.Or(err, changedErr)
	}
	return m, err
}

func (r *Repo) reflogEntriesSince(size int64) int {
	log, _ := os.ReadFile(filepath.Join(r.GitDir, "logs", "HEAD")) // there need be none
	return bytes.Count(log[min(size, int64(len(log))):], []byte("\n"))
}

// ReflogSize grows with every commit, checkout, reset and stash in the work tree.
func (r *Repo) ReflogSize() int64 {
	info, err := os.Stat(filepath.Join(r.GitDir, "logs", "HEAD"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Undoes reports whether a file, as it is in the work tree, takes back most of what HEAD has gained in it since a commit.
func (r *Repo) Undoes(ctx context.Context, since, path string) bool {
	lines := func(args ...string) map[string]bool {
		args = slices.Concat([]string{"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--binary", "-U0", "HEAD"}, args, []string{"--"}, literal([]string{path}))
		out, _ := r.run(ctx, "", args...) // with no diff, the file counts as taking it all back
		changed := map[string]bool{}
		for line := range strings.Lines(out + "\n") {
			if (line[0] == '+' || line[0] == '-') && !strings.HasPrefix(line, "+++ ") && !strings.HasPrefix(line, "--- ") {
				changed[line] = true
			}
		}
		return changed
	}
	back, now := lines(r.treeOf(since)), lines()
	shared := 0
	for line := range back {
		if now[line] {
			shared++
		}
	}
	return len(now) == 0 || 2*shared > len(back)
}

// Show returns a file of HEAD as a checkout would write it, or nil if HEAD lacks it.
func (r *Repo) Show(ctx context.Context, path string) *[]byte {
	out, err := r.runRaw(ctx, "", "cat-file", "--filters", "HEAD:"+path)
	if err != nil {
		return nil
	}
	return new([]byte(out))
}

// Reveal writes those of the tracked paths that a sparse checkout has left out, so that they can be added to.
func (r *Repo) Reveal(ctx context.Context, paths []string) (err error) {
	for _, path := range paths {
		file := filepath.Join(r.Root, path)
		if _, statErr := os.Lstat(file); statErr == nil || !r.settings().isSet("core.sparsecheckout") {
			continue
		}
		if content := r.Show(ctx, path); content != nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, *content, 0o644))
		}
	}
	return err
}
