//go:build e2e && linux

// Package bench measures the built harnessd from outside, beside its peers. make bench runs it,
// and docs/PERFORMANCE.md has the method and the figures.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/testbed/rig"
)

var rows []string

func TestMain(m *testing.M) {
	code := rig.Main(m)
	if len(rows) > 0 {
		fmt.Println("\n| work | harnessd | beside | its figure | |\n|---|---|---|---|---|\n" + strings.Join(rows, "\n"))
	}
	os.Exit(code)
}

func row(cells ...any) {
	line := "|"
	for _, cell := range cells {
		if d, ok := cell.(time.Duration); ok {
			cell = fmt.Sprintf("%.*f ms", max(0, 4-len(strconv.Itoa(int(d/(100*time.Microsecond))))-1), d.Seconds()*1000)
		}
		line += fmt.Sprint(" ", cell, " |")
	}
	rows = append(rows, line)
}

// A megabytes is 2^20 bytes.
type megabytes float64

func (m megabytes) String() string { return fmt.Sprintf("%.1f MB", float64(m)) }

func against[T time.Duration | megabytes](work string, ours T, peer string, theirs T) {
	if theirs == 0 {
		row(work, ours, "", "", "")
		return
	}
	row(work, ours, peer, theirs, fmt.Sprintf("theirs is %.1f×", float64(theirs)/float64(ours)))
}

func above(work string, ours time.Duration, floor string, theirs time.Duration) {
	row(work, ours, floor, theirs, fmt.Sprintf("ours is %.1f×", float64(ours)/float64(theirs)))
}

func grown[T time.Duration | megabytes](work string, large T, small T) {
	row(work, large, "a tenth of it", small, fmt.Sprintf("grew %.1f×", float64(large)/float64(small)))
}

func percentile[T time.Duration | megabytes](samples []T, p int) T {
	if len(samples) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(samples))[len(samples)*p/100]
}

// medians takes n samples of each contender in turn, so that a change in the machine's load meets all alike.
// The first round warms up and is not counted. A nil contender is 0.
func medians[T time.Duration | megabytes](n int, contenders ...func() T) []T {
	samples := make([][]T, len(contenders))
	for round := range n + 1 {
		for i, sample := range contenders {
			if sample == nil {
				continue
			}
			if value := sample(); round > 0 {
				samples[i] = append(samples[i], value)
			}
		}
	}
	var result []T
	for _, values := range samples {
		result = append(result, percentile(values, 50))
	}
	return result
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// memory reads a line of /proc/PID/status, such as RssAnon or VmHWM.
func memory(b *testing.B, pid int, field string) megabytes {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kilobytes, err := strconv.Atoi(strings.Fields(rest)[0])
	require.NoError(b, err)
	return megabytes(kilobytes) / 1024
}
