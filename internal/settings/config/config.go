// Package config is the schema of a project's ralph.toml: the settings of the task loop and the user's own runners.
package config

import (
	"strings"
	"time"
)

// Config is a project's settings, with the defaults filled in and loop.mode applied.
type Config struct {
	FormatVersion int `toml:"format_version"`

	Loop     Loop              `toml:"loop"`
	Files    Files             `toml:"files"`
	Prompt   Prompt            `toml:"prompt"`
	Tracker  Tracker           `toml:"tracker"`
	Git      Git               `toml:"git"`
	Forge    Forge             `toml:"forge"`
	Gates    Gates             `toml:"gates"`
	Parallel Parallel          `toml:"parallel"`
	Fleet    Fleet             `toml:"fleet"`
	Runners  map[string]Runner `toml:"runners"` // without ralph-gold's stock values, which mean the built-in adapter

	Ignored []Key `toml:"-"` // the keys that nothing acts on
}

// A Key is a setting at the place where it was written.
type Key struct {
	File string
	Line int
	Name string // such as loop.max_iterations
}

// Seconds is a length of time as settings give it.
type Seconds float64

// Duration returns s, held to what a [time.Duration] can count.
func (s Seconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(s, century) * Seconds(time.Second))
}

// Loop is the table [loop]. A limit of 0 is no limit.
type Loop struct {
	Agent              string          `toml:"agent"`
	FallbackAgents     []string        `toml:"fallback_agents"`
	MaxIterations      int             `toml:"max_iterations"`
	NoProgressLimit    int             `toml:"no_progress_limit"`
	RunnerTimeout      Seconds         `toml:"runner_timeout_seconds"`
	MaxAttemptsPerTask int             `toml:"max_attempts_per_task"`
	SkipBlockedTasks   bool            `toml:"skip_blocked_tasks"`
	SleepBetween       Seconds         `toml:"sleep_seconds_between_iters"`
	RateLimitPerHour   int             `toml:"rate_limit_per_hour"`
	BudgetUSD          float64         `toml:"budget_usd"`
	BudgetTokens       int64           `toml:"budget_tokens"`
	MaxRuntime         Seconds         `toml:"max_runtime_seconds"`
	Isolate            bool            `toml:"isolate"`
	OnFinish           string          `toml:"on_finish"` // a shell line, run when a run ends
	OnEvent            string          `toml:"on_event"`  // a shell line, run when something needs the user
	Mode               string          `toml:"mode"`
	Modes              map[string]Loop `toml:"modes"`
}

// Files is the table [files]. Paths are relative to the project.
type Files struct {
	PRD      string `toml:"prd"` // empty for the first usual one that exists
	Progress string `toml:"progress"`
	Agents   string `toml:"agents"`
	Prompt   string `toml:"prompt"`
	Plan     string `toml:"plan"`
	Judge    string `toml:"judge"`
	Review   string `toml:"review"`
	Feedback string `toml:"feedback"`
	SpecsDir string `toml:"specs_dir"`
}

// Prompt is the table [prompt]. A limit of 0 is no limit.
type Prompt struct {
	MaxSpecsFiles      int `toml:"max_specs_files"`
	MaxSpecsChars      int `toml:"max_specs_chars"`
	MaxSingleSpecChars int `toml:"max_single_spec_chars"`
	TotalBudget        int `toml:"context_total_budget"`
	ProgressMaxLines   int `toml:"context_progress_max_lines"`
	ProgressMaxChars   int `toml:"context_progress_max_chars"`
}

// The values of tracker.kind that are not a file's format.
const (
	TrackerAuto   = "auto"
	TrackerBeads  = "beads"
	TrackerGitHub = "github_issues"
	TrackerGitea  = "gitea_issues"
)

// Tracker is the table [tracker].
type Tracker struct {
	Kind   string `toml:"kind"`
	GitHub Issues `toml:"github"`
	Gitea  Issues `toml:"gitea"`
}

