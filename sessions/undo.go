package sessions

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/store/snapshot"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// Undo takes back what an iteration changed, and returns its own changes. If one of those
// files has been edited since, or may be another session's work, it touches nothing and names the file.
func (s *Session) Undo(ctx context.Context, iteration int) (protocol.ChangesResult, error) {
	return s.UndoPaths(ctx, iteration, nil)
}

// Redo is the reverse of [Session.Undo].
func (s *Session) Redo(ctx context.Context, iteration int) (protocol.ChangesResult, error) {
	return s.RedoPaths(ctx, iteration, nil)
}

// UndoPaths is [Session.Undo] for some files or folders, which the caller thereby says are the iteration's. Nil stands for all.
func (s *Session) UndoPaths(ctx context.Context, iteration int, paths []string) (protocol.ChangesResult, error) {
	return s.restore(ctx, restoring{undo: true, verb: "undone", named: paths}, iteration)
}

// RedoPaths is the reverse of [Session.UndoPaths].
func (s *Session) RedoPaths(ctx context.Context, iteration int, paths []string) (protocol.ChangesResult, error) {
	return s.restore(ctx, restoring{verb: "put back", named: paths}, iteration)
}

// A restoring is an undo or a redo, or the part of one that is about one folder.
type restoring struct {
	pastFolder
	undo  bool
	verb  string
	named []string

	whole, chosen *snapshot.Diff // all that the turn changed, and the part to restore
}

func (s *Session) restore(ctx context.Context, r restoring, iteration int) (result protocol.ChangesResult, err error) {
	activity, err := s.BeginStep(nil)
	if err != nil {
		return result, err
	}
	defer activity.End()
	turn, err := s.pastTurn(iteration)
	if err != nil {
		return result, err
	}
	steps, err := s.prepare(turn, r)
	if err != nil {
		return result, err
	}
	return s.carryOut(ctx, protocol.ChangesResult{Iteration: turn.Iteration, Root: turn.Root}, steps)
}

// prepare returns what wanted comes to in each of a turn's folders. It touches no file.
func (s *Session) prepare(turn *pastTurn, wanted restoring) (steps []restoring, err error) {
	if err := turn.refusal(wanted.undo, s.Env()); err != nil {
		return nil, err
	}
	if wanted.named != nil && len(wanted.named) == 0 {
		return nil, invalid("paths: it is empty; leave it out for all of the turn's files")
	}
	named := turn.byFolder(wanted.named)
	for _, f := range turn.folders {
		r := wanted
		if r.pastFolder, r.named = f, named[f.Root]; f.After == "" || wanted.named != nil && r.named == nil {
			continue
		}
		from, to := r.Before, r.After
		if r.undo {
			from, to = to, from
		}
		if r.whole, err = r.diff(from, to); err != nil {
			return nil, err
		}
		if r.chosen, err = r.choose(r.whole); err != nil {
			return nil, err
		}
		steps = append(steps, r)
	}
	return steps, nil
}

// byFolder sorts the paths that a client has named by the root of the folder that each is in.
func (p *pastTurn) byFolder(paths []string) map[string][]string {
	sorted := map[string][]string{}
	for _, given := range paths {
		root, whole := p.Root, fspath.Resolve(p.Root, given)
		for _, f := range p.folders {
			if f.Root != p.Root && fspath.Within(whole, f.Root) {
				root, given = f.Root, whole
			}
		}
		sorted[root] = append(sorted[root], given)
	}
	return sorted
}

