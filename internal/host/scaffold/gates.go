package scaffold

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/internal/text/fspath"
	"github.com/harnessd/harness/internal/text/textfile"
)

const largestManifest = 4 << 20

// A folder is a project whose files are looked into.
type folder string

// Gates returns the commands that check the project in dir. It runs nothing.
func Gates(dir string) []string {
	f := folder(dir)
	targets := f.makeGates()
	if slices.Contains(targets, "make test") || slices.Contains(targets, "make check") {
		return targets // the project's own way of testing
	}
	return slices.Concat(targets, f.goGates(), f.nodeGates(), f.rustGates(), f.pythonGates())
}

func (f folder) has(name string) bool { return fspath.Exists(filepath.Join(string(f), name)) }

// read returns "" for a file that can't be read, which suggests no gate.
func (f folder) read(name string) string {
	text, _, _ := textfile.Read(filepath.Join(string(f), name), largestManifest)
	return string(text)
}

func (f folder) makeGates() (gates []string) {
	var targets []string
	for line := range strings.Lines(cmp.Or(f.read("GNUmakefile"), f.read("makefile"), f.read("Makefile"))) {
		names, rest, isRule := strings.Cut(line, ":")
		if isRule && !strings.ContainsAny(names, "\t#=") && !strings.HasPrefix(strings.TrimLeft(rest, ":"), "=") {
			targets = append(targets, strings.Fields(names)...)
		}
	}
	for _, target := range []string{"lint", "test", "check"} {
		if slices.Contains(targets, target) && (target != "check" || !slices.Contains(targets, "test")) {
			gates = append(gates, "make "+target)
		}
	}
	return gates
}

func (f folder) goGates() []string {
	if !f.has("go.mod") {
		return nil
	}
	return []string{"go vet ./...", "go test ./..."}
}

func (f folder) rustGates() []string {
	if !f.has("Cargo.toml") {
		return nil
	}
	if strings.Contains(f.read("Cargo.toml"), "[workspace]") {
		return []string{"cargo test --workspace"}
	}
	return []string{"cargo test"}
}

func (f folder) nodeGates() (gates []string) {
	manifest := gjson.Parse(f.read("package.json"))
	manager, _, _ := strings.Cut(manifest.Get("packageManager").Str, "@")
	switch {
	case manager == "pnpm" || manager == "yarn" || manager == "bun":
	case f.has("pnpm-lock.yaml"):
		manager = "pnpm"
	case f.has("yarn.lock"):
		manager = "yarn"
	case f.has("bun.lock") || f.has("bun.lockb"):
		manager = "bun"
	default:
		manager = "npm"
	}
	for _, name := range []string{"lint", "typecheck", "type-check", "test"} {
		// npm init writes a test script that always fails.
		if script := manifest.Get("scripts." + name).Str; script != "" && !strings.Contains(script, "no test specified") {
			gates = append(gates, manager+" run "+name)
		}
	}
	return gates
}

func (f folder) pythonGates() (gates []string) {
	if !f.has("pyproject.toml") {
		return nil
	}
	text := f.read("pyproject.toml")
	var manifest struct{ Tool map[string]any }
	_ = toml.Unmarshal([]byte(text), &manifest) // a broken file names no tool
	within := ""
	if f.has("uv.lock") {
		within = "uv run "
	} else if f.has("poetry.lock") {
		within = "poetry run "
	}
	if manifest.Tool["ruff"] != nil || f.has("ruff.toml") {
		gates = append(gates, within+"ruff check .")
	}
	if manifest.Tool["mypy"] != nil {
		gates = append(gates, within+"mypy .")
	}
	if strings.Contains(text, "pytest") || f.has("tests") || f.has("pytest.ini") {
		gates = append(gates, within+"pytest")
	}
	return gates
}
