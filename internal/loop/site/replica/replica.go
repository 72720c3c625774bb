// Package replica makes a copy of a work tree in which the gates can run without touching the original.
//
// A checkout would lack what git ignores. So small ignored files are copied too, and installed packages are linked to.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/paths"
	"github.com/harnessd/harness/internal/loop/verify/checks"
	"github.com/harnessd/harness/internal/text/fspath"
)

const (
	mostFiles = 500_000
	mostBytes = 4 << 30

	// An ignored folder that is larger than this is linked to, or left out if builds write to it.
	mostIgnoredFiles = 5000
	mostIgnoredBytes = 256 << 20
)

// An Original is a work tree to copy.
type Original struct {
	Root, Dir string    // its top, and the project's folder in it
	Git       *git.Repo // nil outside a repository
	Files     []string
	Ignored   []string  // a folder ends in a slash
	Since     time.Time // what has been written to since then, the gates may write to again
}

// A Replica is one copy.
type Replica struct {
	Original
	Copy    string // its top
	folder  string
	overlay checks.Overlay
	size    atomic.Int64
}

// Make copies a tree to a place in folder, with some files replaced or left out. It must be closed.
func Make(ctx context.Context, original Original, folder string, overlay checks.Overlay) (*Replica, error) {
	if len(original.Files) > mostFiles {
		return nil, fmt.Errorf("it has more than %d files", mostFiles)
	}
	r := &Replica{Original: original, folder: folder, overlay: overlay}
	r.Copy = filepath.Join(r.parent(), filepath.Base(r.Root))
	r.Close() // a crash may have left one
	if err := r.fill(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Replica) fill(ctx context.Context) error {
	err := os.MkdirAll(r.Copy, 0o700)
	if err == nil && r.Git != nil {
		err = r.Git.Lend(ctx, r.Copy)
	}
	if err == nil {
		err = r.bringAll(ctx)
	}
	for name, content := range r.overlay {
		if content != nil && err == nil {
			err = Write(filepath.Join(r.Copy, name), content)
		}
	}
	if err != nil {
		return err
	}
	r.linkNeighbours()
	return errors.Join(os.MkdirAll(r.ProjectDir(), 0o755), r.linkBuildCache())
}

// bringAll copies several folders at once. One folder's files go in turn, since the system adds to a folder one name at a time.
func (r *Replica) bringAll(ctx context.Context) error {
	byFolder := map[string][]string{}
	for _, name := range slices.Concat(r.Files, r.Ignored) {
		if _, replaced := r.overlay[name]; !replaced {
			name = strings.TrimSuffix(name, "/")
			byFolder[path.Dir(name)] = append(byFolder[path.Dir(name)], name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for folder, names := range byFolder {
		if r.isBehindLink(folder) { // git still lists what a link has replaced, and a copy of that would be written through the link
			continue
		}
		group.Go(func() (err error) {
			for i := 0; i < len(names) && err == nil; i++ {
				err = errors.Join(ctx.Err(), r.bring(names[i]))
			}
			return err
		})
	}
	return group.Wait()
}

func (r *Replica) isBehindLink(folder string) bool {
	for ; folder != "."; folder = path.Dir(folder) {
		if _, err := os.Readlink(filepath.Join(r.Root, folder)); err == nil {
			return true
		}
	}
	return false
}

func (r *Replica) parent() string { return filepath.Join(r.folder, "tree") }

// ProjectDir returns the project's folder in the copy.
func (r *Replica) ProjectDir() string { return filepath.Join(r.Copy, paths.Inside(r.Root, r.Dir)) }

// Close deletes the copy. What a build has cached beside it stays for the next.
func (r *Replica) Close() { _ = fspath.RemoveFolder(r.parent()) } // what stays is tried again when the run ends

// Write gives a file some content in place of whatever is there, or removes it if that is nil.
func Write(file string, content *checks.Content) error {
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if content == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if content.Mode&fs.ModeSymlink != 0 {
		return os.Symlink(string(content.Data), file)
	}
	return os.WriteFile(file, content.Data, content.Mode.Perm())
}

// bring gives the copy one file or folder of the original.
func (r *Replica) bring(name string) error {
	from, to := filepath.Join(r.Root, name), filepath.Join(r.Copy, name)
	info, err := os.Lstat(from)
	if err != nil || isCache.In(name) || paths.Inside(from, r.folder) != "" {
		return nil //nolint:nilerr // it is deleted, or a sparse checkout has left it out
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	switch {
	case !info.IsDir():
		return r.copyFile(from, to, info)
	case path.Base(name) == "node_modules":
		return r.linkModules(from, to)
	case has(from, "pyvenv.cfg") || has(from, "conda-meta"):
		return os.Symlink(from, to)
	case has(from, "CACHEDIR.TAG"):
		return nil
	}
	return r.bringFolder(name)
}

func has(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return err == nil
}

func (r *Replica) bringFolder(name string) error {
	from, to := filepath.Join(r.Root, name), filepath.Join(r.Copy, name)
	if isLarge(from) {
		if isWrittenTo.In(name) {
			return nil
		}
		return r.linkUnlessWritten(from, to)
	}
	entries, _ := os.ReadDir(from) // what can't be read, no gate can read either
	err := os.MkdirAll(to, 0o755)
	for _, entry := range entries {
		inside := path.Join(name, entry.Name())
		if _, replaced := r.overlay[inside]; !replaced && entry.Name() != ".git" && err == nil {
			err = r.bring(inside)
		}
	}
	return err
}

func isLarge(folder string) (large bool) {
	files, bytes := 0, int64(0)
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			files, bytes = files+1, bytes+info.Size()
		}
		if large = files > mostIgnoredFiles || bytes > mostIgnoredBytes; large {
			return fs.SkipAll
		}
		return nil
	})
	return large
}

// copyFile keeps the file's time, so that make does not build or install again. Cargo's cache outlives the copy, so its sources must look new.
func (r *Replica) copyFile(from, to string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		if target, err := os.Readlink(from); err == nil {
			return os.Symlink(r.Redirect(target), to)
		}
		return nil
	}
	if r.size.Add(info.Size()) > mostBytes {
		return fmt.Errorf("it is larger than %d GiB", mostBytes>>30)
	}
	source, err := os.Open(from)
	if err != nil {
		return nil //nolint:nilerr // no gate can read it either
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	if err = errors.Join(err, file.Close()); err != nil || filepath.Ext(to) == ".rs" {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
