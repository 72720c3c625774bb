package git

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
)

// A Status is how a work tree differs from HEAD.
type Status struct {
	Dirty   map[string]Dirt
	Ignored []string // a folder that is ignored whole ends in a slash

	// phantoms are the files that git calls modified only because of their attributes. Their bytes are the committed ones.
	phantoms []string
}

// A Dirt is how one path differs from HEAD.
type Dirt struct {
	Staged    string // the mode and the object in the index, if they are not HEAD's
	Untracked bool   // the index lacks it, and it is not ignored
	Submodule bool
	Nested    bool // it is a repository of its own, with changes that can't be committed from here

	unstaged, deleted bool   // in the work tree, compared with the index
	headObject        string // what HEAD has
	stagedMode        string // a mode that the index has, and neither HEAD nor the file
}

// IsRemoval reports whether the value of [Dirt.Staged] takes a path out of the index.
func IsRemoval(staged string) bool { return strings.HasPrefix(staged, "000000") }

// Git matches every file against each pathspec, so with more than this a whole walk is quicker.
const mostPathspecs = 200

// Status returns what differs from HEAD among paths, or in the whole work tree if none is given.
func (r *Repo) Status(ctx context.Context, paths ...string) (Status, error) {
	args := []string{"status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames", "--ignore-submodules=none", "--"}
	if len(paths) <= mostPathspecs {
		args = append(args, literal(paths)...)
	}
	out, err := r.run(ctx, "", args...)
	return r.statusIn(out), err
}

// statusIn reads git status --porcelain=v2 -z.
func (r *Repo) statusIn(out string) Status {
	s := Status{Dirty: map[string]Dirt{}}
	for _, entry := range fields(out) {
		switch kind, rest, _ := strings.Cut(entry, " "); kind {
		case "!":
			s.Ignored = append(s.Ignored, rest)
		case "?":
			path, nested := strings.CutSuffix(rest, "/")
			dirt := s.Dirty[path]
			dirt.Untracked, dirt.Nested = true, nested
			s.Dirty[path] = dirt
		case "1":
			if columns := strings.SplitN(rest, " ", 8); len(columns) == 8 && len(columns[0]) == len("XY") && len(columns[1]) == len("N...") {
				s.addTracked(r, columns)
			}
		case "u":
			if columns := strings.SplitN(rest, " ", 10); len(columns) == 10 {
				s.Dirty[columns[9]] = Dirt{Staged: "unmerged", unstaged: true}
			}
		}
	}
	return s
}

// addTracked reads the columns of an ordinary line of git status --porcelain=v2.
func (s *Status) addTracked(r *Repo, columns []string) {
	letters, submodule, path := columns[0], columns[1], columns[7]
	headMode, indexMode, fileMode := columns[2], columns[3], columns[4]
	dirt := Dirt{
		Submodule: submodule[0] == 'S', Nested: submodule[0] == 'S' && submodule[2:] != "..",
		unstaged: letters[1] != '.', deleted: letters[1] == 'D', headObject: columns[5],
	}
	if letters == ".M" && headMode == fileMode && r.fileIsBlob(path, dirt.headObject) {
		s.phantoms = append(s.phantoms, path)
		return
	}
	if letters[0] != '.' {
		dirt.Staged = indexMode + " " + columns[6]
	}
	if letters == "MM" && indexMode != headMode && fileMode == headMode {
		dirt.stagedMode = indexMode
	}
	s.Dirty[path] = dirt
}

// fileIsBlob reports whether a file's bytes, before any filter, are those of a blob.
func (r *Repo) fileIsBlob(path, object string) bool {
	const largest = 32 << 20
	file := filepath.Join(r.Root, path)
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	data, err := os.ReadFile(file)
	return err == nil && BlobID(data, len(object) == 2*sha256.Size) == object
}

// removePhantoms deletes those of paths, or of all files, that would stop a merge though nobody has changed them.
// Git takes a missing file for an unchanged one. The function that it returns writes those that the merge has not.
func (r *Repo) removePhantoms(ctx context.Context, paths ...string) (restore func()) {
	status, _ := r.Status(ctx, paths...) // if git can't say, the merge says why it stops
	phantoms := status.phantoms
	for _, path := range phantoms {
		_ = os.Remove(filepath.Join(r.Root, path)) // likewise
	}
	return func() {
		if len(phantoms) > 0 {
			_, _ = r.run(ctx, joined(phantoms), "checkout-index", "-q", "-z", "--stdin") // it fails for those that are there, or were deleted
		}
	}
}

// Overlooked returns the tracked files whose changes the user has told git not to see.
func (r *Repo) Overlooked() []string {
	out, _ := r.ask("ls-files", "-z", "-v") // if git can't say, it can't commit either
	var paths []string
	for _, entry := range fields(out) {
		if tag, path, _ := strings.Cut(entry, " "); tag != "H" {
			paths = append(paths, path)
		}
	}
	return paths
}
