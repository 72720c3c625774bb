package configure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/redact"
)

// refuseSecrets refuses a value for the project's file that holds, at any depth, an API key or what a journal would mask.
func refuseSecrets(key tomlfile.Key, value any) (err error) {
	const committed = "%s is a secret, and would be committed with the project's settings: set it without --project, or %s"
	switch value := value.(type) {
	case map[string]any:
		return refuseSecretsIn(key, value)
	case map[string]string:
		return refuseSecretsIn(key, value)
	case []any:
		for _, item := range value {
			err = cmp.Or(err, refuseSecrets(key, item))
		}
	case []string:
		for _, item := range value {
			err = cmp.Or(err, refuseSecrets(key, item))
		}
	case string:
		name, ofServer := key[len(key)-1], schemaOf(key).Within(key, tomlfile.Key{"mcp_servers"})
		if tomlfile.Bare(name) == "apikey" && !ofServer {
			return refuse(committed, key, "use api_key_env")
		}
		cure := "leave it out"
		if ofServer {
			cure = "name a variable, as in ${NAME}"
		}
		if slices.ContainsFunc(redact.In(name+"="+value), func(secret string) bool { return !strings.Contains(secret, "${") }) {
			return refuse(committed, key, cure)
		}
	}
	return err
}

func refuseSecretsIn[Value any](key tomlfile.Key, table map[string]Value) (err error) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		err = cmp.Or(err, refuseSecrets(key.With(name), table[name]))
	}
	return err
}
