package sandbox

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/text/pattern"
)

// Builtin is the name of an agent that runs in harness itself, and keeps the secrets from what it starts.
const Builtin = "/harness" // which is the name of no runner's program

// needs are what one agent must have in order to work. Every other sandbox hides its state, so they are all in one table.
type needs struct {
	programs  []string
	state     []string // whole folders, so that a login can be refreshed by a rename
	settings  []string // are protected, and name the endpoints and the variables that it uses
	protected []string // what else it would run or obey later; a slash ends a folder
	private   []string // each sandbox has its own, since the agent's other sessions run what is in them
	apart     []string // caches of its own code, which all its sandboxes share, and nothing outside does
	layered   []string // folders of its settings in which it must be able to make files, which are thrown away
	copied    []string // settings that it must be able to write, and of which it gets a copy; a slash ends a folder of them
	borrowed  []string // others' credentials that it reads
	variables []string // patterns
	hosts     []string
}

func (p *Policy) claudeFolder() string { return p.folder("CLAUDE_CONFIG_DIR", "~/.claude") }

func (p *Policy) agents() []needs {
	claude, codex, copilot := p.claudeFolder(), p.folder("CODEX_HOME", "~/.codex"), p.folder("COPILOT_HOME", "~/.copilot")
	gemini, qwen, cursor, bob := p.folder("GEMINI_CLI_HOME", "~", ".gemini"), p.path("~/.qwen"), p.path("~/.cursor"), p.path("~/.bob")
	ofGemini := []string{"GEMINI.md", ".env", "trustedFolders.json", "trusted_hooks.json", "extensions/", "commands/", "policies/", "agents/", "skills/", "hooks/"}
	return []needs{
		{programs: []string{Builtin}, borrowed: append(under(claude, "skills", "commands"), p.Home+"/skills")},
		p.withCloud(needs{
			programs: []string{"claude", "claude-agent-acp"}, state: []string{claude}, settings: under(claude, "settings.json"),
			protected: append(under(claude, "settings.local.json", "CLAUDE.md", "local/", "hooks/", "commands/", "agents/", "skills/", "plugins/", "rules/"), "/etc/claude-code/"),
			private:   under(claude, "shell-snapshots", "session-env", "ide", "backups"),
			copied:    []string{p.folder("CLAUDE_CONFIG_DIR", "~", ".claude.json")},
			variables: []string{"ANTHROPIC_*", "CLAUDE_*"},
			hosts:     []string{"api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"},
		}, "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"),
		{
			programs: []string{"codex", "codex-acp"}, state: []string{codex}, settings: under(codex, "config.toml"),
			protected: append(under(codex, "hooks.json", "AGENTS.md", "AGENTS.override.md", ".env", "packages/", "rules/", "prompts/", "plugins/", "skills/"), "/etc/codex/"),
			private:   under(codex, "shell_snapshots", "tmp", ".tmp"),
			variables: []string{"OPENAI_*", "CODEX_*"},
			hosts:     []string{"api.openai.com", "auth.openai.com", "chatgpt.com"},
		},
		p.withCloud(needs{
			programs: []string{"gemini"}, state: []string{gemini}, settings: under(gemini, "settings.json"), protected: append(under(gemini, ofGemini...), "/etc/gemini-cli/"),
			private:   under(gemini, "tmp/bin"),
			variables: []string{"GEMINI_*", "GOOGLE_*"},
			hosts:     []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
		}, "", "GOOGLE_GENAI_USE_VERTEXAI"),
		{
			programs: []string{"copilot"}, state: under(copilot, "session-state", "logs", "mcp-oauth-config"), settings: under(copilot, "settings.json", "mcp-config.json"),
			apart: []string{p.cache("copilot")}, copied: []string{copilot + "/"}, borrowed: []string{p.folder("GH_CONFIG_DIR", p.config("gh"))},
			variables: []string{"COPILOT_*", "GH_TOKEN", "GITHUB_TOKEN"},
			hosts:     []string{"*.githubcopilot.com", "api.github.com"},
		},
		{
			programs: []string{"opencode"}, state: []string{p.data("opencode"), p.folder("XDG_STATE_HOME", "~/.local/state", "opencode")},
			settings: under(p.config("opencode"), "opencode.json", "opencode.jsonc"), protected: under(p.data("opencode"), "bin/"),
			apart: []string{p.cache("opencode")}, layered: []string{p.config("opencode"), p.Dir + "/.opencode"},
			variables: append([]string{"OPENCODE_*"}, p.Keys...),
			hosts: []string{"opencode.ai", "models.dev", "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
				"generativelanguage.googleapis.com", "openrouter.ai", "*.githubcopilot.com"},
		},
		{
			programs: []string{"qwen"}, state: []string{qwen}, settings: under(qwen, "settings.json"), protected: under(qwen, ofGemini...),
			variables: []string{"QWEN_*", "DASHSCOPE_*", "OPENAI_*"}, hosts: []string{"*.qwen.ai", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"},
		},
		{
			programs: []string{"cursor-agent"}, state: []string{cursor, p.config("cursor")}, settings: under(cursor, "mcp.json"),
			protected: under(cursor, "hooks.json", "argv.json", "extensions/", "hooks/", "commands/", "rules/"), copied: under(cursor, "cli-config.json"),
			variables: []string{"CURSOR_*"}, hosts: []string{"*.cursor.sh", "*.cursor.com"},
		},
		{
			programs: []string{"bob"}, state: []string{bob}, settings: under(bob, "settings.json"), protected: under(bob, "mcp_settings.json", "settings/", "commands/"),
			variables: []string{"BOB_*", "BOBSHELL_*"}, hosts: []string{"*.bob.ibm.com"},
		},
	}
}

// neutralFiles returns those of the agent's settings for which a file that sets nothing is as good as none.
func (p *Policy) neutralFiles(settings []string) []string {
	// Gemini and Qwen read only the first .env that they find.
	readsOne := p.Agent == "gemini" && exists(p.folder("GEMINI_CLI_HOME", "~", ".env")) || p.Agent == "qwen" && exists(p.path("~/.env"))
	return slices.DeleteFunc(slices.Clone(settings), func(path string) bool { return readsOne && filepath.Base(path) == ".env" })
}

// withCloud adds a cloud's credentials, if one of the two variables says that the agent's model is served from there.
func (p *Policy) withCloud(n needs, aws, google string) needs {
	if proc.Getenv(p.Env, aws) != "" {
		region := proc.Getenv(p.Env, "AWS_REGION")
		n.borrowed = append(n.borrowed, p.path("~/.aws"), proc.Getenv(p.Env, "AWS_SHARED_CREDENTIALS_FILE"), proc.Getenv(p.Env, "AWS_WEB_IDENTITY_TOKEN_FILE"))
		n.variables = append(n.variables, "AWS_*")
		for _, service := range []string{"bedrock", "bedrock-runtime", "sts"} {
			n.hosts = append(n.hosts, service+"."+region+".amazonaws.com")
		}
	}
	if proc.Getenv(p.Env, google) != "" {
		n.borrowed = append(n.borrowed, p.folder("CLOUDSDK_CONFIG", p.config("gcloud")), proc.Getenv(p.Env, "GOOGLE_APPLICATION_CREDENTIALS"))
		n.hosts = append(n.hosts, "oauth2.googleapis.com", "aiplatform.googleapis.com")
		for _, variable := range []string{"CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"} {
			n.hosts = append(n.hosts, proc.Getenv(p.Env, variable)+"-aiplatform.googleapis.com")
		}
	}
	return n
}

var (
	endpointSetting  = pattern.New(`(?im)^[^#\n]*?base_?url["']?\s*[=:]\s*["']https?://[^"'\s]+|base_?url"\s*:\s*"https?://[^"\s]+`)
	endpointVariable = pattern.New(`_(URL|ENDPOINT)$`)
	variableName     = pattern.New(`\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b`)
)

// ownNeeds returns those of the policy's agent, with the endpoints and the variables that the user has set up for it.
func (p *Policy) ownNeeds() (own needs) {
	for _, n := range p.agents() {
		if slices.Contains(n.programs, p.Agent) {
			own = n
		}
	}
	var endpoints []string
	for _, entry := range p.Env {
		if name, value, _ := strings.Cut(entry, "="); matchesAny(own.variables, name) && endpointVariable().MatchString(name) {
			endpoints = append(endpoints, value)
		}
	}
	for _, file := range own.settings {
		text, _ := os.ReadFile(file) // there need be none
		own.variables = append(own.variables, variableName().FindAllString(string(text), -1)...)
		for _, setting := range endpointSetting().FindAllString(string(text), -1) {
			endpoints = append(endpoints, setting[strings.LastIndexAny(setting, `"'`)+1:])
		}
	}
	for _, endpoint := range endpoints {
		if address, err := url.Parse(endpoint); err == nil && address.Host != "" {
			own.hosts = append(own.hosts, hostPort(address))
		}
	}
	for _, folder := range own.state {
		own.protected = append(own.protected, scriptsIn(folder)...)
	}
	if p.Agent != "" {
		own.variables = append(own.variables, p.AgentEnv...)
	}
	return own
}

// scriptsIn returns the programs that a user keeps beside an agent's settings, which name them as hooks or as a status line.
func scriptsIn(folder string) (scripts []string) {
	entries, _ := os.ReadDir(folder) // there need be none
	for _, entry := range entries {
		info, err := entry.Info()
		isProgram := err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0
		if isProgram || matchesAny([]string{"*.sh", "*.py", "*.js", "*.[mc]js", "*.ts", "*.toml", "scripts", "bin"}, entry.Name()) {
			scripts = append(scripts, filepath.Join(folder, entry.Name()))
		}
	}
	return scripts
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
