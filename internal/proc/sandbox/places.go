package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox/standin"
)

// emptied returns the folders that each sandbox has a new one of. The sockets of services, of ssh-agent and of the desktop are in them.
func (p *Policy) emptied() []string {
	return []string{
		"/tmp", "/var/tmp", "/run", os.TempDir(), p.folder("TMPDIR", "/tmp"), p.folder("XDG_RUNTIME_DIR", "/run"),
		// These keep credentials beside their caches, and fail on an empty file of settings.
		p.path("~/.m2"), p.folder("GRADLE_USER_HOME", "~/.gradle"),
	}
}

// shown returns what must still be readable if it is in an emptied folder.
func (p *Policy) shown() []string {
	shown := []string{p.path("~"), "/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"}
	for _, variable := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_CONFIG_GLOBAL"} {
		shown = append(shown, proc.Getenv(p.Env, variable))
	}
	return shown
}

// credentials returns where people keep keys and logins, other than agents'.
func (p *Policy) credentials() []string {
	places := slices.Concat(
		under(p.path("~"), ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".oci", ".pulumi", ".terraform.d", ".password-store", ".pki",
			".netrc", ".git-credentials", ".git-credential-cache", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass", ".my.cnf", ".vault-token", ".s3cfg", ".boto",
			".gem/credentials", ".nuget/NuGet", ".fly", ".mozilla", ".Xauthority", ".bash_history", ".zsh_history", ".openclaw", ".harness"),
		under(p.config(""), "gcloud", "gh", "glab-cli", "tea", "hub", "git/credentials", "containers/auth.json", "helm", "doctl", "rclone", "op", "sops",
			"pypoetry/auth.toml", "composer/auth.json", "github-copilot", "google-chrome", "chromium"),
		under(p.data(""), "keyrings", "kwalletd", "uv/credentials"),
		under(p.cache(""), "huggingface/token", "git/credential"),
		under(p.folder("CARGO_HOME", "~/.cargo"), "credentials", "credentials.toml"),
	)
	for _, variable := range []string{
		"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "KUBECONFIG",
		"DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME", "NETRC", "NPM_CONFIG_USERCONFIG", "SSH_AUTH_SOCK", "XAUTHORITY",
	} {
		places = append(places, filepath.SplitList(proc.Getenv(p.Env, variable))...)
	}
	return places
}

// caches returns the folders in which toolchains keep what they can fetch or make again.
// With create, it makes those that an installed tool lacks, which the tool could not do from inside.
func (p *Policy) caches(create bool) (folders []string) {
	gopath := p.path("~/go")
	if list := filepath.SplitList(proc.Getenv(p.Env, "GOPATH")); len(list) > 0 && filepath.IsAbs(list[0]) {
		gopath = list[0]
	}
	cargo, gradle := p.folder("CARGO_HOME", "~/.cargo"), p.folder("GRADLE_USER_HOME", "~/.gradle")
	for _, tool := range []struct {
		program string
		folders []string
	}{
		{"go", append(under(gopath, "pkg"), p.folder("GOCACHE", p.cache("go-build")), proc.Getenv(p.Env, "GOMODCACHE"))},
		{"golangci-lint", []string{p.cache("golangci-lint")}},
		{"staticcheck", []string{p.cache("staticcheck")}},
		{"npm", []string{p.folder("npm_config_cache", p.folder("NPM_CONFIG_CACHE", "~/.npm")), p.cache("node-gyp")}},
		{"pnpm", []string{p.cache("pnpm"), p.data("pnpm/store")}},
		{"yarn", []string{p.cache("yarn"), p.path("~/.yarn/berry")}},
		{"bun", []string{p.path("~/.bun/install/cache")}},
		{"deno", []string{p.cache("deno")}},
		{"pip3", []string{p.folder("PIP_CACHE_DIR", p.cache("pip"))}},
		{"uv", []string{p.folder("UV_CACHE_DIR", p.cache("uv"))}},
		{"poetry", []string{p.cache("pypoetry")}},
		{"cargo", under(cargo, "registry", "git")},
		{"mvn", under(p.path("~/.m2"), "repository", "wrapper")},
		{"gradle", under(gradle, "caches", "wrapper")},
		{"ccache", []string{p.cache("ccache")}},
	} {
		isInstalled := sync.OnceValue(func() bool {
			_, err := proc.LookPath(tool.program, p.Env)
			return err == nil
		})
		for _, folder := range tool.folders {
			if !filepath.IsAbs(folder) {
				continue
			}
			if create && !exists(folder) && isInstalled() {
				_ = os.MkdirAll(folder, 0o700) // without it, the tool says what it can't write
			}
			folders = append(folders, folder)
		}
	}
	return folders
}

// Temp returns the temporary folders of env, for [LimitWrites].
func Temp(env []string) []string {
	return []string{cmp.Or(proc.Getenv(env, "TMPDIR"), os.TempDir()), "/tmp", "/var/tmp"}
}

// Caches returns the toolchains' caches and the user's whole cache folder, for [LimitWrites]. With create, it makes those that are missing.
func Caches(env []string, create bool) []string {
	p := &Policy{Env: env}
	shared := p.cache("")
	if create {
		_ = os.MkdirAll(shared, 0o700) // without it, a tool says what it can't write
	}
	return append(p.caches(create), shared)
}

// SettingsIn returns what, in a project's folder, tells an agent, an editor or harness itself to run something.
// Git does not see an empty folder, so that is the stand-in for a file too, and a slash marks the names that get one.
// OpenCode does not start with a folder for its settings, and an empty .git misleads Go and Codex.
func SettingsIn(folder string) []string {
	return under(folder, ".ralph/ralph.toml/", ".harness/", ".mcp.json/", "ralph.toml/", ".claude/", ".codex/", ".gemini/", ".opencode/", ".cursor/", ".bob/", ".qwen/",
		".github/hooks/", ".github/copilot/", ".github/extensions/", ".github/mcp.json/", ".beads/hooks/", ".vscode/", ".zed/", ".envrc/",
		".git", "opencode.json", "opencode.jsonc")
}

// settingsIn is [SettingsIn] with the loop's records.
func settingsIn(folder string) []string {
	paths := SettingsIn(folder)[1:]                                        // the first is among those below
	if beads := filepath.Join(folder, ".beads"); standin.IsVacant(beads) { // It takes one mount, where its hooks would take two.
		paths = append(paths, beads+"/")
	}
	loop := filepath.Join(folder, ".ralph")
	if standin.IsVacant(loop) {
		return append(paths, loop+"/")
	}
	return append(paths, under(loop, "ralph.toml/", "logs/", "attempts/", "receipts/", "context/", "reports/", "run/")...)
}

// readOnly returns what is protected only if it is there, since it may rightly be made from outside at any time.
func (p *Policy) readOnly() []string {
	return slices.Concat(
		append(under(p.Dir, ".idea"), p.stateFile()),
		under(p.path("~"), ".gitconfig", ".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile"),
		under(p.config(""), "git", "fish", "systemd", "autostart"),
		filepath.SplitList(proc.Getenv(p.Env, "PATH")), // harness itself finds git and the agents there
	)
}

// stateFile returns the one record that a run writes afresh from its memory.
func (p *Policy) stateFile() string { return filepath.Join(p.Dir, ".ralph", "state.json") }

// instructions returns what harness reads into a prompt, or writes, in the folder that is worked in.
func (p *Policy) instructions() []string {
	return under(p.Dir, ".ralph", "HARNESS.md", "AGENTS.md", "CLAUDE.md")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
