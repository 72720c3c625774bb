package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/store/snapshot/watch"
)

const maxFileSize = 32 << 20

// clockTick is the most by which a local file system's clock is behind the system's.
const clockTick = 40 * time.Millisecond

type limits struct{ names, bytes int64 }

// defaultLimits are tighter outside a repository, where the folder may be a whole home.
func defaultLimits(inRepository bool) limits {
	if inRepository {
		return limits{names: 1_000_000, bytes: 4 << 30}
	}
	return limits{names: 50_000, bytes: 512 << 20}
}

// A scanner lists a folder without reading its files, so that one which is too large costs little.
type scanner struct {
	store        *Store
	began        time.Time
	limits       limits
	names, bytes atomic.Int64
	group        *errgroup.Group
	round        watch.Round
	trusting     bool        // the files of a folder that the round knows to be unchanged are not even looked at
	unchecked    atomic.Bool // that has been done

	mu     sync.Mutex
	unread []unreadFile
}

// An unreadFile is one that may have changed since the previous snapshot.
type unreadFile struct {
	path     string
	entry    *entry
	previous object
}

func (s *Store) scan(ctx context.Context, previous *entry, trusting bool) (*entry, *scanner, error) {
	var round watch.Round
	if s.watching {
		round = watch.Begin()
	}
	rules := s.repos.rulesAbove(s.root)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	sc := &scanner{store: s, began: time.Now(), limits: s.limits(rules.repo != nil), group: group, round: round, trusting: trusting}
	root := &entry{record: record{kind: folder}}
	group.Go(func() error { return sc.scanFolder(ctx, s.root, root, previous, rules, false) })
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	return root, sc, nil
}

// scanFolder fills in e and all below it. With inPlace, the folder is known to be the one that previous was.
func (sc *scanner) scanFolder(ctx context.Context, dir string, e, previous *entry, rules rules, inPlace bool) error {
	if inPlace && sc.trusting && previous.listing != nil && sc.round.Unchanged(previous.listing.mark) {
		return sc.scanMarked(ctx, dir, e, previous, rules, previous.listing.mark)
	}
	return sc.scanMarked(ctx, dir, e, previous, rules, sc.round.Mark(dir))
}

func (sc *scanner) scanMarked(ctx context.Context, dir string, e, previous *entry, rules rules, mark watch.Mark) error {
	if below, reused := sc.reuse(dir, e, previous, mark, rules); reused {
		if err := sc.count(e.listing.names, e.listing.bytes); err != nil {
			return err
		}
		return sc.scanBelow(ctx, dir, e, previous, below, true)
	}
	infos, err := sc.list(ctx, dir)
	if err != nil {
		if dir == sc.store.root || errors.Is(err, ErrTooLarge) || ctx.Err() != nil {
			return err
		}
		e.record = record{name: e.name, kind: kindAfter(err)}
		return nil
	}
	has := func(name string) bool {
		_, found := slices.BinarySearchFunc(infos, name, func(info fs.FileInfo, name string) int { return strings.Compare(info.Name(), name) })
		return found
	}
	if dir != sc.store.root && has(".git") {
		mark = watch.Mark{} // what is in there decides what this folder is, and is not watched
		if repo := git.At(dir); repo != nil && !rules.inTrackedFolder() {
			e.kind, rules = repository, sc.store.repos.rulesOf(repo)
		}
	}
	if has(".gitignore") {
		rules = rules.withOwn(dir)
	}
	e.children = make([]entry, 0, len(infos))
	var unread []unreadFile
	listed := &listing{mark: mark, rules: rules.digest, names: int64(len(infos))}
	for _, info := range infos {
		if info.Name() == ".git" {
			continue
		}
		e.children = append(e.children, entry{record: sc.describe(dir, info, listed.leavesOut(info, rules))})
		child := &e.children[len(e.children)-1]
		if !child.kind.hasContent() {
			continue
		}
		if listed.bytes += info.Size(); !watch.Covers(info) {
			listed.mark = watch.Mark{}
		}
		before := previous.child(child.name)
		if before.kind == child.kind && before.stamp == child.stamp && child.stamp.changed != 0 && before.object.size == info.Size() {
			child.object = before.object
		} else {
			unread = append(unread, unreadFile{join(dir, child.name), child, before.object})
		}
	}
	if err := sc.count(0, listed.bytes); err != nil {
		return err
	}
	e.listing = listed
	sc.mu.Lock()
	sc.unread = append(sc.unread, unread...)
	sc.mu.Unlock()
	return sc.scanBelow(ctx, dir, e, previous, rules, false)
}

