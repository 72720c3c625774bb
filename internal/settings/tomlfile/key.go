package tomlfile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Key is the path to a setting or a table, from the root of its file.
type Key []string

// ParseKey splits a key such as models."openai/gpt-5".input_price. It returns nil for text that is no key.
func ParseKey(text string) Key {
	all, err := scan([]byte("[" + text + "]"))
	if err != nil || len(all) != 1 || all[0].inArray || strings.ContainsAny(text, "\n#]") {
		return nil
	}
	return all[0].path
}

// String returns the key as TOML writes it.
func (k Key) String() string {
	parts := slices.Clone(k)
	for i, part := range parts {
		if part == "" || strings.Trim(part, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// With returns the key of a member of the table k.
func (k Key) With(name string) Key { return append(slices.Clip(k), name) }

// Bare returns what all the spellings of a key have in common.
func Bare(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", ""))
}

// A Schema is the keys that a file may have: the toml tags of a struct. A field's tag `also` gives another name for it.
type Schema struct{ root reflect.Type }

// SchemaOf returns the schema of files that are decoded into a T.
func SchemaOf[T any]() Schema { return Schema{reflect.TypeFor[T]()} }

// Has reports whether the first part of key is one of the schema's.
func (s Schema) Has(key Key) bool {
	_, inner := member(s.root, key[0])
	return inner != nil
}

// Within reports whether key is table or lies under it, however each is spelled.
func (s Schema) Within(key, table Key) bool {
	return len(key) >= len(table) && slices.Equal(s.spell(key[:len(table)]), s.spell(table))
}

func (s Schema) spell(written Key) Key {
	proper, table := make(Key, len(written)), s.root
	for i, name := range written {
		proper[i], table = member(table, name)
	}
	return proper
}

// member finds a key in the type of a table. A name of the user's own, in a map, has only the one
// spelling. For a key that is no setting, the type is nil and the spelling is the bare one.
func member(table reflect.Type, written string) (proper string, inner reflect.Type) {
	bare := Bare(written)
	switch {
	case table == nil:
	case table.Kind() == reflect.Map:
		return written, table.Elem()
	case table.Kind() == reflect.Slice:
		return member(table.Elem(), written)
	case table.Kind() == reflect.Struct:
		if field, known := fieldsOf(table)[bare]; known {
			return field.Tag.Get("toml"), field.Type
		}
	}
	return bare, nil
}

// tableFields holds the results of fieldsOf, since one request may read the settings many times.
var tableFields sync.Map

// fieldsOf returns the settings of a struct, by the bare spelling of each of their names.
func fieldsOf(table reflect.Type) map[string]reflect.StructField {
	if known, ok := tableFields.Load(table); ok {
		return known.(map[string]reflect.StructField)
	}
	fields := map[string]reflect.StructField{}
	for _, field := range slices.Backward(reflect.VisibleFields(table)) { // the first with a name wins
		if key := field.Tag.Get("toml"); key != "-" && key != "" {
			fields[Bare(key)], fields[Bare(field.Tag.Get("also"))] = field, field
		}
	}
	delete(fields, "")
	tableFields.Store(table, fields)
	return fields
}
