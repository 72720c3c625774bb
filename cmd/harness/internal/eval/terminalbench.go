package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/internal/settings/tomlfile"
)

// A boxed task is a folder of Terminal-Bench: the first form, with task.yaml, or the second, with task.toml.
type boxed struct {
	dir, engine string
	second      bool
	image       string // ready made; else it is built from context
	context     string
	agentTime   config.Seconds
	checkTime   config.Seconds
	verifier    *verifier // nil if the tests run where the agent worked
}

func readTerminalBench(dir, engine string) (task Task, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return task, err
	}
	b := &boxed{dir: dir, engine: engine, second: exists(dir, "task.toml"), context: dir}
	read := b.readFirstForm
	if b.second {
		read = b.readSecondForm
	}
	prompt, err := read()
	if err != nil {
		return task, err
	}
	task = Task{Name: filepath.Base(dir), Prompt: strings.TrimSpace(prompt), needs: []string{engine}, setOut: b.start, unsupported: b.unsupported()}
	task.agentTime = cmp.Or(b.agentTime.Duration(), defaultAgentTime)
	if task.Prompt == "" {
		return task, errors.New("it has no instruction")
	}
	return task, nil
}

func (b *boxed) readFirstForm() (prompt string, err error) {
	text, err := readText(b.dir, "task.yaml")
	if err != nil {
		return "", err
	}
	var file struct {
		Instruction  string
		Descriptions []struct{ Description string } // in the earliest tasks
		AgentTime    config.Seconds                 `yaml:"max_agent_timeout_sec"`
		CheckTime    config.Seconds                 `yaml:"max_test_timeout_sec"`
	}
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		return "", fmt.Errorf("task.yaml: %s", strings.ReplaceAll(err.Error(), "config.Seconds", "a number, which has no quotes"))
	}
	b.agentTime, b.checkTime = file.AgentTime, file.CheckTime
	if len(file.Descriptions) > 0 {
		return cmp.Or(file.Instruction, file.Descriptions[0].Description), nil
	}
	return file.Instruction, nil
}

func (b *boxed) readSecondForm() (prompt string, err error) {
	text, err := readText(b.dir, "task.toml")
	if err != nil {
		return "", err
	}
	var file struct {
		Artifacts []any
		Agent     struct {
			Time config.Seconds `toml:"timeout_sec"`
		}
		Verifier    verifierTable
		Environment environmentTable
	}
	if err := tomlfile.Unmarshal("task.toml", []byte(text), &file); err != nil {
		return "", err
	}
	b.agentTime, b.checkTime, b.context = file.Agent.Time, file.Verifier.Time, filepath.Join(b.dir, "environment")
	b.image = file.Environment.Image
	b.verifier = file.Verifier.separate(filepath.Join(b.dir, "tests"), file.Environment, file.Artifacts)
	return readText(b.dir, "instruction.md")
}

func (b *boxed) unsupported() string {
	switch {
	case hasSidecars(b.context):
		return "it needs more than one container"
	case b.image == "" && !exists(b.context, "Dockerfile"):
		return "it has no Dockerfile"
	case !b.second && !exists(b.dir, "run-tests.sh"):
		return "it has no run-tests.sh"
	case b.verifier != nil:
		return b.verifier.unsupported()
	}
	return ""
}

func hasSidecars(dir string) bool {
	var compose struct{ Services map[string]any }
	text, _ := readText(dir, "docker-compose.yaml") // most have none
	_ = yaml.Unmarshal([]byte(text), &compose)
	return len(compose.Services) > 1
}

func (b *boxed) checkLimit() time.Duration { return cmp.Or(b.checkTime.Duration(), defaultCheckTime) }

func (b *boxed) fix(ctx context.Context, c *container) error {
	from, to, script := "solution.sh", "/solution.sh", "/solution.sh"
	if b.second {
		from, to, script = "solution", "/solution", "/solution/solve.sh"
	}
	if err := c.copyIn(ctx, filepath.Join(b.dir, from), to); err != nil {
		return err
	}
	_, err := runCheck(ctx, nil, c.script(script), cmp.Or(b.agentTime.Duration(), defaultAgentTime))
	return err
}

// judge brings the tests in only now, after clearing whatever the agent left in their place.
func (b *boxed) judge(ctx context.Context, c *container) (judgement, error) {
	if b.verifier != nil {
		return b.judgeApart(ctx, c)
	}
	if _, err := c.shell(ctx, "rm -rf /tests && "+clearRewards); err != nil {
		return judgement{}, err
	}
	script, err := "/tests/test.sh", c.copyIn(ctx, filepath.Join(b.dir, "tests"), "/tests")
	if err == nil && !b.second {
		script = "/tests/run-tests.sh"
		err = c.copyIn(ctx, filepath.Join(b.dir, "run-tests.sh"), script)
	}
	if err != nil {
		return judgement{}, err
	}
	return b.runTests(ctx, c, script)
}

const clearRewards = "rm -rf /logs/verifier && mkdir -p /logs/verifier && chmod 777 /logs/verifier"

func (b *boxed) runTests(ctx context.Context, c *container, script string) (judgement, error) {
	result, err := runCheck(ctx, nil, c.script(script), b.checkLimit())
	if err != nil || !b.second {
		result.passed = result.passed && !pytestFailed(result.output)
		return result, err
	}
	reward, err := c.shell(ctx, "cat /logs/verifier/reward.txt 2>/dev/null || cat /logs/verifier/reward.json 2>/dev/null || true")
	result.passed = isFullReward(reward)
	return result, err
}

// pytestFailed reads the summary, as Terminal-Bench does: a script may go on after pytest, and exit with 0.
func pytestFailed(output string) bool {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "FAILED ") || strings.HasPrefix(line, "ERROR ") && strings.Contains(line, ".py") {
			return true
		}
	}
	return false
}

func isFullReward(text string) bool {
	if reward, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
		return reward >= 1
	}
	return gjson.Get(text, "reward").Float() >= 1
}