func (sc *scanner) count(names, bytes int64) error {
	switch {
	case sc.names.Add(names) > sc.limits.names:
		return tooMuch(fmt.Sprintf("%d files", sc.limits.names))
	case sc.bytes.Add(bytes) > sc.limits.bytes:
		return tooMuch(fmt.Sprintf("%d MiB", sc.limits.bytes>>20))
	}
	return nil
}

func (sc *scanner) scanBelow(ctx context.Context, dir string, e, previous *entry, rules rules, inPlace bool) error {
	for i := range e.children {
		child := &e.children[i]
		if child.kind != folder {
			continue
		}
		scan := func() error {
			return sc.scanFolder(ctx, join(dir, child.name), child, previous.child(child.name), rules.enter(child.name), inPlace)
		}
		if !sc.group.TryGo(scan) {
			if err := scan(); err != nil {
				return err
			}
		}
	}
	return nil
}

func join(dir, name string) string {
	const separator = string(os.PathSeparator)
	return strings.TrimSuffix(dir, separator) + separator + name
}

func tooMuch(what string) error {
	return fmt.Errorf("%w: it holds more than %s; work in a project's own folder, or list what is generated in .gitignore", ErrTooLarge, what)
}

func kindAfter(err error) kind {
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	return unreadable
}

// list returns a folder's contents sorted by name.
func (sc *scanner) list(ctx context.Context, dir string) ([]fs.FileInfo, error) {
	opened, err := os.OpenFile(dir, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	var infos []fs.FileInfo
	for !errors.Is(err, io.EOF) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		var batch []fs.FileInfo
		batch, err = opened.Readdir(4096)
		infos = append(infos, batch...)
		if err := sc.count(int64(len(batch)), 0); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, nil
}

func (sc *scanner) describe(dir string, info fs.FileInfo, leftOut bool) record {
	name, mode := info.Name(), info.Mode()
	switch {
	case leftOut && mode.IsRegular(): // its size helps to know it again if it is moved
		return record{name: name, kind: ignored, object: object{size: info.Size()}}
	case leftOut, mode.IsDir() && join(dir, name) == sc.store.home: // git lists a folder in another way than a file, so the type is kept
		return record{name: name, kind: ignored, perm: mode.Type() >> 16}
	case mode.IsDir():
		return record{name: name, kind: folder, perm: mode.Perm()}
	case mode&fs.ModeSymlink != 0:
		return record{name: name, kind: link, stamp: sc.settled(stampOf(info))}
	case !mode.IsRegular():
		return record{name: name, kind: ignored, perm: mode.Type() >> 16}
	case info.Size() > maxFileSize:
		return record{name: name, kind: tooLarge, stamp: stampOf(info), object: object{size: info.Size()}}
	default:
		return record{name: name, kind: file, perm: mode.Perm(), stamp: sc.settled(stampOf(info))}
	}
}

// settled drops the times of a stamp so fresh that another write could fall in the same tick of the file system's clock.
func (sc *scanner) settled(s stamp) stamp {
	tick := clockTick
	if s.changed%int64(time.Second) == 0 {
		tick = 2100 * time.Millisecond
	}
	if sc.began.Sub(time.Unix(0, s.changed)) < tick {
		return stamp{inode: s.inode}
	}
	return s
}
