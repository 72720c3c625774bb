//go:build e2e && linux

package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/proc"
	"github.com/harnessd/harness/internal/proc/sandbox"
)

// BenchmarkSandbox times a whole process, as a gate is run: its sandbox is made and taken down each time.
func BenchmarkSandbox(b *testing.B) {
	r := project(b, size{tasks: 3})
	for _, name := range []string{".ssh/key", ".aws/credentials", ".config/gh/hosts.yml", ".npmrc", ".harness/config.toml", ".npm/a", ".cache/go-build/a", "go/pkg/a"} {
		require.NoError(b, os.MkdirAll(filepath.Dir(filepath.Join(r.Home, name)), 0o700))
		require.NoError(b, os.WriteFile(filepath.Join(r.Home, name), nil, 0o600))
	}
	open := git.Find(r.Dir).With(r.Env, 0).Guard(sandbox.Policy{Home: filepath.Join(r.Home, ".harness"), Dir: r.Dir, Env: r.Env})
	limited := open
	limited.AllowHosts = []string{"example.com"}
	in := func(policy *sandbox.Policy) func() time.Duration {
		return func() time.Duration {
			return timed(func() {
				code, err := policy.Run(b.Context(), proc.Command{Argv: []string{"true"}, Dir: r.Dir, Env: r.Env}, nil, nil, nil)
				require.NoError(b, err)
				require.Zero(b, code)
			})
		}
	}
	took := medians(51, in(nil), in(&open), in(&limited))
	more("a process from start to end, in the sandbox", took[1], "with a plain keeper", took[0])
	more("the same, with `allow_hosts`", took[2], "with a plain keeper", took[0])
}
