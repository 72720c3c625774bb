// Package configure changes and lists settings, of harness and of the loop. A change
// keeps the rest of its file byte for byte, and is written only if the result can be read.
package configure

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"github.com/pelletier/go-toml/v2"

	"github.com/harnessd/harness/internal/scope"
	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
	"github.com/harnessd/harness/protocol"
)

// A Place is where settings are looked for.
type Place struct {
	scope.Scope
	Project bool // change the project's settings, not the user's
	// Around, if set, is given each write of a file to make.
	Around func(write func() error) error
}

// A Change sets the key at Path to Value, or removes it if Value is nil.
type Change struct {
	Path  tomlfile.Key
	Value any
}

func refuse(format string, args ...any) error {
	return protocol.Errorf(protocol.ErrInvalidParams, format, args...)
}

// ParseKey splits a key such as models."openai/gpt-5".input_price.
func ParseKey(text string) (tomlfile.Key, error) {
	if key := tomlfile.ParseKey(text); key != nil {
		return key, nil
	}
	return nil, refuse("%q is not a key: write it as TOML does, such as max_turns or 'models.\"openai/gpt-5\".input_price'", text)
}

// ofLoop reports whether a key is changed in ralph.toml. One that both files have, such as runners, is not.
func ofLoop(path tomlfile.Key) bool { return config.Schema().Has(path) && !settings.Schema().Has(path) }

func schemaOf(path tomlfile.Key) tomlfile.Schema {
	if ofLoop(path) {
		return config.Schema()
	}
	return settings.Schema()
}

// File returns the file in which the key at path is changed.
func (p Place) File(path tomlfile.Key) string {
	switch {
	case ofLoop(path):
		files := settings.LoopFiles(p.Scope)
		for _, file := range slices.Backward(files) { // the one that wins
			if fspath.Exists(file) {
				return file
			}
		}
		return files[0]
	case !p.Project:
		return settings.UserFile(p.Home)
	}
	if s, err := settings.Resolve(p.Scope).User(); err == nil {
		return settings.ProjectFile(s.Project)
	}
	return settings.ProjectFile(p.Dir)
}

// Set gives a key the value that text spells: a number, a boolean or a list if the key takes one, else a string.
func (p Place) Set(path tomlfile.Key, text string) error {
	readings := []any{text}
	var typed map[string]any
	if toml.Unmarshal([]byte("v = "+text), &typed) == nil && len(typed) == 1 {
		readings = []any{typed["v"], text}
	}
	// A comma may part two items or lie in one, so such a list has to be written out.
	if !strings.Contains(text, ",") && (len(typed) == 0 || !strings.HasPrefix(text, "[")) {
		readings = append(readings, []string{text})
	}
	var first error
	for _, value := range readings {
		if err := p.checkModels(Change{path, value}); err != nil {
			return err
		}
		_, err := p.Apply(Change{path, value})
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// Apply makes changes, all or none, in the file of the first. It reports whether the file is now different.
func (p Place) Apply(changes ...Change) (changed bool, err error) {
	for _, change := range changes {
		if p.Project && change.Value != nil {
			if err := refuseAPIKeys(change.Path, change.Value); err != nil {
				return false, err
			}
		}
	}
	file := p.File(changes[0].Path)
	return p.rewrite(file, func(text []byte) ([]byte, error) {
		for _, change := range changes {
			text, err = schemaOf(change.Path).Edit(text, change.Path, change.Value)
			if err != nil {
				return nil, fmt.Errorf("%s can't be read as TOML (%w): mend it in an editor", file, err)
			}
		}
		if !slices.ContainsFunc(changes, func(c Change) bool { return c.Value != nil }) {
			return text, nil // so that a bad key can be taken out
		}
		return text, check(file, text, changes[len(changes)-1].Path)
	})
}

func (p Place) rewrite(file string, change func([]byte) ([]byte, error)) (changed bool, err error) {
	if around := p.Around; around != nil {
		p.Around = nil
		err = around(func() (err error) {
			changed, err = p.rewrite(file, change)
			return err
		})
		return changed, err
	}
	if err := os.MkdirAll(p.Home, 0o700); err != nil {
		return false, err
	}
	lock := flock.New(filepath.Join(p.Home, "config.lock"))
	if err := lock.Lock(); err != nil {
		return false, err
	}
	defer lock.Close()

	old, encoding, err := textfile.Read(file, tomlfile.MaxBytes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	text, err := change(old)
	if err != nil || bytes.Equal(text, old) {
		return false, err
	}
	if err := fspath.CheckNoStandIn(file); err != nil {
		return false, refuse("%v", err)
	}
	if len(old) == 0 && filepath.Ext(file) == ".toml" && !bytes.Contains(text, []byte("format_version")) {
		text = append([]byte(tomlfile.VersionLine), text...)
	}
	mode := fs.FileMode(0o644)
	if file == settings.UserFile(p.Home) {
		mode = 0o600
	}
	if target, err := filepath.EvalSymlinks(file); err == nil { // a link to a dotfiles folder stays a link
		file = target
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return false, err
	}
	return true, maybe.WriteFile(file, encoding.Encode(text), mode)
}

// check reads text as it would be read from file, and refuses a key that nothing acts on.
func check(file string, text []byte, path tomlfile.Key) error {
	schema := schemaOf(path)
	document, err := schema.Parse(file, text)
	if err == nil && ofLoop(path) {
		_, err = config.From(document)
	} else if err == nil {
		err = settings.Check(document)
	}
	if err != nil {
		return refuse("%s was not changed, as it would be wrong: %v", path, err)
	}
	for _, warning := range document.Warnings {
		if warning.Kind == tomlfile.Unknown && (schema.Within(path, warning.Key) || schema.Within(warning.Key, path)) {
			return refuse("%s is not a setting: docs/SETTINGS.md and docs/LOOP.md list them", warning.Key)
		}
	}
	return nil
}
