package loop

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/protocol"
)

func TestAStoredReportIsReadBackWhole(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile(filepath.Join("testdata", "report.json"))
	require.NoError(t, err)
	const path = ".ralph/reports/20260301-010000000-abcd.json"
	r := newRig(t, todo("one"), "")
	r.write(path, string(sample))

	result := r.report()
	again, err := json.Marshal(result.Report)
	require.NoError(t, err)
	assert.JSONEq(t, string(sample), string(again))
	assert.Contains(t, result.Markdown, "$2.2500")

	r.write(path, strings.Replace(string(sample), `"version": 1`, `"version": 2`, 1))
	_, err = r.project.Report(context.Background(), nil, "")
	assert.ErrorContains(t, err, "newer harness")
}

// Harness never reads a receipt back, but users' programs do.
func TestReceiptsKeepTheFieldsOfVersion1(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[gates]\ncommands = ['echo checked']")
	r.plays["a"] = func(p *play) { p.finish(); p.spend(10, 1.5) }
	receipts := *r.step().ReceiptsDir
	for _, name := range []string{"runner.json", "gate-1.json"} {
		sample, err := os.ReadFile(filepath.Join("testdata", "receipts-v1", name))
		require.NoError(t, err)
		written := r.read(filepath.Join(receipts, name))
		for key, want := range gjson.ParseBytes(sample).ForEach {
			got := gjson.Get(written, key.Str)
			if key.Str == "durationSeconds" {
				assert.Equal(t, want.Type, got.Type, name)
			} else {
				assert.JSONEq(t, want.Raw, got.Raw, "%s: %s", name, key)
			}
		}
	}
}

func TestTheReceiptOfAnExtraRunKeepsTheFieldsOfVersion1(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[gates]\ncheck_at_start = false\ncommands = ['echo checked']")
	r.plays["a"] = func(p *play) { p.finish() }
	written := r.read(filepath.Join(*r.step().ReceiptsDir, "before.json"))
	sample, err := os.ReadFile(filepath.Join("testdata", "receipts-v1", "before.json"))
	require.NoError(t, err)
	assert.Equal(t, gjson.GetBytes(sample, "version").Raw, gjson.Get(written, "version").Raw)
	for key, want := range gjson.GetBytes(sample, "gates.0").ForEach {
		assert.Equal(t, want.Type, gjson.Get(written, "gates.0."+key.Str).Type, key.Str)
	}
}

func TestATurnsBillIsOnDiskBeforeItsGatesRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, todo("one"), "[gates]\ncheck_at_start = false\ncommands = ['cat .git/harness/*/run.json']")
	r.plays["a"] = func(p *play) { p.finish(); p.spend(10, 1.5) }
	r.run(protocol.RunParams{}, "complete")
	assert.Equal(t, "1.5", gjson.Get(eventsOf[protocol.GateFinished](r)[0].Output, "live.1.cost_usd").Raw)
}
