// Package schemas makes a JSON Schema that came from outside safe to check values against.
package schemas

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Resolved is a schema that values can be checked against.
type Resolved struct{ *jsonschema.Resolved }

// Validate returns why a value does not fit, or nil. The library panics at some schemas that it has accepted, such as {"$ref": "#/not"}.
func (r *Resolved) Validate(value any) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the schema can't be applied (%v): check where each $ref leads", cause)
		}
	}()
	return r.Resolved.Validate(value)
}

// Resolve readies a schema for use, and fetches nothing that it refers to. It refuses one that applies itself
// to the same value without end, such as {"$ref": "#"}: the library would overflow the stack, which ends the process.
func Resolve(schema *jsonschema.Schema) (*Resolved, error) {
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(schema) // which spells each keyword as the library has understood it
	if err != nil {
		return nil, err
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, err
	}
	d := document{anchors: map[string][]*part{}}
	d.resources = append(d.resources, d.add(value))
	if slices.ContainsFunc(d.referring, d.loops) {
		return nil, errors.New("a $ref leads back to itself before any property or item is reached")
	}
	return &Resolved{resolved}, nil
}

// A part is a JSON value in a schema.
type part struct {
	members          map[string]*part // by name, or by index
	text             string
	entered, cleared bool // by the search for a loop
}

func (p *part) textOf(keyword string) string {
	if member := p.members[keyword]; member != nil {
		return member.text
	}
	return ""
}

// A document is a whole schema. The library does not say where a reference leads, so it is taken to lead to every part that it could.
type document struct {
	referring []*part
	resources []*part // the root, and the parts that have an $id
	anchors   map[string][]*part
}

func (d *document) add(value any) *part {
	p := &part{members: map[string]*part{}}
	switch value := value.(type) {
	case string:
		p.text = value
	case []any:
		for i, item := range value {
			p.members[strconv.Itoa(i)] = d.add(item)
		}
	case map[string]any:
		for name, member := range value {
			p.members[name] = d.add(member)
		}
	}
	if p.textOf("$ref") != "" || p.textOf("$dynamicRef") != "" {
		d.referring = append(d.referring, p)
	}
	if p.textOf("$id") != "" {
		d.resources = append(d.resources, p)
	}
	_, oldAnchor, _ := strings.Cut(p.textOf("$id"), "#") // as draft 7 writes one
	for _, name := range []string{p.textOf("$anchor"), p.textOf("$dynamicAnchor"), oldAnchor} {
		if name != "" {
			d.anchors[name] = append(d.anchors[name], p)
		}
	}
	return p
}

// loops reports whether checking a value against p may never end.
func (d *document) loops(p *part) bool {
	if p == nil || p.cleared {
		return false
	}
	if p.entered {
		return true
	}
	p.entered = true
	sameValue := slices.Concat(d.targets(p.textOf("$ref")), d.targets(p.textOf("$dynamicRef")))
	for _, keyword := range []string{"not", "if", "then", "else"} {
		sameValue = append(sameValue, p.members[keyword])
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"} {
		if list := p.members[keyword]; list != nil {
			sameValue = slices.AppendSeq(sameValue, maps.Values(list.members))
		}
	}
	p.cleared = !slices.ContainsFunc(sameValue, d.loops)
	return !p.cleared
}

// targets returns the parts that a reference may lead to. Some may be nil.
func (d *document) targets(reference string) (found []*part) {
	address, err := url.Parse(reference)
	if reference == "" || err != nil {
		return nil
	}
	if address.Fragment != "" && !strings.HasPrefix(address.Fragment, "/") {
		return d.anchors[address.Fragment]
	}
	file, _, _ := strings.Cut(reference, "#")
	from := slices.DeleteFunc(slices.Clone(d.resources), func(p *part) bool { return path.Base(p.textOf("$id")) != path.Base(file) })
	if file == "" || len(from) == 0 {
		from = d.resources
	}
	for _, p := range from {
		found = append(found, p.at(address.Fragment))
	}
	return found
}

// at follows a JSON Pointer, and returns nil if it leads nowhere.
func (p *part) at(pointer string) *part {
	for _, name := range strings.Split(pointer, "/")[1:] {
		next := p.members[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
		if index, err := strconv.Atoi(name); next == nil && err == nil { // the library also takes +0
			next = p.members[strconv.Itoa(index)]
		}
		if p = next; p == nil {
			return nil
		}
	}
	return p
}