// carryOut takes the steps in order, unless one of them would lose an edit, and adds what they did to result.
func (s *Session) carryOut(ctx context.Context, result protocol.ChangesResult, steps []restoring) (protocol.ChangesResult, error) {
	var planned changeSet
	for _, r := range steps {
		planned.add(r.pastFolder, r.chosen)
	}
	for _, r := range steps {
		if edited := planned.series[r.Root].Conflicts(); len(edited) > 0 {
			return result, r.conflict(edited)
		}
		delete(planned.series, r.Root)
	}
	done := changeSet{ChangesResult: result}
	for _, r := range steps {
		pending := r.chosen.Pending()
		if len(pending.Files) == 0 && len(r.chosen.Files) > 0 || len(r.chosen.Files) == 0 && r.undone != nil {
			pending.Skipped = nil
		}
		if err := r.apply(ctx, pending); err != nil {
			return result, err
		}
		s.noteRestored(r, r.shown(pending.Paths()))
		done.add(r.pastFolder, pending)
		leftOut, message := r.explain(r.whole, pending, len(steps) == 1)
		done.LeftOut, done.Message = append(done.LeftOut, leftOut...), strings.TrimSpace(done.Message+" "+message)
	}
	return done.result(false)
}

// noteRestored tells the record, the agent and every client which files were written.
func (s *Session) noteRestored(r restoring, written []string) {
	if len(r.chosen.Files) > 0 {
		record := restored{Iteration: r.iteration, Undone: r.undo, Paths: r.chosen.Paths()}
		if r.way != "." {
			record.Root = r.Root
		}
		s.remember(turnRecord{Restored: &record})
	}
	if len(written) == 0 {
		return
	}
	s.news += fmt.Sprintf("[The user has %s your changes to %d file(s): %s.]\n\n", r.verb, len(written), quote.List(written))
	if r.undo {
		s.Emit(protocol.TurnUndone{Iteration: r.iteration, Paths: written})
	} else {
		s.Emit(protocol.TurnRedone{Iteration: r.iteration, Paths: written})
	}
}

// refusal returns why none of the turn can be restored, or nil.
func (p *pastTurn) refusal(undo bool, env []string) error {
	if p.After == "" && !p.Unbegun {
		return unusable("no_snapshot", "iteration %d was cut short, so its changes can't be told from later ones: session/diff shows them all", p.Iteration)
	}
	if !undo || len(p.taskCommits) == 0 {
		return nil
	}
	repo := git.Find(p.Root).With(env, 0)
	commits := slices.DeleteFunc(slices.Clone(p.taskCommits), func(commit string) bool { return repo == nil || !repo.Contains(commit) })
	if len(commits) == 0 {
		return nil
	}
	slices.Reverse(commits)
	return unusable("committed", "nothing was undone, as the task of iteration %d is committed: take it back with `harness reject TASK`, which also reopens it, or with `git revert %s`",
		p.Iteration, strings.Join(commits, " "))
}

// choose returns the part of the turn's diff that is to be restored.
func (r restoring) choose(whole *snapshot.Diff) (*snapshot.Diff, error) {
	others, unsure, kept := among(r.Doubts.Others), among(r.Doubts.Unsure), among(r.Doubts.Kept())
	wanted := func(path string) bool { return !others(path) && !unsure(path) && !kept(path) }
	due := func(path string) bool { return r.undone == nil || r.undone[snapshot.AsStored(path)] != r.undo }
	switch {
	case r.named != nil:
		isNamed, err := r.namedIn(whole)
		if err != nil {
			return nil, err
		}
		wanted = func(path string) bool { return isNamed(path) && !others(path) }
	case r.undo:
		if doubtful := slices.DeleteFunc(slices.Clone(r.Doubts.Unsure), func(path string) bool { return !due(path) }); len(doubtful) > 0 {
			return nil, r.askWhose(doubtful, whole.Only(func(path string) bool { return wanted(path) && due(path) }).Paths())
		}
	case r.undone != nil:
		wanted = due
	}
	skipped := map[string]bool{}
	for _, file := range whole.Skipped {
		skipped[file.Path] = r.named == nil
	}
	chosen := whole.Only(func(path string) bool { return skipped[path] || wanted(path) && due(path) })
	if r.named == nil && len(chosen.Files) == len(whole.Files) {
		return whole, nil // with the empty folders too
	}
	return chosen, nil
}

