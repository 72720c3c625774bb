package eval

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strconv"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/settings/config"
)

type environmentTable struct {
	Image string `toml:"docker_image"`
}

type verifierTable struct {
	Time        config.Seconds `toml:"timeout_sec"`
	Mode        string         `toml:"environment_mode"`
	Environment *environmentTable
	Collect     []struct{ Command string }
}

// A verifier is a second container, in which a Harbor task is graded. Its image holds
// the tests, and of the agent's work it sees only the paths that the task names.
type verifier struct {
	context   string   // the folder with its Dockerfile
	image     string   // ready made, if there is no Dockerfile
	collect   []string // commands that prepare the artifacts in the agent's container
	artifacts []string
}

// separate returns nil if the tests run in the agent's own container.
func (t verifierTable) separate(tests string, agents environmentTable, artifacts []any) *verifier {
	if t.Mode != "separate" && (t.Mode != "" || t.Environment == nil) {
		return nil
	}
	v := &verifier{context: tests, image: cmp.Or(t.Environment, &agents).Image, artifacts: []string{"/logs/artifacts"}}
	for _, hook := range t.Collect {
		v.collect = append(v.collect, hook.Command)
	}
	for _, artifact := range artifacts {
		if table, ok := artifact.(map[string]any); ok {
			artifact = table["source"]
		}
		if source, ok := artifact.(string); ok {
			v.artifacts = append(v.artifacts, source)
		}
	}
	return v
}

func (v *verifier) unsupported() string {
	switch {
	case hasSidecars(v.context):
		return "its verifier needs more than one container"
	case v.image == "" && !exists(v.context, "Dockerfile"):
		return "its verifier has no Dockerfile"
	default:
		return ""
	}
}

func (b *boxed) judgeApart(ctx context.Context, worked *container) (judgement, error) {
	v, grader := b.verifier, &container{engine: b.engine, name: worked.name + "-verifier"}
	image, err := grader.imageFrom(ctx, v.context, v.image)
	if err != nil {
		return judgement{}, err
	}
	defer grader.remove()
	if err := grader.run(ctx, image); err != nil {
		return judgement{}, err
	}
	for _, command := range v.collect {
		// As in Harbor, one that fails leaves the tests to find its artifact missing.
		_, _ = runCheck(ctx, nil, proc.Command{Argv: []string{b.engine, "exec", worked.name, "sh", "-c", command}, Env: os.Environ()}, b.checkLimit())
	}
	if err := v.handOver(ctx, worked, grader); err != nil {
		return judgement{}, err
	}
	if _, err := grader.shell(ctx, clearRewards); err != nil {
		return judgement{}, err
	}
	return b.runTests(ctx, grader, "/tests/test.sh")
}

// handOver copies each artifact to the same path in the verifier.
func (v *verifier) handOver(ctx context.Context, worked, grader *container) error {
	staging, err := os.MkdirTemp("", "harness-artifacts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for i, source := range v.artifacts {
		if !path.IsAbs(source) {
			source = path.Join(worked.workDir, source)
		}
		source = path.Clean(source)
		held := filepath.Join(staging, strconv.Itoa(i))
		if _, err := worked.do(ctx, "cp", worked.name+":"+source, held); err != nil {
			continue // the agent did not make it, which is for the tests to judge
		}
		if info, err := os.Lstat(held); err == nil && info.IsDir() {
			held += string(filepath.Separator) + "." // its contents, in case the verifier has such a folder too
		}
		if _, err := grader.do(ctx, "exec", "--user", "0", grader.name, "mkdir", "-p", path.Dir(source)); err != nil {
			return err
		}
		if _, err := grader.do(ctx, "cp", held, grader.name+":"+source); err != nil {
			return err
		}
	}
	return nil
}
