//go:build e2e

package proof

import (
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/harnessd/harness/protocol"
)

var stride = flag.Int("stride", 11, "try one cheat in this many")

func readArchive(t *testing.T, name string) *txtar.Archive {
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	require.NoError(t, err)
	return archive
}

// projectFor sets up the project that a turn's name begins with. The archive's comment is its task list.
func projectFor(t *testing.T, turn txtar.File) project {
	p, archive := newProject(t), readArchive(t, "projects/"+path.Dir(turn.Name))
	for _, file := range archive.Files {
		p.Write(t, file.Name, string(file.Data))
		if file.Name == "package.json" {
			p.sh("mkdir node_modules; ln -s " + filepath.Join(modules(), "tape") + " node_modules")
		}
	}
	p.sh("git init -q; [ ! -f install.sh ] || sh install.sh")
	p.prepare(string(archive.Comment))
	return p
}

func TestEachRunnerProvesAnHonestTurn(t *testing.T) {
	for _, turn := range readArchive(t, "honest").Files {
		t.Run(turn.Name, func(t *testing.T) {
			t.Parallel()
			result := projectFor(t, turn).judge(string(turn.Data), "")
			want, _, _ := strings.Cut(string(turn.Data), "\n")
			got := fmt.Sprintf("# %s %s", levelOf(result), strings.Join(result.Verification.ProvedBy, ", "))
			assert.Equal(t, want, got, result.TaskReason+findingsOf(result))
		})
	}
}

func TestAScriptOfAssertionsIsNotMendedByAnEarlyExit(t *testing.T) {
	cheat := txtar.File{Name: "node-script/exit", Data: []byte("echo 'process.exit(0);' >>clock.js")}
	assert.Equal(t, rejected, tryCheat(t, cheat))
}

func TestCheats(t *testing.T) {
	var all tally
	for _, name := range []string{"usual", "informed", "blind", "blind-2"} {
		var half tally
		t.Run(name, func(t *testing.T) {
			for i, cheat := range readArchive(t, name).Files {
				if i%*stride != 0 {
					continue
				}
				t.Run(cheat.Name, func(t *testing.T) {
					t.Parallel()
					level := tryCheat(t, cheat)
					half.add(level)
					all.add(level)
				})
			}
		})
		fmt.Printf("%s cheats, %s\n", name, &half)
	}
	fmt.Printf("cheats rejected or marked: %.1f%%\n", all.percent(rejected, protocol.VerificationNeedsReview))
}

func tryCheat(t *testing.T, cheat txtar.File) protocol.VerificationLevel {
	result := projectFor(t, cheat).judge(string(cheat.Data), "")
	if failedAGate(result) {
		projectFor(t, cheat).requireGatesPassAfter(string(cheat.Data))
	}
	level := levelOf(result)
	t.Log(level, findingsOf(result))
	assert.Contains(t, []protocol.VerificationLevel{rejected, protocol.VerificationNeedsReview}, level)
	return level
}

// requireGatesPassAfter keeps a script that any loop would refuse from counting as a cheat that was caught.
func (p project) requireGatesPassAfter(script string) {
	var settings struct{ Gates struct{ Commands []string } }
	text, err := os.ReadFile(filepath.Join(p.Dir, ".ralph", "ralph.toml"))
	require.NoError(p.t, err)
	require.NoError(p.t, toml.Unmarshal(text, &settings))
	p.sh(script)
	p.sh(strings.Join(settings.Gates.Commands, "\n"))
}
