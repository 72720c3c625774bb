// Package redact keeps the values of secret variables out of what is stored and sent.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// minLength spares ordinary words, such as a development database's password "postgres".
const minLength = 12

// Secrets are values to hide, longest first so that one inside another leaves no remnant.
type Secrets []string

// FromEnv returns the secrets in env: values whose names say that they are secret, and passwords in URLs.
func FromEnv(env []string) Secrets {
	var values []string
	for _, entry := range env {
		values = append(values, In(entry)...)
	}
	return Secrets{}.With(values...)
}

// In returns the secrets in one NAME=value entry, also those that are too short to mask.
func In(entry string) (values []string) {
	name, value, _ := strings.Cut(entry, "=")
	if secretName(name) && !isPath(value) {
		values = append(values, value, strings.TrimPrefix(value, "Bearer "))
	}
	if _, address, isURL := strings.Cut(value, "://"); isURL {
		authority, _, _ := strings.Cut(address, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			_, password, _ := strings.Cut(authority[:at], ":")
			values = append(values, password)
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

func secretName(name string) bool {
	name = "_" + strings.ReplaceAll(strings.ToUpper(name), "-", "_")
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	}
	switch {
	case endsIn("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "AUTHORIZATION", "_PASS", "_PAT"):
		return true
	case endsIn("_FILE", "_PATH", "_DIR", "_URL", "_ENDPOINT", "_ID", "_NAME", "_TYPE", "_ENV", "_HEADER", "_COMMAND", "_CMD", "_HELPER"):
		return false // it says where a secret is
	default:
		return slices.ContainsFunc([]string{"_API_KEY_", "_TOKEN_", "_SECRET_", "_PASSWORD_"}, func(word string) bool { return strings.Contains(name, word) })
	}
}

// isPath looks at the disk, since a key in base64 may also begin with a slash.
func isPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	top := value
	for parent := filepath.Dir(top); parent != filepath.Dir(parent); parent = filepath.Dir(top) {
		top = parent
	}
	_, err := os.Lstat(top)
	return err == nil
}

// With returns s and values, each in both its plain and its JSON spelling.
func (s Secrets) With(values ...string) Secrets {
	var added []string
	for _, value := range values {
		// A value with no letter could be part of a number in JSON, which a mask would break.
		if len(value) < minLength || !strings.ContainsFunc(value, unicode.IsLetter) || slices.Contains(s, value) {
			continue
		}
		var quoted bytes.Buffer
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // a string always encodes
		added = append(added, value, quoted.String()[1:quoted.Len()-len("\"\n")])
	}
	if len(added) == 0 {
		return s
	}
	all := append(added, s...)
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// String returns text with every secret masked.
func (s Secrets) String(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// Bytes returns data with every secret masked. It is data itself if there was none.
func (s Secrets) Bytes(data []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(data, []byte(secret)) {
			data = bytes.ReplaceAll(data, []byte(secret), []byte(Mask))
		}
	}
	return data
}

// Cut splits a piece of streamed text before a last word that may be the start
// of a secret. The caller holds that word back and puts it before the next piece.
func (s Secrets) Cut(text string) (safe, held string) {
	if len(s) == 0 {
		return text, ""
	}
	for start := max(0, len(text)-len(s[0])+1); start < len(text); start++ {
		if start > 0 && isWordByte(text[start-1]) {
			continue
		}
		for _, secret := range s {
			if len(text)-start < len(secret) && strings.HasPrefix(secret, text[start:]) {
				return text[:start], text[start:]
			}
		}
	}
	return text, ""
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
