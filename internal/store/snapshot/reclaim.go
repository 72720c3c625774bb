package snapshot

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/text/pattern"
)

const (
	// Retention is how long a snapshot is kept, if there is room.
	Retention = 30 * 24 * time.Hour
	// Cap is how many bytes the snapshots of all folders may take, unless twice the largest pack is more.
	Cap = 1 << 30
)

// A storedPack is one of any folder's.
type storedPack struct {
	dir, name string
	size      int64
	used      time.Time
}

// packsIn returns all the packs under a harness home, the one that was used longest ago first.
func packsIn(home string) (packs []storedPack) {
	folders, _ := os.ReadDir(filepath.Join(home, "snapshots")) // what can't be listed can't be reclaimed either
	for _, folder := range folders {
		dir := filepath.Join(home, "snapshots", folder.Name())
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			name, isPack := strings.CutSuffix(file.Name(), packSuffix)
			if info, err := file.Info(); err == nil && isPack {
				packs = append(packs, storedPack{dir, name, info.Size(), info.ModTime()})
			}
		}
	}
	slices.SortFunc(packs, func(a, b storedPack) int { return a.used.Compare(b.used) })
	return packs
}

// Usage returns how many bytes the snapshots under a harness home take, and how many they may.
func Usage(home string) (size, limit int64) { return usage(packsIn(home), Cap) }

func usage(packs []storedPack, least int64) (size, limit int64) {
	limit = least
	for _, pack := range packs {
		size, limit = size+pack.size, max(limit, 2*pack.size) // a turn may begin in one pack and end in the next
	}
	return size, limit
}

// NeededBy says that the snapshots which are named in a file, or in a folder's files, must stay even past the cap.
func (s *Store) NeededBy(records string) {
	pointer := filepath.Join(s.dir, fmt.Sprintf("needs-%.8x", sha256.Sum256([]byte(records))))
	if known, _ := os.ReadFile(pointer); string(known) != records {
		_, _ = os.MkdirAll(s.dir, 0o700), os.WriteFile(pointer, []byte(records), 0o600) // where this fails, so does every snapshot
	}
}

// recordsOf returns the files that [Store.NeededBy] was told of for a folder's store.
func recordsOf(dir string) (files []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "needs-") {
			continue
		}
		path, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files = append(files, string(path))
		inside, _ := os.ReadDir(string(path))
		for _, file := range inside {
			files = append(files, filepath.Join(string(path), file.Name()))
		}
	}
	return files
}

var idInText = pattern.New(`"(\d+-[A-Z2-7]+)\.\d+\.\d+\.[0-9a-f]{64}"`)

// PacksNamedIn returns the packs that hold the snapshots whose ids are in some JSON files. A missing file names none.
func PacksNamedIn(files ...string) map[string]bool {
	names := map[string]bool{}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		for _, match := range idInText().FindAllSubmatch(text, -1) {
			names[string(match[1])] = true
		}
	}
	return names
}

// Release removes those of the named packs that neither work under way nor any of the files that records lists needs.
func Release(home string, names map[string]bool, records func() []string) {
	sweepLogs(home)
	packs := slices.DeleteFunc(packsIn(home), func(pack storedPack) bool { return !names[pack.name] })
	for len(packs) > 0 {
		dir := packs[0].dir
		whileLocked(dir, func() {
			// The logs are read first, since a turn closes its own only after it has written its record.
			underWay := PacksNamedIn(logsIn(home)...)
			needed := PacksNamedIn(append(recordsOf(dir), records()...)...)
			for _, pack := range packs {
				if pack.dir == dir && !underWay[pack.name] && !needed[pack.name] {
					pack.remove()
				}
			}
		})
		packs = slices.DeleteFunc(packs, func(pack storedPack) bool { return pack.dir == dir })
	}
}

// dailyTrimIsDue is true once a day, for one store of the harness home.
func (s *Store) dailyTrimIsDue() bool {
	stamp := filepath.Join(s.home, "snapshots", "pruned")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < 24*time.Hour {
		return false
	}
	return os.WriteFile(stamp, nil, 0o600) == nil
}

// trim removes the packs that are past [Retention], and then the oldest until the rest fit. It spares the snapshot that was just taken.
func (s *Store) trim(taken string) {
	latest, _, _ := parseID(taken)
	sweepLogs(s.home)
	packs := packsIn(s.home)
	size, limit := usage(packs, s.cap)
	for _, pack := range packs {
		expired := time.Since(pack.used) > Retention
		if pack.name == latest || !expired && size <= limit {
			continue
		}
		whileLocked(pack.dir, func() {
			needed := PacksNamedIn(logsIn(s.home)...)[pack.name] || !expired && PacksNamedIn(recordsOf(pack.dir)...)[pack.name]
			if !needed && pack.remove() {
				size -= pack.size
			}
		})
		if expired {
			removeIfPackless(pack.dir)
		}
	}
}

// removeIfPackless removes the store of a folder that is no longer worked in.
func removeIfPackless(dir string) {
	files, _ := os.ReadDir(dir)
	if slices.ContainsFunc(files, func(file os.DirEntry) bool { return strings.HasSuffix(file.Name(), packSuffix) }) {
		return
	}
	for _, file := range files {
		_ = os.Remove(filepath.Join(dir, file.Name()))
	}
	_ = os.Remove(dir) // it stays if a snapshot has begun meanwhile
}

// whileLocked does its work while no snapshot of the folder is being taken or applied. If that takes long, it is left for next time.
func whileLocked(dir string, work func()) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if unlock, err := lock(ctx, dir); err == nil {
		defer unlock()
		work()
	}
}

func (p storedPack) remove() bool { return os.Remove(filepath.Join(p.dir, p.name+packSuffix)) == nil }
