package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/quote"
)

// mostIgnored bounds the reply to a request that is all unknown names.
const mostIgnored = 100

// ignored returns the names in a request that nothing acts on.
func (m method) ignored(params json.RawMessage) []string {
	given := gjson.ParseBytes(params)
	unused := slices.DeleteFunc(slices.Clone(m.unused), func(name string) bool { return !given.Get(name).Exists() })
	return append(unused, ignoredIn(given, m.params, "")...)
}

// ignoredIn returns the names in a value that its Go type has no field for. They are
// accepted, since a newer client may send them, but a misspelt one must not pass for done.
func ignoredIn(value gjson.Result, t reflect.Type, path string) (names []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil // it reads its own JSON, as a schema or a tool's input does
	}
	isList, isStruct := t.Kind() == reflect.Slice && value.IsArray(), t.Kind() == reflect.Struct && value.IsObject()
	if !isList && !isStruct {
		return nil
	}
	for key, member := range value.ForEach {
		name := strings.TrimPrefix(path+"."+quote.CutEnd(key.Str, 80), ".")
		if isList {
			names = append(names, ignoredIn(member, t.Elem(), fmt.Sprintf("%s[%d]", path, key.Int()))...)
		} else if field := fieldNamed(t, key.Str); field != nil {
			names = append(names, ignoredIn(member, field, name)...)
		} else {
			names = append(names, name)
		}
		if len(names) >= mostIgnored {
			return names[:mostIgnored]
		}
	}
	return names
}

// fieldNamed returns the type of the field that encoding/json reads a name into, or nil.
func fieldNamed(t reflect.Type, name string) reflect.Type {
	for field := range t.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && tag == "" {
			if inner := fieldNamed(field.Type, name); inner != nil {
				return inner
			}
		} else if tag != "-" && strings.EqualFold(tag, name) {
			return field.Type
		}
	}
	return nil
}

// withIgnored adds ignoredParams to a result, which is always an object.
func withIgnored(result json.RawMessage, names []string) json.RawMessage {
	if len(names) == 0 {
		return result
	}
	rest := bytes.TrimSpace(result[1:])
	if rest[0] != '}' {
		rest = slices.Concat([]byte(","), rest)
	}
	return slices.Concat([]byte(`{"ignoredParams":`), encode(names), rest)
}