func (r restoring) askWhose(doubtful, own []string) error {
	const longest = 32 << 10 // past that, session/diff has the rest
	message := fmt.Sprintf("nothing was undone, as another session or the task loop was at work too, and may have written %s",
		quote.Line(strings.Join(r.shown(doubtful), ", "), longest))
	if len(own) > 0 {
		message += fmt.Sprintf("; surely this turn's own: %s", quote.List(r.shown(own)))
	}
	return unusable("unsure", "%s; undo again with the paths to take back", message)
}

// namedIn returns the test for the files that the caller has named, each of which must be one that the turn may have changed.
func (r restoring) namedIn(whole *snapshot.Diff) (func(string) bool, error) {
	others := among(r.Doubts.Others)
	byName := map[string][]string{}
	for _, path := range whole.Paths() {
		for name := snapshot.AsStored(path); !others(path); name = filepath.ToSlash(filepath.Dir(name)) {
			if byName[name] = append(byName[name], path); name == "." {
				break
			}
		}
	}
	for _, skipped := range whole.Skipped {
		byName[snapshot.AsStored(skipped.Path)] = []string{skipped.Path}
	}
	var paths []string
	for _, given := range r.named {
		name := filepath.Clean(given)
		if relative, err := filepath.Rel(r.Root, name); err == nil {
			name = relative
		}
		switch name = snapshot.AsStored(filepath.ToSlash(name)); {
		case others(name):
			return nil, invalid("paths: %.200q was written by another session or the task loop, and not by iteration %d", given, r.iteration)
		case given == "" || byName[name] == nil:
			return nil, invalid("paths: iteration %d did not change %.200q; its diff names the files, from %s", r.iteration, given, r.Root)
		}
		paths = append(paths, byName[name]...)
	}
	return among(paths), nil
}

// apply is a turn of its own, so that no other session takes what it writes for its agent's work.
func (r restoring) apply(ctx context.Context, diff *snapshot.Diff) error {
	turn := r.store.Begin()
	defer turn.Close()
	for _, path := range diff.Paths() {
		turn.Owns(filepath.Join(r.Root, path))
	}
	err := diff.Apply(context.WithoutCancel(ctx)) // a signal must not leave it half done
	if conflict, ok := errors.AsType[*snapshot.ConflictError](err); ok {
		return r.conflict(conflict.Paths)
	}
	return err
}

func (r restoring) conflict(paths []string) error {
	return unusable("conflict", "nothing was %s, as edits made since would be lost in %s: revert those first", r.verb, quote.List(r.shown(paths)))
}

// explain returns the files that were left as they are though they changed during the turn, and what to tell the user.
func (r restoring) explain(whole, done *snapshot.Diff, alone bool) (leftOut []string, message string) {
	var sentences []string
	leave := func(paths []string, format string) {
		paths = r.shown(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return r.undone[path] }))
		if leftOut = append(leftOut, paths...); len(paths) > 0 {
			sentences = append(sentences, fmt.Sprintf(format, quote.List(paths)))
		}
	}
	leave(r.Doubts.Others, "Left as the work of another session or the task loop: %s.")
	if r.undo && r.named == nil {
		leave(r.Doubts.Unnamed, "Left, since none of the agent's tools wrote it: %s. Name a file to undo it all the same.")
		leave(r.Doubts.Moved, "Left, since it came from an ignored path or from outside, and may be the only copy: %s. Move it back, or name it to undo it.")
		leave(r.Doubts.Unsaved, "Left, since it also has what you had typed and not saved: %s. Use your editor's undo, or name it to go back to what was on disk.")
	}
	if alone && len(done.Files) == 0 && len(whole.Files) > len(leftOut) {
		sentences = slices.Insert(sentences, 0, fmt.Sprintf("Nothing was changed: that is already %s.", r.verb))
	}
	return leftOut, strings.Join(sentences, " ")
}
