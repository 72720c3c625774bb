package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
)

// ErrMoved says that the branch is no longer where it was seen, so nothing was changed.
var ErrMoved = errors.New("the branch has moved")

// advance moves the branch to a commit that was built in x, and makes the user's index agree with it.
func (r *Repo) advance(ctx context.Context, m move, commit string, x *Index) error {
	on := m.on
	unlock, err := r.lockIndex(ctx, on)
	if err != nil {
		return err
	}
	defer unlock()
	if now, _ := os.Stat(r.indexFile()); !x.dropped && sameVersion(x.source, now) {
		if err = r.moveBranch(m, commit, x); err == nil {
			r.noteCommit(on, commit, x)
		}
		return err
	}
	next, err := r.copyIndex()
	if err != nil {
		return err
	}
	defer next.Close()
	changes, err := r.changes("diff-tree", r.treeOf(on.Commit), commit)
	if err = errors.Join(err, next.setEntries(ctx, newEntries(changes))); err != nil {
		return err
	}
	return r.moveBranch(m, commit, next)
}

// lockIndex takes git's own lock on the index, which keeps the user's git from committing or
// checking out between our move of the branch and of the index. It returns [ErrMoved] if HEAD is not on.
func (r *Repo) lockIndex(ctx context.Context, on Head) (unlock func(), err error) {
	path, began := r.indexFile()+".lock", time.Now()
	for {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err == nil {
			_ = file.Close() // nothing was written
			break
		}
		if !errors.Is(err, fs.ErrExist) || !worthWaitingFor(path, began) || ctx.Err() != nil {
			return nil, fmt.Errorf("%w; if no other git is running, delete that file", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
	unlock = func() { _ = os.Remove(path) } // if it stays, the next git's error names it
	if r.Head() != on || r.Unfinished() != "" {
		unlock()
		return nil, ErrMoved
	}
	return unlock, nil
}

// worthWaitingFor reports whether a lock may still be in use. Git writes the
// index into it before it runs a commit's hooks and editor, which can take minutes.
func worthWaitingFor(lock string, since time.Time) bool {
	const smallestIndex = 32 // a header and a checksum
	info, err := os.Stat(lock)
	return err != nil || time.Since(since) < 3*time.Second || info.Size() >= smallestIndex && time.Since(info.ModTime()) < 10*time.Minute
}

// A move is git waiting to be told where a branch is to go. Until then it holds no lock.
type move struct {
	on     Head
	finish func(order string) error
}

func (r *Repo) beginMove(on Head, reason string) move {
	reason, _, _ = strings.Cut(reason, "\n")
	return move{on, startEarly(r.quiet([]string{"update-ref", "--no-deref", "-m", reason, "-z", "--stdin"}))}
}

// drop ends a move, whether or not it was made.
func (m move) drop() { _ = m.finish("") }

// to is the compare-and-swap.
func (m move) to(commit string) error {
	ref := "HEAD"
	if m.on.Branch != "" {
		ref = "refs/heads/" + m.on.Branch
	}
	if m.on.Commit == "" {
		return m.finish(joined([]string{"create " + ref, commit}))
	}
	return m.finish(joined([]string{"update " + ref, commit, m.on.Commit}))
}

// moveBranch makes the move, and makes next the user's index. It needs the index's lock.
func (r *Repo) moveBranch(m move, commit string, next *Index) error {
	if r.ours { // after a crash between the two, a staged change is harmless, where a stale index would undo the commit
		if err := os.Rename(next.File(), r.indexFile()); err != nil {
			return err
		}
	}
	err := m.to(commit)
	if err != nil && r.Head() != m.on {
		return ErrMoved
	}
	if err != nil || r.ours {
		return err
	}
	return os.Rename(next.File(), r.indexFile())
}