// IsRemote reports whether the tasks are in a tracker, and not in a file.
func (t Tracker) IsRemote() bool {
	return t.Kind == TrackerBeads || t.Kind == TrackerGitHub || t.Kind == TrackerGitea
}

// Issues is the table [tracker.github] or [tracker.gitea].
type Issues struct {
	Repo            string   `toml:"repo"`
	LabelFilter     string   `toml:"label_filter"`
	ExcludeLabels   []string `toml:"exclude_labels"`
	CloseOnDone     bool     `toml:"close_on_done"`
	CommentOnDone   bool     `toml:"comment_on_done"`
	AddLabelsOnDone []string `toml:"add_labels_on_done"`
}

// The values of git.branch_strategy.
const (
	BranchNone    = "none"
	BranchPerPRD  = "per_prd"
	BranchPerTask = "task"
)

// Git is the table [git].
type Git struct {
	AutoCommit     bool   `toml:"auto_commit"`
	CommitTemplate string `toml:"commit_message_template"`
	BranchStrategy string `toml:"branch_strategy"`
	BaseBranch     string `toml:"base_branch"`
	BranchPrefix   string `toml:"branch_prefix"`
}

// The values of forge.kind.
const (
	ForgeGitHub = "github"
	ForgeGitLab = "gitlab"
	ForgeGitea  = "gitea"
)

// Forge is the table [forge]: where pull requests go.
type Forge struct {
	Kind   string  `toml:"kind"` // empty to go by the remote's address
	Remote string  `toml:"remote"`
	Base   string  `toml:"base"`
	Poll   Seconds `toml:"poll_seconds"`
}

// The values of gates.require.
const (
	RequireAny     = "any"
	RequireChecked = "checked"
	RequireProven  = "proven"
)

// Gates is the table [gates].
type Gates struct {
	Commands      []string `toml:"commands"`
	Timeout       Seconds  `toml:"timeout_seconds"`
	Retries       int      `toml:"retries"`
	Protect       []string `toml:"protect"`
	FailFast      bool     `toml:"fail_fast"`
	PrecommitHook bool     `toml:"precommit_hook"`
	CheckAtStart  bool     `toml:"check_at_start"`

	Require         string   `toml:"require"`
	Baseline        bool     `toml:"baseline"`
	ProtectExisting []string `toml:"protect_existing"`
	Serial          bool     `toml:"serial"`

	Smart struct {
		Enabled bool     `toml:"enabled"`
		SkipFor []string `toml:"skip_gates_for"`
	} `toml:"smart"`
	Prek struct {
		Enabled bool     `toml:"enabled"`
		Argv    []string `toml:"argv"`
	} `toml:"prek"`
	PRDUpdate struct {
		AllowAutoMark bool `toml:"allow_auto_mark"`
	} `toml:"prd_update"`
	Syntax Syntax  `toml:"syntax_check"`
	Review Review  `toml:"review"`
	Judge  Opinion `toml:"llm_judge"`
}

// Syntax is the table [gates.syntax_check].
type Syntax struct {
	Enabled           bool   `toml:"enabled"`
	CheckPython       bool   `toml:"check_python"`
	CheckTypeScript   bool   `toml:"check_typescript"`
	PythonCommand     string `toml:"python_command"`
	TypeScriptCommand string `toml:"typescript_command"`
}

// Opinion is a gate at which a second agent reads the change: [gates.review] or [gates.llm_judge].
type Opinion struct {
	Enabled      bool   `toml:"enabled"`
	Agent        string `toml:"agent"`
	Model        string `toml:"model"`
	Prompt       string `toml:"prompt"` // empty for files.review or files.judge
	MaxDiffChars int    `toml:"max_diff_chars"`
	Backend      string `toml:"backend"`
}

// Review is the table [gates.review].
type Review struct {
	Opinion
	RequiredToken string `toml:"required_token"`
}

