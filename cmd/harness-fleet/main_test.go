package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoOtherPackageLinksTemporal(t *testing.T) {
	const module = "github.com/harnessd/harness"
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{.Deps}}", module+"/...").Output()
	require.NoError(t, err)
	var linking []string
	for line := range strings.Lines(string(out)) {
		if name, dependencies, _ := strings.Cut(line, " "); strings.Contains(dependencies, "go.temporal.io/") {
			linking = append(linking, name)
		}
	}
	assert.Contains(t, string(out), module+"/cmd/harnessd ")
	assert.Equal(t, []string{module + "/cmd/harness-fleet", module + "/cmd/harness-fleet/internal/temporal"}, linking)
}
