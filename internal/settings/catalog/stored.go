package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"charm.land/catwalk/pkg/catwalk"
	"github.com/google/renameio/v2/maybe"
)

// Service is the address of the catalogue's own service.
const Service = "https://catwalk.charm.land"

const storedVersion = 1

// A storedCopy has only models. Where a key is sent is never taken from the network.
type storedCopy struct {
	Version   int                `json:"version"`
	FetchedAt time.Time          `json:"fetchedAt"`
	Providers map[string][]Model `json:"providers"`
}

func storedPath(home string) string { return filepath.Join(home, "models.json") }

// readCopy returns an empty copy if none is stored.
func readCopy(home string) (storedCopy, error) {
	path := storedPath(home)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return storedCopy{}, nil
	}
	if err != nil {
		return storedCopy{}, err
	}
	var stored storedCopy
	err = json.Unmarshal(data, &stored)
	if stored.Version > storedVersion {
		return storedCopy{}, fmt.Errorf("%s was written by a newer harness", path)
	}
	if err != nil || stored.Version != storedVersion {
		return storedCopy{}, fmt.Errorf("%s is damaged", path)
	}
	for provider, models := range stored.Providers {
		stored.Providers[provider] = slices.DeleteFunc(models, isAbsurd)
	}
	return stored, nil
}

// isAbsurd reports whether a model has a size below zero, or a price that would make a bill negative or infinite.
func isAbsurd(m Model) bool {
	const highest = 1e9
	isOutOfRange := func(price *float64) bool { return price != nil && (*price < 0 || *price > highest) }
	return min(m.ContextTokens, m.MaxOutputTokens) < 0 || slices.ContainsFunc([]*float64{m.Input, m.Output, m.CacheRead, m.CacheWrite}, isOutOfRange)
}

// Update fetches the catalogue from the service at url, stores it in home, and returns how many models it has.
// If it fails, the copy that was there stays.
func Update(ctx context.Context, home, url string) (models int, err error) {
	providers, err := catwalk.NewWithURL(strings.TrimRight(url, "/")).GetProviders(ctx, "")
	if err != nil {
		return 0, fmt.Errorf("the catalogue could not be fetched: %w", err)
	}
	stored := storedCopy{Version: storedVersion, FetchedAt: time.Now().UTC().Truncate(time.Second), Providers: map[string][]Model{}}
	priced := false
	for _, provider := range providers {
		var list []Model
		for _, listed := range provider.Models {
			if listed.ID != "" && listed.ContextWindow >= 0 && listed.DefaultMaxTokens >= 0 {
				list = append(list, convert(listed))
			}
		}
		stored.Providers[string(provider.ID)] = list
		models += len(list)
		priced = priced || slices.ContainsFunc(list, func(m Model) bool { return m.Input != nil })
	}
	if !priced {
		return 0, errors.New("the catalogue that was fetched has no prices")
	}
	data, err := json.Marshal(stored)
	if err != nil {
		return 0, err
	}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return 0, err
	}
	return models, maybe.WriteFile(storedPath(home), data, 0o600)
}
