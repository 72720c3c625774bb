package fspath

import (
	"fmt"
	"io/fs"
	"os"
)

// HasStandInMark reports whether a file or folder has the mode that the sandbox gives to what it makes: a sticky bit
// where only the owner can write, so that it has no other meaning.
func HasStandInMark(info fs.FileInfo) bool { return info.Mode()&(fs.ModeSticky|0o022) == fs.ModeSticky }

// IsStandIn reports whether path is an empty folder that the sandbox has put in the place of missing settings.
func IsStandIn(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() || !HasStandInMark(info) {
		return false
	}
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

// Exists reports whether path leads to a file or a folder that is more than a stand-in.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil && !IsStandIn(path)
}

// CheckNoStandIn says why a file can't be made at path, if a stand-in is there.
func CheckNoStandIn(path string) error {
	if IsStandIn(path) {
		return fmt.Errorf("the sandbox keeps %s from being made while an agent works here: close that session first, or remove the empty folder if none is open", path)
	}
	return nil
}
