package settings

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
)

// Resolved is the settings of one request. Each half is read when it is first asked for, and only once,
// so a fault in one stops nothing that needs only the other. Many goroutines may use it.
type Resolved struct {
	scope.Scope

	// User returns the user's config.toml, with the project's as far as its folder is trusted.
	User func() (*Settings, error)
	// Loop returns the project's ralph.toml, whether or not it is trusted.
	Loop func() (*config.Config, error)
}

// Resolve returns the settings that apply in a scope. With no Dir, User gives the user's alone.
func Resolve(at scope.Scope) *Resolved {
	return &Resolved{
		Scope: at,
		User:  sync.OnceValues(func() (*Settings, error) { return load(at) }),
		Loop:  sync.OnceValues(func() (*config.Config, error) { return config.Load(LoopFiles(at)...) }),
	}
}

func load(at scope.Scope) (*Settings, error) {
	s := &Settings{home: at.Home}
	paths := []string{UserFile(at.Home)}
	if at.Dir != "" {
		around, root := candidates(at.Home, at.Dir)
		project := findProject(at.Home, around, root)
		s.Project, s.Trusted = project.folder, Trusted(at.In(project.folder))
		servers, own := project.servers, project.config
		accepted := own.InForce()
		paths = append(paths, servers.InForce())
		if !fspath.Same(filepath.Join(s.Project, ".harness"), at.Home) {
			paths = append(paths, accepted)
		}
		if accepted != own.Path {
			paths, s.unaccepted = append(paths, own.Path), own.Path
		}
		for _, held := range heldAmong(around) {
			s.Warnings = append(s.Warnings, held.Warning(s.Trusted))
		}
	}
	var files []*tomlfile.Document
	for _, path := range paths {
		read := Schema().Read
		if filepath.Base(path) == mcpFile {
			read = readMCP
		}
		file, err := read(path)
		if err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := s.merge(files, paths[0]); err != nil {
		return nil, err
	}
	s.placeModel()
	return s, nil
}

// LoopFiles returns the files that hold the loop's settings, whether or not they exist. Later ones win.
func LoopFiles(at scope.Scope) []string {
	paths := []string{filepath.Join(at.Dir, ".ralph", "ralph.toml"), filepath.Join(at.Dir, "ralph.toml")}
	if extra := at.Getenv("RALPH_CONFIG"); extra != "" {
		paths = append(paths, config.Resolve(at.Dir, extra))
	}
	return paths
}
