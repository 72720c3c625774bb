package catalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A Name is a model's id taken apart. "anthropic/claude-opus-4-5-20251101" has the brand claude, the family opus and the version 4.5.
type Name struct {
	Brand, Family string
	Version       []int
}

// ParseName reads a model's id, whichever service's prefix or suffix it has.
func ParseName(id string) Name {
	id = undated(strings.ToLower(id[strings.LastIndex(id, "/")+1:]))
	id, _, _ = strings.Cut(id, ":")
	words := strings.FieldsFunc(id, func(r rune) bool { return r == '-' || r == '.' || r == '@' })
	if len(words) == 0 {
		return Name{}
	}
	name := Name{Brand: words[0]}
	var family []string
	for _, word := range words[1:] {
		number, err := strconv.Atoi(word)
		if err != nil {
			family = append(family, word)
		} else if number < 100 { // a larger one is a date or a build
			name.Version = append(name.Version, number)
		}
	}
	name.Family = strings.Join(family, "-")
	return name
}

// AtLeast reports whether the version is the given one or a later one.
func (n Name) AtLeast(version ...int) bool { return slices.Compare(n.Version, version) >= 0 }

// Describe is [Index.Lookup], with the sizes and the way of reasoning that it lacks taken from
// the model's nearest forerunner. Prices never are. known is false if Lookup finds nothing.
func (x Index) Describe(provider, id string) (model Model, known bool) {
	model, known = x.Lookup(provider, id)
	if model.ContextTokens > 0 && model.MaxOutputTokens > 0 {
		return model, known
	}
	relative := forerunner(slices.Concat(x.Models(provider), x.makersModels()), ParseName(id))
	model.ContextTokens = cmp.Or(model.ContextTokens, relative.ContextTokens)
	model.MaxOutputTokens = cmp.Or(model.MaxOutputTokens, relative.MaxOutputTokens)
	if !model.Reasons {
		model.Reasons, model.Efforts = relative.Reasons, relative.Efforts
	}
	return model, known
}

// forerunner returns the latest model of the brand that is no later than name, of the same family if there is one.
// A later model will not do, since an earlier one's sizes are smaller.
func forerunner(models []Model, name Name) Model {
	var ofFamily, ofBrand Model
	later := func(best, other Model) Model {
		if ParseName(best.ID).AtLeast(ParseName(other.ID).Version...) {
			return best
		}
		return other
	}
	for _, model := range models {
		other := ParseName(model.ID)
		if other.Brand != name.Brand || len(other.Version) == 0 || !name.AtLeast(other.Version...) {
			continue
		}
		ofBrand = later(ofBrand, model)
		if other.Family == name.Family {
			ofFamily = later(ofFamily, model)
		}
	}
	if ofFamily.ID != "" {
		return ofFamily
	}
	return ofBrand
}

// Named returns the ids that a bare name may stand for at a provider: the name itself, if that is a model's,
// or else the latest model of each maker's family of that name, such as sonnet.
func (x Index) Named(provider, name string) (ids []string) {
	name, _, _ = strings.Cut(name, "[") // Claude Code's tag, which no API takes
	if _, known := x.Lookup(provider, name); known {
		return []string{name}
	}
	for _, brand := range []string{"claude", "gpt", "gemini"} {
		var latest string
		for _, model := range x.Models(provider) {
			other := ParseName(model.ID)
			isLater := latest == "" || !ParseName(latest).AtLeast(other.Version...)
			if other.Brand == brand && name != "" && strings.EqualFold(other.Family, name) && !strings.Contains(model.ID, ":") && isLater {
				latest = model.ID
			}
		}
		if latest != "" {
			ids = append(ids, latest)
		}
	}
	return ids
}
