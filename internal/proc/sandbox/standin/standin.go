// Package standin makes the folders and files that stand where a protected one is missing, since a mount needs something to go on.
//
// A stand-in is an empty folder, which git does not see, or a file that sets nothing. Its sticky bit tells it from a user's,
// also after a crash. To remove it takes its mount away in every sandbox, so each user of it has a shared lock, and the last removes it.
// One that has been filled meanwhile is the user's, and only loses its sticky bit.
package standin

import (
	"os"
	"path/filepath"

	"github.com/harnessd/harness/internal/text/fspath"
)

// A Place says where a stand-in goes, and of what kind it is.
type Place struct {
	Path   string
	IsFile bool
}

// IsVacant reports whether path has nothing, or only a stand-in.
func IsVacant(path string) bool {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return true
	case !fspath.HasStandInMark(info):
		return false
	case info.IsDir():
		entries, err := os.ReadDir(path)
		return os.IsNotExist(err) || err == nil && len(entries) == 0
	case !info.Mode().IsRegular() || info.Size() > int64(len(neutralText(path))):
		return false
	}
	text, err := os.ReadFile(path)
	return os.IsNotExist(err) || err == nil && (len(text) == 0 || string(text) == neutralText(path)) // a power cut may leave it empty
}

// IsNeededAbove reports whether a folder that is to hold a stand-in must be made, or was made for another.
func IsNeededAbove(folder string) bool {
	info, err := os.Lstat(folder)
	return err != nil || info.IsDir() && fspath.HasStandInMark(info)
}

// neutralText returns what the program that reads a file takes for no settings at all.
func neutralText(path string) string {
	switch {
	case filepath.Base(path) == "mcp.json", filepath.Base(path) == "mcp_settings.json":
		return `{"mcpServers": {}}` + "\n"
	case filepath.Ext(path) == ".json", filepath.Ext(path) == ".jsonc":
		return "{}\n"
	}
	return ""
}
