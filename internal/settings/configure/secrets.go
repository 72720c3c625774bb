package configure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// refuseAPIKeys refuses a value for the project's file that holds a provider's api_key, at any depth.
func refuseAPIKeys(key tomlfile.Key, value any) (err error) {
	if table, isTable := value.(map[string]any); isTable {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			err = cmp.Or(err, refuseAPIKeys(key.With(name), table[name]))
		}
		return err
	}
	if tomlfile.Bare(key[len(key)-1]) == "apikey" && !schemaOf(key).Within(key, tomlfile.Key{"mcp_servers"}) {
		return refuse("%s is a secret, and would be committed with the project's settings: set it without --project, or use api_key_env", key)
	}
	return nil
}
