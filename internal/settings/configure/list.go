package configure

import (
	"maps"
	"slices"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
	"github.com/harnessd/harness/internal/text/pattern"
	"github.com/harnessd/harness/internal/text/redact"
)

// List returns what both kinds of file set at or under path, which may be empty, with no secret in it.
func List(r *settings.Resolved, path tomlfile.Key) (listed []settings.Value, err error) {
	s, err := r.User()
	if err == nil {
		_, err = r.Loop()
	}
	if err != nil {
		return nil, err
	}
	values := map[string]settings.Value{}
	for _, value := range s.Values {
		values[value.Key] = value
	}
	for _, name := range settings.LoopFiles(r.Scope) {
		file, err := config.Schema().Read(name)
		if err != nil { // Loop has read it, if it is there
			continue
		}
		for _, leaf := range tomlfile.Leaves(file.Written) {
			if slices.ContainsFunc(leaf.Key, holdsSecrets) {
				leaf.Value = redact.Mask
			}
			values[leaf.Key.String()] = settings.Value{Key: leaf.Key.String(), Value: leaf.Value, Files: []string{file.File}}
		}
	}
	secrets := redact.FromEnv(r.Env)
	for _, provider := range s.Providers {
		secrets = secrets.With(provider.APIKey).With(r.Getenv(provider.APIKeyEnv))
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if len(path) == 0 || schemaOf(path).Within(tomlfile.ParseKey(key), path) {
			value := values[key]
			value.Value = masked(value.Value, secrets)
			listed = append(listed, value)
		}
	}
	return listed, nil
}

func holdsSecrets(name string) bool {
	return tomlfile.Bare(name) == "env" || secretName.In(name)
}

var (
	secretName = pattern.New(`(?i)^-*([\w-]*(key|secret|password)|(|[\w-]*(api|auth|access|github)[_-]?)token|header)$`)
	// secretPart matches what comes before a secret in a URL or an argument, and then the secret.
	secretPart = pattern.New(`(?i)(://)[^/@\s]+(@)|((?:key|token|secret|password|sig)=|bearer )[^&\s]+`)
)

// masked hides the secrets that people put in addresses and on command lines.
func masked(value any, secrets redact.Secrets) any {
	switch v := value.(type) {
	case string:
		return Mask(secrets.String(v))
	case []any:
		list, afterFlag := make([]any, len(v)), false
		for i, item := range v {
			list[i] = masked(item, secrets)
			if afterFlag {
				list[i] = redact.Mask
			}
			flag, _ := item.(string)
			afterFlag = len(flag) > 1 && flag[0] == '-' && secretName.In(flag)
		}
		return list
	case map[string]any:
		table := map[string]any{}
		for key, item := range v {
			table[key] = masked(item, secrets)
		}
		return table
	}
	return value
}

// Mask hides the passwords and tokens in the addresses that text holds.
func Mask(text string) string { return secretPart().ReplaceAllString(text, "$1$3"+redact.Mask+"$2") }
