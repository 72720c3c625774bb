package git

import (
	"cmp"
	"slices"
	"strings"
)

// AttemptTrailer is the key of the trailer that says which attempt of the loop a commit came from.
const AttemptTrailer = "Harness-Attempt"

// A Logged is a commit in the history.
type Logged struct {
	ID, Subject, Attempt string
	Merge                bool
}

// Since returns the commits that tip has and the commit base has not, oldest first.
func (r *Repo) Since(base, tip string) ([]Logged, error) {
	if tip == base {
		return nil, nil
	}
	args := []string{"log", "-z", "--reverse", "--no-show-signature", "--format=%H %P%n%s%n%(trailers:key=" + AttemptTrailer + ",valueonly)", tip}
	if base != "" {
		args = append(args, "^"+base)
	}
	out, err := r.ask(append(args, "--")...)
	return commitsIn(out), err
}

// Contains reports whether HEAD has the commit that ref names.
func (r *Repo) Contains(ref string) bool { return r.Holds("HEAD", ref) }

// Holds reports whether the commit tip has another in its history.
func (r *Repo) Holds(tip, commit string) bool {
	_, err := r.ask("merge-base", "--is-ancestor", "--end-of-options", commit, tip)
	return err == nil
}

// IsReverted reports whether a later commit of HEAD's says that it takes one back.
func (r *Repo) IsReverted(commit string) bool {
	found, _ := r.ask("rev-list", "-1", "--grep=^This reverts commit .*"+commit, "HEAD", "^"+commit, "--")
	return found != ""
}

// Attempted returns the commit of HEAD's that an attempt of the loop ended in, and the level in its trailer. Both are empty if there is none.
// Two clones can give an attempt the same id within one second. Its commit is then the one that adds line to a file.
func (r *Repo) Attempted(attemptID, line string) (commit, level string) {
	log := []string{"log", "-z", "--no-show-signature", "--fixed-strings", "--grep=" + AttemptTrailer + ": " + attemptID, "--format=%H %(trailers:key=Harness-Verification,valueonly)"}
	out, _ := r.ask(append(log, "-2", "HEAD", "--")...) // if git can't say, there is none
	if len(fields(out)) > 1 {
		adding, _ := r.ask(append(log, "-1", "--no-textconv", "-S"+line, "HEAD", "--")...)
		out = cmp.Or(adding, out)
	}
	first, _, _ := strings.Cut(out, "\x00")
	commit, level, _ = strings.Cut(first, " ")
	return commit, strings.TrimSpace(level)
}

// Message returns all of a commit's message.
func (r *Repo) Message(commit string) (string, error) {
	message, err := r.ask("log", "-1", "--no-show-signature", "--format=%B", "--end-of-options", commit, "--")
	return strings.TrimSpace(message), err
}

// Changed returns the paths that differ between two commits, sorted. An empty commit stands for no files.
func (r *Repo) Changed(from, to string) ([]string, error) {
	if from == to {
		return nil, nil
	}
	changes, err := r.changes("diff-tree", r.treeOf(from), r.treeOf(to))
	return pathsOf(changes), err
}

// A treeChange is one line of git's raw diff. Each side is a mode and an object, which are zeros where there is no file.
type treeChange struct{ path, old, new string }

func (c treeChange) added() bool      { return IsRemoval(c.old) }
func (c treeChange) oldEntry() string { return c.old + "\t" + c.path }
func (c treeChange) newEntry() string { return c.new + "\t" + c.path }

func pathsOf(changes []treeChange) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.path
	}
	slices.Sort(paths)
	return paths
}

func (r *Repo) changes(verb string, args ...string) ([]treeChange, error) {
	out, err := r.ask(slices.Concat([]string{verb, "-r", "-z", "--no-renames", "--ignore-submodules=none"}, args, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	return changesIn(out), nil
}

// treeOf returns commit or, before the first one, the empty tree.
func (r *Repo) treeOf(commit string) string {
	if commit == "" {
		commit, _ = r.ask("hash-object", "-t", "tree", "--stdin") // if that fails, so does the command that it is for
	}
	return commit
}
