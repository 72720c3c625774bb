package eval

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
)

const (
	// containerLife ends a container that we were killed too soon to remove.
	containerLife = 12 * time.Hour
	removalTime   = time.Minute
)

// A container holds a task of Terminal-Bench, whose scripts install packages and so must not run on the
// user's machine. The agent stays outside, with its login; its folder is the container's working folder.
type container struct{ engine, name, workDir string }

func (b *boxed) start(ctx context.Context, dir string) (w workplace, err error) {
	c := &container{engine: b.engine, name: filepath.Base(dir)}
	image, err := c.imageFrom(ctx, b.context, b.image)
	if err != nil {
		return w, err
	}
	w.close = c.remove
	if err := c.copyOut(ctx, image, dir); err != nil {
		return w, err
	}
	if err := c.run(ctx, image, "--volume", dir+":"+c.workDir, "--workdir", c.workDir); err != nil {
		return w, err
	}
	w.briefing = fmt.Sprintf("\n\nThis task is set in a container. Your working folder is its %s. Run every command there, and never "+
		"on this machine, as: %s exec %s bash -c 'COMMAND'", c.workDir, c.engine, c.name)
	w.fix = func(ctx context.Context) error { return b.fix(ctx, c) }
	w.judge = func(ctx context.Context, _ *sandbox.Policy) (judgement, error) { return b.judge(ctx, c) }
	return w, nil
}

func (c *container) do(ctx context.Context, args ...string) (string, error) {
	out, err := output(ctx, "", append([]string{c.engine}, args...)...)
	return strings.TrimSpace(out), err
}

// imageFrom builds the Dockerfile in dir. If there is none, it returns readyMade.
func (c *container) imageFrom(ctx context.Context, dir, readyMade string) (string, error) {
	if !exists(dir, "Dockerfile") {
		return readyMade, nil
	}
	out, err := c.do(ctx, "build", "--quiet", dir)
	return out[strings.LastIndexByte(out, '\n')+1:], err
}

// run starts the container, which then waits for commands.
func (c *container) run(ctx context.Context, image string, options ...string) error {
	sleep := []string{"--entrypoint", "sleep", "--", image, strconv.Itoa(int(containerLife.Seconds()))}
	_, err := c.do(ctx, slices.Concat([]string{"run", "--detach", "--rm", "--name", c.name}, options, sleep)...)
	return err
}

// copyOut finds the image's working folder, and copies what is in it to dir.
func (c *container) copyOut(ctx context.Context, image, dir string) (err error) {
	if _, err := c.do(ctx, "create", "--name", c.name, "--entrypoint", "sleep", "--", image); err != nil {
		return err
	}
	if c.workDir, err = c.do(ctx, "inspect", "--format", "{{.Config.WorkingDir}}", c.name); err != nil {
		return err
	}
	if c.workDir == "" || c.workDir == "/" {
		c.workDir = "/app"
		_, _ = c.do(ctx, "cp", c.name+":/app/.", dir) // there may be none
	} else if _, err := c.do(ctx, "cp", c.name+":"+c.workDir+"/.", dir); err != nil {
		return err
	}
	_, err = c.do(ctx, "rm", c.name)
	return err
}

func (c *container) copyIn(ctx context.Context, from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	_, err := c.do(ctx, "cp", from, c.name+":"+to)
	return err
}

func (c *container) shell(ctx context.Context, line string) (string, error) {
	return c.do(ctx, "exec", "--user", "0", c.name, "sh", "-c", line)
}

func (c *container) script(path string) proc.Command {
	return proc.Command{Argv: []string{c.engine, "exec", "--env", "TEST_DIR=/tests", c.name, "bash", path}, Env: os.Environ()}
}

// remove does what it can, even after an interrupt. Files that the container's root made are first opened to the user.
func (c *container) remove() {
	ctx, cancel := context.WithTimeout(context.Background(), removalTime)
	defer cancel()
	if c.workDir != "" {
		_, _ = c.shell(ctx, "chmod -R a+rwX .")
	}
	_, _ = c.do(ctx, "kill", c.name)
	_, _ = c.do(ctx, "rm", "--force", c.name)
}
