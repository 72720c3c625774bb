//go:build !linux

package watch

import "io/fs"

type watcher struct{}

// Begin returns a round that watches nothing.
func Begin() Round { return Round{} }

// Mark returns the zero Mark.
func (Round) Mark(string) Mark { return Mark{} }

// Unchanged is false.
func (Round) Unchanged(Mark) bool { return false }

// Covers is false.
func Covers(fs.FileInfo) bool { return false }
