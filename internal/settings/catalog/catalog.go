// Package catalog knows the prices and context sizes of models: those of the catwalk catalogue
// that is built in, those of a newer copy that the user fetched, and those that the user adds.
package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Model is what is known of one model. Prices are US dollars for a million tokens; nil and 0 sizes are unknown.
type Model struct {
	ID              string   `toml:"-" json:"id"`
	Name            string   `toml:"-" json:"name,omitempty"`
	ContextTokens   int64    `toml:"context_tokens" json:"contextTokens,omitempty"`
	MaxOutputTokens int64    `toml:"max_output_tokens" json:"maxOutputTokens,omitempty"`
	Input           *float64 `toml:"input_price" json:"input,omitempty"`
	Output          *float64 `toml:"output_price" json:"output,omitempty"`
	CacheRead       *float64 `toml:"cache_read_price" json:"cacheRead,omitempty"`   // Input, if nil
	CacheWrite      *float64 `toml:"cache_write_price" json:"cacheWrite,omitempty"` // Input, if nil
	TextTools       bool     `toml:"text_tools" json:"-"`                           // it has no native tool calls
	Reasons         bool     `toml:"-" json:"reasons,omitempty"`
	Blind           bool     `toml:"-" json:"blind,omitempty"`   // it takes no images
	Efforts         []string `toml:"-" json:"efforts,omitempty"` // none for a model that reasons within a budget of tokens
}

// A Catalog holds the user's additions, by "provider/model".
type Catalog map[string]Model

// An Index is all that is known of models. Its zero value has the built-in catalogue alone.
type Index struct {
	added  Catalog
	stored func() (storedCopy, error)
}

// Open returns an index with the user's additions, and the copy that [Update] left in home. It reads that on first use.
func Open(home string, added Catalog) Index {
	return Index{added, sync.OnceValues(func() (storedCopy, error) { return readCopy(home) })}
}

// makers are asked in turn about a model whose provider is not known.
func makers() []string { return []string{"anthropic", "openai", "google"} }

// newerCopy returns the stored copy if it can be read and is newer than the built-in catalogue.
func (x Index) newerCopy() (storedCopy, error) {
	if x.stored == nil {
		return storedCopy{}, nil
	}
	stored, err := x.stored()
	if err != nil || stored.FetchedAt.Before(builtInDate()) {
		return storedCopy{}, err
	}
	return stored, nil
}

// Date returns the day of the prices. An error says why a stored copy is passed over.
func (x Index) Date() (time.Time, error) {
	stored, err := x.newerCopy()
	if stored.FetchedAt.IsZero() {
		return builtInDate(), err
	}
	return stored.FetchedAt, nil
}

// Models lists a provider's models, without the user's additions.
func (x Index) Models(provider string) []Model {
	stored, _ := x.newerCopy() // the doctor reports one that is damaged
	return overlay(stored.Providers[catwalkName(provider)], Kept(provider).Models)
}

// overlay returns the newer models, and then the older ones that those don't replace.
func overlay(newer, older []Model) []Model {
	if len(newer) == 0 {
		return older
	}
	replaced := map[string]bool{}
	for _, model := range newer {
		replaced[model.ID] = true
	}
	kept := slices.DeleteFunc(slices.Clone(older), func(model Model) bool { return replaced[model.ID] })
	return slices.Concat(newer, kept)
}

// Lookup finds a model by its exact id, or else by that id without its date.
// With an empty provider it asks the makers in turn.
func (x Index) Lookup(provider, id string) (Model, bool) {
	if provider == "" {
		return x.lookupAnywhere(id)
	}
	listed, known := x.Listed(provider, id)
	added, ok := x.added[provider+"/"+id]
	if !ok {
		return listed, known
	}
	added.ID, added.Reasons, added.Efforts, added.Blind = id, listed.Reasons, listed.Efforts, listed.Blind
	added.Name = cmp.Or(listed.Name, id)
	added.ContextTokens = cmp.Or(added.ContextTokens, listed.ContextTokens)
	added.MaxOutputTokens = cmp.Or(added.MaxOutputTokens, listed.MaxOutputTokens)
	if added.Input == nil { // the listed cache prices belong with the listed input price
		added.Input = listed.Input
		added.CacheRead = cmp.Or(added.CacheRead, listed.CacheRead)
		added.CacheWrite = cmp.Or(added.CacheWrite, listed.CacheWrite)
	}
	added.Output = cmp.Or(added.Output, listed.Output)
	return added, true
}

// Listed is [Index.Lookup] without the user's additions.
func (x Index) Listed(provider, id string) (Model, bool) { return find(x.Models(provider), id) }

func (x Index) lookupAnywhere(id string) (Model, bool) {
	if provider, rest, ok := strings.Cut(id, "/"); ok && provider != "" {
		return x.Lookup(provider, rest)
	}
	for _, maker := range makers() {
		if model, ok := x.Lookup(maker, id); ok {
			return model, true
		}
	}
	return Model{}, false
}

func find(models []Model, id string) (Model, bool) {
	var alias *Model
	plain := undated(id)
	for i, model := range models {
		if model.ID == id {
			return model, true
		}
		if alias == nil && strings.HasPrefix(model.ID, plain) && undated(model.ID) == plain {
			alias = &models[i]
		}
	}
	if alias == nil {
		return Model{}, false
	}
	return *alias, true
}

// undated drops the date of a snapshot, and a tag such as Claude Code's "[1m]".
func undated(id string) string {
	id, _, _ = strings.Cut(id, "[")
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if start := len(id) - len(layout); start > 0 {
			if _, err := time.Parse(layout, id[start:]); err == nil {
				return id[:start]
			}
		}
	}
	return id
}
