package standin

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/harnessd/harness/internal/text/fspath"
)

// A Set is the stand-ins that one owner holds. Its zero value is ready, and many goroutines may use it.
type Set struct {
	mu      sync.Mutex
	held    map[string]*os.File
	cleaner cleaner
}

// Hold makes the stand-ins that are missing, and keeps all until [Set.Release]. A folder must come before those in it.
func (s *Set) Hold(places []Place) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[string]*os.File{}
	}
	for _, place := range places {
		earlier := s.held[place.Path]
		if earlier != nil && isAt(earlier) {
			continue
		}
		file, err := hold(place)
		if err != nil {
			return err
		}
		if file == nil {
			continue
		}
		if earlier != nil {
			_ = earlier.Close()
		}
		s.held[place.Path], s.cleaner.isBehind = file, true
	}
	return nil
}

// Lifeline returns a file for each sandbox's first process to keep open. Should the owner die, the stand-ins stay until all have closed it.
func (s *Set) Lifeline() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cleaner.lifeline()
}

// Insure sees to it that what is held now is removed even if this process is killed.
func (s *Set) Insure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cleaner.catchUp(s.innermostFirst())
}

// Release removes the stand-ins that nobody else holds.
func (s *Set) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var ending sync.WaitGroup
	ending.Go(s.cleaner.dismiss)
	files := s.innermostFirst()
	for _, file := range files {
		release(file)
	}
	for _, file := range files { // To close a removed folder frees its block, which may wait for the disk.
		ending.Go(func() { _ = file.Close() })
	}
	ending.Wait()
	clear(s.held)
}

func (s *Set) innermostFirst() (files []*os.File) {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(s.held))) {
		files = append(files, s.held[path])
	}
	return files
}

// RemoveAbandoned removes the stand-ins at those of the paths that nobody holds, as after a power cut.
func RemoveAbandoned(paths []string) {
	for _, path := range slices.Backward(slices.Compact(slices.Sorted(slices.Values(paths)))) {
		if info, err := os.Lstat(path); err != nil || !fspath.HasStandInMark(info) {
			continue
		}
		if file, err := open(path); err == nil {
			release(file)
			_ = file.Close()
		}
	}
}
