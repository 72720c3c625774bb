package git

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
)

var (
	looseObject = pattern.New(`^objects/[0-9a-f]{2}/[0-9a-f]+$`)
	packFile    = pattern.New(`^objects/pack/pack-[0-9a-f]+\.pack$`)
)

// publishObjects gives the repository the objects that commands have made. It takes none by its name alone,
// since git would later commit a planted one in place of the file whose name it has.
func (s *Stage) publishObjects() error {
	return fs.WalkDir(s.dir.FS(), "objects", func(name string, _ fs.DirEntry, err error) error {
		switch {
		case err == nil && looseObject.In(name):
			return s.publishLoose(name)
		case err == nil && packFile.In(name):
			return s.publishPack(name)
		}
		return err
	})
}

func (s *Stage) target(name string) string {
	return filepath.Join(s.objects(), strings.TrimPrefix(name, "objects/"))
}

// publishLoose never replaces an object.
func (s *Stage) publishLoose(name string) error {
	target := s.target(name)
	if _, err := os.Lstat(target); err == nil {
		return s.dir.Remove(name)
	}
	data, err := s.read(name)
	if err != nil {
		return err
	}
	if id := strings.ReplaceAll(strings.TrimPrefix(name, "objects/"), "/", ""); s.repo.idOfLoose(data) != id {
		return errors.Join(fmt.Errorf("the object %s does not hold what its name says", id), s.dir.Remove(name))
	}
	temporary := filepath.Join(s.objects(), "tmp_obj_"+rand.Text())
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(temporary, data, 0o444)); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	return os.Rename(temporary, target)
}

// idOfLoose returns the name that the file of a loose object should have, or "" if it is damaged.
func (r *Repo) idOfLoose(file []byte) string {
	digest := newDigest(r.UsesSHA256())
	object, err := zlib.NewReader(bytes.NewReader(file))
	if err == nil {
		_, err = io.Copy(digest, object)
	}
	if err != nil {
		return ""
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// publishPack has git work out the names anew. A file of over half a gigabyte is staged as a pack.
func (s *Stage) publishPack(name string) error {
	if _, err := os.Lstat(s.target(name)); err == nil {
		return nil
	}
	data, err := s.read(name)
	if err == nil {
		_, err = runReading(s.repo.quiet([]string{"index-pack", "--stdin"}), bytes.NewReader(data))
	}
	if err != nil {
		_ = s.dir.Remove(name) // or it would fail every later Sync too
	}
	return err
}
