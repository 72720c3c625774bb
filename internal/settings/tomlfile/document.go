// Package tomlfile parses and edits settings files. It knows TOML and the ways in which
// people spell keys. What the keys mean is left to a [Schema].
package tomlfile

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/harnessd/harness/internal/text/textfile"
)

const (
	// MaxBytes is the size of the largest settings file that is read.
	MaxBytes = 1 << 20
	// VersionLine starts a settings file that harness makes. A file that gives no version is of the first.
	VersionLine   = "format_version = 1\n"
	formatVersion = 1
)

// A Document is one file that has been parsed.
type Document struct {
	File     string
	Written  map[string]any // all that it holds, as it spells it
	Table    map[string]any // what the schema has of that, as the schema spells it
	Warnings []*Diagnostic  // of the kinds Unknown and Duplicate, in the order of the lines

	schema Schema
	text   []byte
	lines  map[string]int // by key; filled in when the first is asked for
}

// Read parses the file at path, however it was saved.
func (s Schema) Read(path string) (*Document, error) {
	text, _, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return s.Parse(path, text)
}

// Parse reads the text of a file. Its error is a [*Diagnostic].
func (s Schema) Parse(file string, text []byte) (*Document, error) {
	var written map[string]any
	if err := Unmarshal(file, text, &written); err != nil {
		return nil, err
	}
	for key, value := range written {
		version, _ := value.(int64)
		if Bare(key) == "formatversion" && version > formatVersion { // its keys may mean something else
			cure := fmt.Sprintf("format_version %d is for a newer harness; upgrade to use it", version)
			return nil, &Diagnostic{File: file, Key: Key{key}, Kind: TooNew, Text: cure}
		}
	}
	return s.Document(file, text, written), nil
}

// Document respells what a file holds. The text is nil if the file is not TOML.
func (s Schema) Document(file string, text []byte, written map[string]any) *Document {
	d := &Document{File: file, Written: written, Table: map[string]any{}, schema: s, text: text}
	d.respell(written, d.Table, s.root, nil)
	slices.SortStableFunc(d.Warnings, func(a, b *Diagnostic) int { return cmp.Compare(a.Line, b.Line) })
	return d
}

// respell returns value with the keys that t has, whether they were written api_key, apiKey or api-key.
// A table is added to the earlier one, which another spelling of its key may have left.
func (d *Document) respell(value, earlier any, t reflect.Type, path Key) any {
	table, isTable := value.(map[string]any)
	proper, wasTable := earlier.(map[string]any)
	if earlier != nil && (!isTable || !wasTable) {
		d.warn(Duplicate, path, "is set twice, in two spellings; remove one")
	}
	if len(table) > 0 && t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		value = itemsOf(table, t.Elem())
	}
	if list, ok := value.([]any); ok && t.Kind() == reflect.Slice {
		items := make([]any, len(list))
		for i, item := range list {
			items[i] = d.respell(item, nil, t.Elem(), path)
		}
		return items
	}
	if !isTable || t.Kind() != reflect.Map && t.Kind() != reflect.Struct {
		return value
	}
	if !wasTable {
		proper = map[string]any{}
	}
	for _, written := range slices.Sorted(maps.Keys(table)) {
		key, inner := member(t, written)
		if inner == nil {
			d.warn(Unknown, path.With(written), "is not a setting, and is ignored")
		} else if table[written] != nil {
			proper[key] = d.respell(table[written], proper[key], inner, path.With(key))
		}
	}
	return proper
}

// A Tabled is an item of a list that people also write as a table, in ways of its own.
type Tabled interface {
	// Items returns the list that table stands for.
	Items(table map[string]any) []any
}

// itemsOf reads a table that stands where a list belongs, as [hooks] does for one of [[hooks]].
func itemsOf(table map[string]any, item reflect.Type) []any {
	if tabled, ok := reflect.Zero(item).Interface().(Tabled); ok {
		return tabled.Items(table)
	}
	return []any{table}
}

func (d *Document) warn(kind Kind, key Key, text string) {
	d.Warnings = append(d.Warnings, d.About(key, kind, key.String()+" "+text))
}

// About returns a diagnostic at the line of a key, or else of the nearest table above it.
func (d *Document) About(key Key, kind Kind, text string) *Diagnostic {
	line := 0
	for above := d.schema.spell(key); line == 0 && len(above) > 0; above = above[:len(above)-1] {
		line = d.Line(above)
	}
	return &Diagnostic{File: d.File, Line: line, Key: key, Kind: kind, Text: text}
}

// Line returns the line that sets a key, given as the schema spells it, or first has it as a table. It is 0 if none does.
func (d *Document) Line(key Key) int {
	const deepest = 8 // no schema has a longer key
	if d.lines == nil {
		d.lines = map[string]int{}
		all, _ := scan(d.text) // it has been parsed
		for _, s := range all {
			path := d.schema.spell(s.path[:min(len(s.path), deepest)])
			for depth := range path {
				name := strings.Join(path[:depth+1], ".")
				if d.lines[name] == 0 || depth+1 == len(s.path) {
					d.lines[name] = s.line
				}
			}
		}
	}
	return d.lines[strings.Join(key, ".")]
}

// Decode lays the table at a key, or the whole document, over into. What is not set is left as it is.
func (d *Document) Decode(into any, at ...string) error {
	table := d.Table
	for _, name := range at {
		table, _ = table[name].(map[string]any)
	}
	text, err := toml.Marshal(table)
	if err == nil {
		err = toml.Unmarshal(text, into)
	}
	if err == nil {
		return nil
	}
	// The file's own text gives the very line, unless the key is in another spelling there.
	if err := Unmarshal(d.File, d.text, reflect.New(d.schema.root).Interface()); err != nil {
		return err
	}
	fault := explain(d.File, err)
	if len(fault.Key) > 0 {
		fault.Text = fault.Key.String() + ": " + fault.Text
	}
	return d.About(fault.Key, fault.Kind, fault.Text)
}

// A Leaf is a value that is not a table.
type Leaf struct {
	Key   Key
	Value any
}

// Leaves returns the values in a table and in the tables under it, in the order of their keys.
func Leaves(table map[string]any, at ...string) (leaves []Leaf) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key := Key(at).With(name)
		if inner, ok := table[name].(map[string]any); ok {
			leaves = append(leaves, Leaves(inner, key...)...)
		} else {
			leaves = append(leaves, Leaf{key, table[name]})
		}
	}
	return leaves
}
