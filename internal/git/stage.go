package git

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
	"github.com/harnessd/harness/internal/text/quote"
)

//go:embed stage.sh
var gitScript string

// A Stage lets confined commands run git mv, git add and git rm where the repository's own folder is out of their
// reach. A sandbox can't open the index without the hooks and the config beside it. So their git is a script that
// gives it a copy of the index and a folder for new objects, and [Stage.Sync] carries both over from outside.
type Stage struct {
	repo *Repo
	box  *sandbox.Box // nil if only writing is limited
	dir  *os.Root     // the commands can write here, so no link in it may lead out
	base []byte       // the index, when the two were last the same
}

// NewStage makes a stage for repo in a new folder under parent.
func NewStage(repo *Repo, parent string, env []string) (*Stage, error) {
	program, err := proc.LookPath("git", env)
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parent, "git-")
	if err != nil {
		return nil, err
	}
	s, err := newStage(repo.With(env, 0), path, filepath.Join(repo.CommonDir, "objects"))
	if err != nil {
		return nil, err
	}
	s.box = sandbox.Of(env)
	script := fmt.Sprintf("#!/bin/sh\ngit=%s repository=%s stage=%s\n%s", quote.Shell(program), quote.Shell(repo.GitDir), quote.Shell(path), gitScript)
	if err := errors.Join(s.dir.Mkdir("bin", 0o700), s.dir.WriteFile("bin/git", []byte(script), 0o700)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newStage makes the folder for new objects. The commands find the repository's own at objects.
func newStage(repo *Repo, path, objects string) (*Stage, error) {
	dir, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(dir.MkdirAll("objects/info", 0o700), dir.WriteFile("objects/info/alternates", []byte(objects+"\n"), 0o600)); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return &Stage{repo: repo, dir: dir}, nil
}

// Dir returns the folder that the commands must be able to write in.
func (s *Stage) Dir() string { return s.dir.Name() }

// Bin returns the folder to put first on the commands' PATH.
func (s *Stage) Bin() string { return filepath.Join(s.dir.Name(), "bin") }

// Close lets go of the stage's folder, which its parent's owner removes.
func (s *Stage) Close() error { return s.dir.Close() }

func (s *Stage) index() string   { return s.repo.indexFile() }
func (s *Stage) objects() string { return filepath.Join(s.repo.CommonDir, "objects") }

// Sync gives the repository what commands have staged, and them what others have. If both have, the repository's index wins.
func (s *Stage) Sync() error {
	if base, _ := s.read("base"); base != nil { // the script may have caught up since
		s.base = base
	}
	var err error
	if staged, _ := s.read("index"); staged != nil && !bytes.Equal(staged, s.base) {
		err = s.publish(staged)
	}
	return errors.Join(err, s.refresh())
}

// read returns a regular file of the stage. A pipe in its place would never end.
func (s *Stage) read(name string) ([]byte, error) {
	if info, err := s.dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return s.dir.ReadFile(name)
}

func (s *Stage) refresh() error {
	opened, err := os.Open(s.index())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer opened.Close()
	info, statErr := opened.Stat()
	index, err := io.ReadAll(opened)
	if err := errors.Join(err, statErr); err != nil {
		return err
	}
	if staged, _ := s.read("index"); bytes.Equal(staged, index) {
		s.noteBase(index)
		return nil
	}
	// Git tells by the index's own time which of its entries are too fresh to trust.
	err = errors.Join(s.dir.RemoveAll("index"), s.dir.WriteFile("index", index, 0o600), s.dir.Chtimes("index", info.ModTime(), info.ModTime()))
	s.noteBase(index)
	return err
}

// noteBase gives the copy of the index a second name. Git replaces the first when it writes, which is how the script can tell.
func (s *Stage) noteBase(index []byte) {
	s.base = index
	_, _ = s.dir.RemoveAll("base"), s.dir.Link("index", "base") // without it, the copy catches up only at the next Sync
}

// publish replaces the repository's index under git's own lock.
func (s *Stage) publish(staged []byte) error {
	info, err := s.dir.Lstat("index")
	if err = errors.Join(err, s.publishObjects()); err != nil {
		return err
	}
	lock, err := os.OpenFile(s.index()+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = lock.Write(staged)
	err = errors.Join(err, lock.Close(), os.Chtimes(lock.Name(), info.ModTime(), info.ModTime()))
	if now, _ := os.ReadFile(s.index()); !bytes.Equal(now, s.base) {
		err = errors.New("another program changed git's index meanwhile")
	}
	if err == nil {
		err = s.check(lock.Name())
	}
	if err == nil {
		err = os.Rename(lock.Name(), s.index())
	}
	if err != nil {
		_ = os.Remove(lock.Name())
	}
	return err
}

// check refuses an index with which the commands would change what they can't write.
func (s *Stage) check(index string) error {
	after, err := s.repo.onIndex(index).listEntries()
	if err = errors.Join(err, s.repo.checkSubmodules(after)); err != nil || s.box == nil {
		return err
	}
	before, err := s.repo.Entries()
	if err != nil {
		return err
	}
	s.box.Sweep() // A protected file that was just made must not pass for the user's.
	return s.repo.checkProtected(context.Background(), s.repo.protectedNames(s.box.Policy()), before, after)
}
