package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Span is commits that follow one another: those after From, up to To.
type Span struct{ From, To string }

// Spans groups commits, which are oldest first.
func (r *Repo) Spans(commits []string) (spans []Span, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	out, err := r.ask(slices.Concat([]string{"rev-list", "--no-walk=unsorted", "--parents", "--end-of-options"}, commits, []string{"--"})...)
	return spansIn(out), err
}

// Now returns the commit of HEAD's that stands for one which may have been rebased, or "". It goes by the author, the time and the subject.
func (r *Repo) Now(commit string) string {
	if r.Contains(commit) {
		return commit
	}
	const mark = "%at %ae %s"
	was, err := r.ask("log", "-1", "--no-show-signature", "--format="+mark, "--end-of-options", commit, "--")
	if err != nil {
		return ""
	}
	out, _ := r.ask("log", "--no-show-signature", "--format=%H "+mark, "HEAD", "^"+commit, "--")
	var found []string
	for line := range strings.SplitSeq(out, "\n") {
		if id, rest, _ := strings.Cut(line, " "); rest == was {
			found = append(found, id)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// A FileStat counts the lines that a span changes in a file. Both are 0 for one that is binary.
type FileStat struct {
	Path           string
	Added, Removed int
}

func (r *Repo) diffSpan(from, to string, without []string, options ...string) (string, error) {
	args := slices.Concat([]string{"-c", "core.quotePath=false", "diff-tree", "-r", "--no-renames", "--ignore-submodules=none"}, options, []string{r.treeOf(from), r.treeOf(to), "--"})
	for _, path := range without {
		args = append(args, ":(exclude,literal)"+path)
	}
	return runPlain(r.quiet(args), "")
}

// Stats lists the files that a span changes, but for some.
func (r *Repo) Stats(span Span, without []string) (stats []FileStat, err error) {
	out, err := r.diffSpan(span.From, span.To, without, "--numstat", "-z")
	return statsIn(out), err
}

// Patches returns a patch for each file of [Repo.Stats], in the same order.
func (r *Repo) Patches(span Span, without []string) (patches []string, err error) {
	out, err := r.diffSpan(span.From, span.To, without, "--patch")
	return patchesIn(out), err
}

// Revert returns a commit, on no branch yet, that follows on and takes back the spans, but for some paths.
// If later commits are in the way, the error is a [*ConflictError].
func (r *Repo) Revert(ctx context.Context, on string, spans []Span, without []string, message string) (string, error) {
	var backward []Span
	for _, span := range slices.Backward(spans) {
		backward = append(backward, Span{From: span.To, To: span.From})
	}
	return r.Pick(ctx, on, backward, without, message)
}

// Pick returns a commit, on no branch yet, that follows on and makes the spans' changes, but for some paths.
// It may be empty. If they don't fit, the error is a [*ConflictError].
func (r *Repo) Pick(ctx context.Context, on string, spans []Span, without []string, message string) (string, error) {
	x, err := r.copyIndex()
	if err != nil {
		return "", err
	}
	defer x.Close()
	if _, err := x.run(ctx, "", "read-tree", on); err != nil {
		return "", err
	}
	for _, span := range spans {
		patch, err := r.diffSpan(span.From, span.To, without, "--binary", "--full-index")
		if err == nil && patch != "" {
			err = x.apply(ctx, patch, span)
		}
		if err != nil {
			return "", err
		}
	}
	return x.commit(ctx, message, on)
}

func (x *Index) apply(ctx context.Context, patch string, span Span) error {
	_, err := x.run(ctx, patch, "apply", "--cached", "--3way", "--whitespace=nowarn", "--no-ignore-whitespace")
	refusal, refused := errors.AsType[*exitError](err)
	if !refused {
		return err
	}
	changed, _ := x.Changed(span.From, span.To) // without them, git's own words are given
	conflict := &ConflictError{}
	for _, path := range changed {
		if strings.Contains(refusal.output, "U "+path+"\n") || strings.Contains(refusal.output, "error: "+path+": ") {
			conflict.Paths = append(conflict.Paths, path)
		}
	}
	if len(conflict.Paths) == 0 {
		return fmt.Errorf("the change could not be applied: %w", err)
	}
	return conflict
}
