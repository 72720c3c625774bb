// Package scaffold writes the files that a project starts with.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"text/template"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/prompt"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/protocol"
)

//go:embed files
var templates embed.FS

type project struct {
	Name, Instructions    string
	VersionLine           string
	Gates                 []string
	InRepository          bool
	CommitTemplate, Setup string
}

// Write writes what the project lacks. It neither overwrites a file nor writes one that would be read in place of the user's.
func Write(at scope.Scope, gates []string) ([]protocol.InitFile, error) {
	dir := at.Dir
	loop, err := settings.Resolve(at).Loop()
	if err != nil {
		return nil, err
	}
	in := func(name string) string { return config.Resolve(dir, filepath.FromSlash(name)) }
	repo := git.Find(dir).With(at.Env, 0)
	p := project{
		Name: filepath.Base(dir), VersionLine: tomlfile.VersionLine, Gates: gates,
		InRepository: repo != nil, CommitTemplate: commitTemplate(repo), Setup: setupLine(dir),
	}
	if other := firstExisting(in("AGENTS.md"), in("CLAUDE.md")); other != "" { // the built-in agent reads only one
		p.Instructions = filepath.Base(other)
	}
	list := tasks.Locate(dir, "")
	if loop.Files.PRD != "" {
		list = loop.Files.PRD
	}
	if plans := Plans(dir, ""); list == "" && len(plans) > 0 {
		list = plans[0].Path
	}
	if list != "" {
		list = in(list)
	}

	var files []protocol.InitFile
	for _, file := range []protocol.InitFile{
		{Path: "HARNESS.md"},
		{Path: ".ralph/ralph.toml", Kept: firstExisting(settings.LoopFiles(at)...)},
		{Path: ".ralph/PRD.md", Kept: list},
		{Path: ".ralph/AGENTS.md"},
		{Path: ".ralph/progress.md"},
		{Path: ".ralph/specs/README.md"},
	} {
		if file.Kept == "" {
			err = p.create(in(file.Path), path.Base(file.Path))
		}
		if errors.Is(err, fs.ErrExist) {
			file.Kept, err = in(file.Path), nil
		}
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (p project) create(target, name string) error {
	if err := fspath.CheckNoStandIn(target); err != nil {
		return err
	}
	var text bytes.Buffer
	if err := template.Must(template.ParseFS(templates, "files/"+name+".tmpl")).Execute(&text, p); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(target) // half a file would be kept next time
	}
	return err
}

func firstExisting(paths ...string) string {
	for _, path := range paths {
		if fspath.Exists(path) {
			return path
		}
	}
	return ""
}

// HasSpecs reports whether the project has specs, or a plan prompt of its own, to make a plan from.
func HasSpecs(at scope.Scope) bool {
	loop, err := settings.Resolve(at).Loop()
	if err != nil {
		return false
	}
	specs, _ := prompt.Specs(config.Resolve(at.Dir, loop.Files.SpecsDir)) // no folder is no specs
	return len(specs) > 0 || firstExisting(config.Resolve(at.Dir, loop.Files.Plan)) != ""
}
