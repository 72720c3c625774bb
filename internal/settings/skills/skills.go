// Package skills finds what users write for a model: skills, which it is given only when it needs them, and their like.
package skills

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/quote"
)

// FileName is the file that makes a folder a skill.
const FileName = "SKILL.md"

//go:embed shipped
var shipped embed.FS

// A Skill is one SKILL.md, or one file of a command.
type Skill struct {
	Name        string
	Description string
	Hint        string // of its arguments
	Body        string
	Dir         string // empty for one that is shipped, and for a command
	From        Folder // zero for one that is shipped

	UserOnly  bool // the model may not call on it
	ModelOnly bool // it is not among the user's commands
}

// Load returns the shipped skills and those in the given folders, by name.
// A later one replaces an earlier one of its name. Each problem costs one skill.
func Load(folders ...Folder) (found []Skill, problems []error) {
	byName := map[string]Skill{}
	paths, _ := fs.Glob(shipped, "shipped/*/"+FileName)
	for _, path := range paths {
		text, _ := shipped.ReadFile(path)
		skill, _ := parse(string(text), path, false) // a test reads them all
		byName[skill.Name] = skill
	}
	for _, folder := range folders {
		for _, path := range folder.skillFiles() {
			if skill, err := folder.readSkill(path); err == nil {
				byName[skill.Name] = skill
			} else if !errors.Is(err, fs.ErrNotExist) {
				problems = append(problems, err)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) }), problems
}

func (f Folder) skillFiles() (paths []string) {
	if f.Commands {
		return f.Markdown()
	}
	entries, _ := os.ReadDir(f.Path) // most users have none
	for _, entry := range entries {
		dir := filepath.Join(f.Path, entry.Name())
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			paths = append(paths, filepath.Join(dir, FileName))
		}
	}
	return paths
}

// Read reads the skill in dir.
func Read(dir string) (Skill, error) { return Folder{}.readSkill(filepath.Join(dir, FileName)) }

func (f Folder) readSkill(path string) (Skill, error) {
	text, err := f.Read(path)
	if err != nil {
		return Skill{}, err
	}
	skill, err := parse(text, path, f.Commands)
	if err != nil {
		return Skill{}, fmt.Errorf("%s: %w", path, err)
	}
	if !f.Commands {
		skill.Dir = filepath.Dir(path)
	}
	skill.From = f
	return skill, nil
}

func parse(text, path string, isCommand bool) (Skill, error) {
	d, err := ParseDocument(text)
	if err != nil {
		return Skill{}, err
	}
	skill := Skill{
		Description: cmp.Or(d.Description(), firstLine(d.Body)), Hint: quote.Line(d.Fields["argumenthint"], 200), Body: d.Body,
		UserOnly: d.Is("disablemodelinvocation", false), ModelOnly: !d.Is("userinvocable", true),
	}
	if skill.Description == "" {
		return Skill{}, errors.New("it needs a description or some text")
	}
	if isCommand { // it goes by its file's name, and is for the user alone unless it describes itself to the model
		skill.UserOnly = skill.UserOnly || d.Description() == ""
		skill.Name, err = Document{}.Name(Stem(path))
	} else {
		skill.Name, err = d.Name(filepath.Base(filepath.Dir(path)))
	}
	return skill, err
}

// Stem returns a file's name without its folder and its extension.
func Stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

func firstLine(body string) string {
	line, _, _ := strings.Cut(body, "\n")
	return quote.Line(strings.TrimLeft(line, "#"), 200)
}

var placeholder = pattern.New(`\$(ARGUMENTS(\[\d{1,3}\])?|\d\b|\{CLAUDE_SKILL_DIR\})`)

// Instructions returns what the model is given when the skill is used.
func (s Skill) Instructions(arguments string) string {
	words, takesThem := quote.Words(arguments), false
	text := placeholder().ReplaceAllStringFunc(s.Body, func(found string) string {
		position, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(found[1:], "ARGUMENTS"), "[]"))
		switch {
		case found == "${CLAUDE_SKILL_DIR}":
			return s.Dir
		case err != nil:
			takesThem = true
			return arguments
		case position < len(words):
			takesThem = true
			return words[position]
		default: // it may be a price, or a part of a script
			return found
		}
	})
	if arguments != "" && !takesThem {
		text += "\n\nThe user adds: " + arguments
	}
	if s.Dir != "" {
		text += "\n\nThis skill's own files are in " + s.Dir
	}
	return text
}
