package tomlfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A statement is a table's header or a key with its value, and where it lies in the text.
type statement struct {
	path        Key // whole, from the document's root
	header      bool
	inArray     bool // it is, or is under, a [[table]]
	line        int
	start, end  int // of its lines
	value, rest int // where the value starts, and what follows it
}

func scan(text []byte) ([]statement, error) {
	var parser unstable.Parser
	parser.Reset(text)
	var all []statement
	var table, previous statement
	for parser.NextExpression() {
		node := parser.Expression()
		st := statement{header: node.Kind != unstable.KeyValue, inArray: node.Kind == unstable.ArrayTable}
		if !st.header {
			st.path, st.inArray = slices.Clone(table.path), table.inArray
		}
		keyEnd := 0
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			st.path, keyEnd = append(st.path, string(key.Data)), int(key.Raw.Offset+key.Raw.Length)
		}
		st.start, st.rest = bytes.LastIndexByte(text[:keyEnd], '\n')+1, keyEnd
		st.line = max(previous.line, 1) + bytes.Count(text[previous.start:st.start], []byte("\n"))
		previous = st
		if st.header {
			table = st
		} else {
			st.value, st.rest = len(text)-len(bytes.TrimLeft(text[keyEnd:], " \t=")), int(node.Raw.Offset+node.Raw.Length)
		}
		_, after, _ := bytes.Cut(text[st.rest:], []byte("\n"))
		st.end = len(text) - len(after)
		all = append(all, st)
	}
	return all, parser.Error()
}

// Edit returns text with the key at path set to value, or removed with all under it if value is nil. No other line changes.
// A key that stands in several spellings is changed in each, since any of them may be the one that counts.
func (s Schema) Edit(text []byte, path Key, value any) ([]byte, error) {
	all, err := scan(text)
	if err != nil {
		return nil, err
	}
	rewritten := false
	for _, st := range slices.Backward(all) {
		if st.header || st.inArray || !s.Within(path, st.path) || value == nil && len(path) == len(st.path) {
			continue
		}
		var old struct{ V any }
		if err := toml.Unmarshal(append([]byte("V = "), text[st.value:st.rest]...), &old); err != nil {
			return nil, err
		}
		written, err := Encode(s.replaced(old.V, path, len(st.path), value))
		if err != nil {
			return nil, err
		}
		text, rewritten = slices.Concat(text[:st.value], []byte(written), text[st.rest:]), true
	}
	switch {
	case value == nil:
		return s.withoutLines(text, path)
	case rewritten:
		return text, nil
	}
	return s.insert(text, all, path, value)
}

// withoutLines removes the statements that are at path, or under it.
func (s Schema) withoutLines(text []byte, path Key) ([]byte, error) {
	all, err := scan(text)
	for _, st := range slices.Backward(all) {
		if s.Within(st.path, path) {
			text = slices.Concat(text[:st.start], text[st.end:])
		}
	}
	return text, err
}

// replaced returns the value at path[:depth], an inline table, with the rest of path set or removed in it.
func (s Schema) replaced(old any, path Key, depth int, value any) any {
	if depth == len(path) {
		return value
	}
	table, isTable := old.(map[string]any)
	if !isTable {
		if value == nil {
			return old
		}
		table = map[string]any{}
	}
	var spellings []string
	for written := range table {
		if s.Within(path[:depth].With(written), path[:depth+1]) {
			spellings = append(spellings, written)
		}
	}
	if spellings == nil {
		spellings = []string{path[depth]}
	}
	for _, key := range spellings {
		if table[key] = s.replaced(table[key], path, depth+1, value); table[key] == nil {
			delete(table, key)
		}
	}
	return table
}

// insert adds a key at the end of the nearest table that holds it, or in a new table.
func (s Schema) insert(text []byte, all []statement, path Key, value any) ([]byte, error) {
	written, err := Encode(value)
	if err != nil {
		return nil, err
	}
	parent := path[:len(path)-1]
	at, depth, tableDepth := -1, 0, 0
	for _, st := range all {
		if st.header {
			tableDepth = len(st.path)
		}
		// A key of the parent's own, dotted or not, or the parent's header.
		if sibling := s.Within(st.path, parent) && tableDepth <= len(parent); sibling && !st.inArray {
			at, depth = st.end, tableDepth
		}
	}
	line := path[depth:].String() + " = " + written + "\n"
	switch {
	case at >= 0:
	case len(parent) == 0:
		at = preamble(text, all)
		if at < len(text) {
			line += "\n"
		}
	default:
		at, line = len(text), "["+parent.String()+"]\n"+path[len(parent):].String()+" = "+written+"\n"
		if len(text) > 0 && !bytes.HasSuffix(bytes.ReplaceAll(text, []byte("\r"), nil), []byte("\n\n")) {
			line = "\n" + line
		}
	}
	if at > 0 && text[at-1] != '\n' {
		line = "\n" + line
	}
	if bytes.Contains(text, []byte("\r\n")) {
		line = strings.ReplaceAll(line, "\n", "\r\n")
	}
	return slices.Concat(text[:at], []byte(line), text[at:]), nil
}

// preamble returns where the first table starts, with the comment that stands on top of it.
func preamble(text []byte, all []statement) int {
	if len(all) == 0 {
		return len(text)
	}
	at := all[0].start
	for at > 0 {
		previous := bytes.LastIndexByte(text[:at-1], '\n') + 1
		if !bytes.HasPrefix(bytes.TrimSpace(text[previous:at]), []byte("#")) {
			break
		}
		at = previous
	}
	return at
}

// Encode writes a value as TOML does, on one line.
func Encode(value any) (string, error) {
	var out strings.Builder
	err := toml.NewEncoder(&out).SetTablesInline(true).Encode(map[string]any{"v": value})
	return strings.TrimSpace(strings.TrimPrefix(out.String(), "v = ")), err
}
