package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const key = "sk-planted-0123456789"

func TestOnlySecretVariablesAreHidden(t *testing.T) {
	secrets := FromEnv([]string{
		"OPENAI_API_KEY=" + key, "EDITOR=visual-studio-code", "DB_PASSWORD=postgres", "PIN_TOKEN=123456789012345",
	})
	require.Equal(t, Mask+" visual-studio-code postgres 123456789012345",
		secrets.String(key+" visual-studio-code postgres 123456789012345"))
}

func TestSecretIsHiddenInsideJSON(t *testing.T) {
	const password = `quote"and\slash-secret`
	line, err := json.Marshal("is " + password)
	require.NoError(t, err)
	require.JSONEq(t, `"is [redacted]"`, string(FromEnv([]string{"A_SECRET=" + password}).Bytes(line)))
}

func TestSecretIsHiddenHoweverTheStreamIsCut(t *testing.T) {
	secrets := Secrets{}.With(key)
	rapid.Check(t, func(t *rapid.T) {
		rest := "keys: " + key + ", sk-other and s"
		var out strings.Builder
		var safe, held string
		for rest != "" {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			safe, held = secrets.Cut(held + rest[:n])
			out.WriteString(secrets.String(safe))
			rest = rest[n:]
		}
		require.Equal(t, "keys: "+Mask+", sk-other and s", out.String()+held)
	})
}

func TestWhichVariablesHoldASecret(t *testing.T) {
	for entry, hidden := range map[string]bool{
		"OPENAI_API_KEY_PROD=%s": true, "GITHUB_PAT=%s": true, "DB_PASS=%s": true, "x-api-key=%s": true,
		"Authorization=Bearer %s": true, "DATABASE_URL=postgres://me:%s@db/app": true,
		"API_KEY_FILE=%s": false, "AWS_ACCESS_KEY_ID=%s": false, "COMPASS=%s": false, "HOMEPAGE=https://host:80/%s@x": false,
	} {
		secrets := FromEnv([]string{strings.Replace(entry, "%s", key, 1)})
		require.Equal(t, hidden, secrets.String(key) == Mask, entry)
	}
	const slashed = "/JalrXUtnFEMI/K7MDENG/planted"
	require.Equal(t, Mask, FromEnv([]string{"AWS_SECRET_ACCESS_KEY=" + slashed}).String(slashed))
	require.Empty(t, FromEnv([]string{"SSH_KEY=" + t.TempDir()}))
}

func FuzzVariables(f *testing.F) {
	f.Add("MY_TOKEN=Bearer " + key)
	f.Add("DATABASE_URL=postgres://me:" + key + "@localhost/shop")
	f.Fuzz(func(t *testing.T, entry string) {
		for _, value := range In(entry) {
			require.NotEmpty(t, value)
			require.Contains(t, entry, value)
		}
		secrets := FromEnv([]string{entry})
		for _, secret := range secrets {
			require.Contains(t, secrets.String(secret), Mask)
		}
		safe, held := secrets.Cut(entry[:len(entry)/2])
		require.Equal(t, entry[:len(entry)/2], safe+held)
	})
}
