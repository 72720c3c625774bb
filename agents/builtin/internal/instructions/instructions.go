// Package instructions finds AGENTS.md, CLAUDE.md and their like, and the files that they import.
package instructions

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/skills"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/quote"
)

const (
	largestFile   = 40_000  // bytes that the model is given of one file
	largestTotal  = 200_000 // and of all that are read at one time
	deepestImport = 5
)

// A File is instructions for the model.
type File struct{ Path, Text string }

// Heading returns the line by which the model is told where the text is from.
func (f File) Heading() string { return "Instructions from " + f.Path + ":\n\n" }

// A Finder reads the instructions for work in one folder. After Opening, it may be used from many goroutines.
type Finder struct {
	Scope scope.Scope
	Guard func(skills.Folder) skills.Folder // sets what a folder may not lead to

	opening map[[sha256.Size]byte]bool // the texts that the model has from the start
	rules   []rule
}

// A rule is a file in .claude/rules that holds only for some paths.
type rule struct {
	path   string
	folder skills.Folder
	base   string
	glob   string
}

// A reading gathers files, each text once.
type reading struct {
	*Finder
	seen     map[[sha256.Size]byte]bool
	size     int
	files    []File
	waiting  []rule
	problems []string
}

// Opening returns the user's own instructions, and then those of each folder from the repository's root down.
func (f *Finder) Opening() (files []File, problems []string) {
	r := &reading{Finder: f, seen: map[[sha256.Size]byte]bool{}}
	r.readFolder(f.Guard(skills.Folder{Path: f.Scope.Home}))
	if claude, ok := skills.ClaudeFolder(f.Scope.Env); ok && len(r.files) == 0 {
		claude = f.Guard(claude)
		r.read(claude, filepath.Join(claude.Path, "CLAUDE.md"), 0)
		r.readRules(claude.In("rules"), f.Scope.Dir)
	}
	for _, dir := range settings.Folders(f.Scope.Dir) {
		r.readFolder(f.project(dir))
	}
	f.opening, f.rules = r.seen, r.waiting
	return r.files, r.problems
}

// For returns the further instructions that hold for a file: those of the folders on the way to it, and the rules that name it.
func (f *Finder) For(path string) (files []File, problems []string) {
	r := &reading{Finder: f, seen: maps.Clone(f.opening), waiting: slices.Clone(f.rules)}
	path, dir := fspath.Real(path), fspath.Real(f.Scope.Dir) // a way through links could pass folders outside the project
	if inside, err := filepath.Rel(dir, filepath.Dir(path)); err == nil && filepath.IsLocal(inside) && inside != "." {
		for name := range strings.SplitSeq(inside, string(filepath.Separator)) {
			if slices.Contains([]string{"node_modules", "vendor", "site-packages", ".git"}, name) { // what is there is not the user's word
				break
			}
			dir = filepath.Join(dir, name)
			r.readFolder(f.project(dir))
		}
	}
	for _, waiting := range r.waiting {
		inside, err := filepath.Rel(waiting.base, path)
		if matched, _ := doublestar.Match(waiting.glob, filepath.ToSlash(inside)); err == nil && filepath.IsLocal(inside) && matched {
			r.read(waiting.folder, waiting.path, 0)
		}
	}
	return r.files, r.problems
}

func (f *Finder) project(dir string) skills.Folder {
	return f.Guard(skills.ProjectFolder(f.Scope.In(dir)))
}

// readFolder lets HARNESS.md stand in for the files that are written for other agents.
func (r *reading) readFolder(folder skills.Folder) {
	before := len(r.files)
	if r.read(folder, filepath.Join(folder.Path, "HARNESS.md"), 0); len(r.files) > before {
		return
	}
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"} {
		r.read(folder, filepath.Join(folder.Path, name), 0)
	}
	r.readRules(folder.In(".claude", "rules"), folder.Path)
}

func (r *reading) readRules(folder skills.Folder, base string) {
	for _, path := range folder.Markdown() {
		text, _ := folder.Read(path)       // reading it below says what is wrong
		d, _ := skills.ParseDocument(text) // with front matter that is broken, it holds for every path
		if paths := d.Fields["paths"]; paths != "" {
			glob := "{" + strings.NewReplacer(", ", ",", "./", "").Replace(paths) + "}"
			r.waiting = append(r.waiting, rule{path, folder, fspath.Real(base), glob})
		} else {
			r.read(folder, path, 0)
		}
	}
}

// read adds a file and what it imports. All of that is held to the bounds of the folder in which the chain began.
func (r *reading) read(folder skills.Folder, path string, depth int) {
	text, err := folder.Read(path)
	isMarkdown := strings.EqualFold(filepath.Ext(path), ".md")
	isBinary := !isMarkdown && strings.Contains(text, "\x00")
	text = strings.TrimSpace(strings.ReplaceAll(text, "\x00", ""))
	sum := sha256.Sum256([]byte(text))
	switch {
	case errors.Is(err, fs.ErrNotExist), err != nil && !isFile(path):
		return
	case err != nil:
		r.problem("Left out of the prompt: %v", err)
		return
	case text == "", r.seen[sum], isBinary:
		return
	case r.size+min(len(text), largestFile) > largestTotal:
		r.problem("%s is left out of the prompt, as the instructions are over %d bytes: shorten them.", path, largestTotal)
		return
	case len(text) > largestFile:
		r.problem("Only the first %d bytes of %s are in the prompt: shorten it.", largestFile, path)
	}
	r.seen[sum], r.size = true, r.size+min(len(text), largestFile)
	r.files = append(r.files, File{path, quote.CutEnd(text, largestFile)})
	if !isMarkdown { // in code, @ means other things
		return
	}
	for _, imported := range r.imports(text, path) {
		if depth == deepestImport {
			r.problem("%s is left out of the prompt: imports go %d deep at most.", imported, deepestImport)
		} else {
			r.read(folder, imported, depth+1)
		}
	}
}

func (r *reading) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.problems, text) {
		r.problems = append(r.problems, text)
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}