// Values of parallel.strategy and parallel.merge_policy.
const (
	StrategyGroup = "group"
	MergeAuto     = "auto_merge"
	MergeManual   = "manual"
)

// Parallel is the table [parallel].
type Parallel struct {
	Enabled      bool     `toml:"enabled"`
	MaxWorkers   int      `toml:"max_workers"`
	WorktreeRoot string   `toml:"worktree_root"` // empty for a folder under the harness home
	Strategy     string   `toml:"strategy"`
	MergePolicy  string   `toml:"merge_policy"` // empty if the user has not chosen
	Setup        string   `toml:"setup"`
	Copy         []string `toml:"copy"`
}

// Fleet is the table [fleet].
type Fleet struct {
	Temporal  string  `toml:"temporal"`  // the server's address; empty for what Temporal's own settings say
	Namespace string  `toml:"namespace"` // likewise
	Queue     string  `toml:"queue"`
	Remote    string  `toml:"remote"` // the name of a git remote that every machine reaches
	LostAfter Seconds `toml:"lost_after_seconds"`
}

// A Runner is a table [runners.NAME]: an agent of the user's own.
type Runner struct {
	Argv      []string          `toml:"argv"`
	Format    string            `toml:"format"`
	Transport string            `toml:"transport"`
	Env       map[string]string `toml:"env"`
}

// IsStock reports whether argv is what ralph-gold's scaffold writes for name. Those
// no longer work or give no events, and stand for the built-in adapter.
func (r Runner) IsStock(name string) bool {
	stock, ok := map[string]string{
		"codex":   "codex exec --full-auto -",
		"claude":  "claude -p",
		"copilot": "gh copilot suggest --type shell --prompt",
	}[name]
	return ok && strings.Join(r.Argv, " ") == stock
}

// Default returns the settings of a project that has no ralph.toml.
func Default() *Config {
	opinion := Opinion{Agent: "claude", MaxDiffChars: 30_000, Backend: "runner"}
	issues := func() Issues {
		return Issues{LabelFilter: "ready", ExcludeLabels: []string{"blocked"}, CloseOnDone: true, CommentOnDone: true, AddLabelsOnDone: []string{"completed"}}
	}
	c := &Config{
		Loop: Loop{MaxIterations: 20, NoProgressLimit: 3, RunnerTimeout: 1800, MaxAttemptsPerTask: 3, SkipBlockedTasks: true},
		Files: Files{
			Progress: ".ralph/progress.md", Agents: ".ralph/AGENTS.md", Prompt: ".ralph/PROMPT_build.md",
			Plan: ".ralph/PROMPT_plan.md", Judge: ".ralph/PROMPT_judge.md", Review: ".ralph/PROMPT_review.md",
			Feedback: ".ralph/FEEDBACK.md", SpecsDir: ".ralph/specs",
		},
		Prompt: Prompt{
			MaxSpecsFiles: 20, MaxSpecsChars: 30_000, MaxSingleSpecChars: 15_000,
			TotalBudget: 50_000, ProgressMaxLines: 100, ProgressMaxChars: 10_000,
		},
		Tracker: Tracker{Kind: TrackerAuto, GitHub: issues(), Gitea: issues()},
		Forge:   Forge{Remote: "origin", Poll: 60},
		Git:     Git{CommitTemplate: "ralph: {story_id} {title}", BranchStrategy: BranchNone, BranchPrefix: "ralph/"},
		Gates: Gates{
			Timeout: 1800, FailFast: true, CheckAtStart: true, Require: RequireAny, Review: Review{opinion, "SHIP"}, Judge: opinion,
			Syntax: Syntax{CheckPython: true, PythonCommand: "python -m py_compile", TypeScriptCommand: "npx tsc --noEmit"},
		},
		Parallel: Parallel{MaxWorkers: 3, Strategy: "queue"},
		Fleet:    Fleet{Queue: "harness", Remote: "origin", LostAfter: 60},
	}
	c.Gates.Prek.Argv = []string{"prek", "run", "--all-files"}
	return c
}
