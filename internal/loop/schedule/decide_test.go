package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/tasks"
	"github.com/harnessd/harness/internal/settings/config"
	"github.com/harnessd/harness/protocol"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func situation(t *testing.T, markdown string, busy ...int) Situation {
	list, err := tasks.Recognise("TODO.md", tasks.Markdown, []byte(markdown))
	require.NoError(t, err)
	s := Situation{Board: Board{Settings: config.Default(), List: list, Memory: map[string]records.Task{}}, Now: noon}
	for _, position := range busy {
		s.Busy = append(s.Busy, list.Identities()[position])
	}
	return s
}

func describe(d Decision) string {
	switch {
	case d.Start:
		return fmt.Sprint("start ", d.Position)
	case d.End != nil:
		return strings.TrimSuffix(string(d.End.Reason)+"/"+d.End.Detail, "/")
	case d.Until.IsZero():
		return "wait"
	}
	return "wait " + d.Until.Sub(noon).String()
}

func TestWhichTaskIsNext(t *testing.T) {
	const dependent = "- [ ] b\n  Depends on: 1\n"
	for name, c := range map[string]struct {
		s    Situation
		want string
	}{
		"the first that is open":           {situation(t, "- [x] a\n- [-] b\n- [ ] c\n"), "start 2"},
		"not one that is being worked on":  {situation(t, "- [ ] a\n- [ ] b\n", 0), "start 1"},
		"not before its dependency":        {situation(t, "- [ ] a\n"+dependent+"- [ ] c\n", 0), "start 2"},
		"nor while that is still landing":  {situation(t, "- [x] a\n"+dependent+"- [ ] c\n", 0), "start 2"},
		"none, when all are done":          {situation(t, "- [x] a\n"), "complete"},
		"none, behind one that is blocked": {situation(t, "- [-] a\n"+dependent), "no_progress/blocked"},
	} {
		assert.Equal(t, c.want, describe(Decide(c.s)), name)
	}
}

func TestStagesAreObeyed(t *testing.T) {
	plan := func(marks string) string {
		return fmt.Sprintf("## Phase 1\n- [%c] T001 [P] a\n- [%c] T002 [P] b\n- [%c] T003 c\n- [%c] T004 [P] d\n## Phase 2\n- [ ] T005 [P] e\n", marks[0], marks[1], marks[2], marks[3])
	}
	for name, c := range map[string]struct {
		s    Situation
		want int
	}{
		"side by side where it says so":        {situation(t, plan("    "), 0), 1},
		"not one that must be alone":           {situation(t, plan("x   "), 1), -1},
		"nothing beside that one":              {situation(t, plan("xx  "), 2), -1},
		"no phase while the last is landing":   {situation(t, plan("xxxx"), 3), -1},
		"past a blocked task of its own phase": {situation(t, plan("xx- ")), 3},
		"but not into the next":                {situation(t, plan("xx-x")), -1},
		"the next, once one is over":           {situation(t, plan("xxxx")), 4},
		"what an earlier phase depends on":     {situation(t, "## Phase 1\n- [ ] T001 a\n  Depends on: T002\n## Phase 2\n- [ ] T002 b\n"), 1},
	} {
		assert.Equal(t, c.want, c.s.Next(c.s.List.Match(c.s.Busy)), name)
	}
	assert.Equal(t, protocol.TaskHeld, situation(t, plan("xx-x")).Infos()[4].State)
}

func TestTasksThatMayNotRunTogether(t *testing.T) {
	s := situation(t, "- [ ] a\n  Group: x\n- [ ] b\n  Group: x\n- [ ] c\n  Group: y\n- [ ] d\n", 0)
	s.Settings.Parallel.Strategy = config.StrategyGroup
	assert.Equal(t, "start 2", describe(Decide(s)))
	s.Memory["3"] = records.Task{SentBack: true}
	assert.Equal(t, "start 3", describe(Decide(s)), "one that lost a merge waits until it is alone")
	s.Memory["1"] = records.Task{SentBack: true}
	assert.False(t, Decide(s).Start, "and nothing starts beside it")
}

func TestLimitsAndWaits(t *testing.T) {
	outage := Absence{Failure: protocol.NewFailure(protocol.CodeOverloaded, "down"), Until: noon.Add(time.Minute)}
	for want, change := range map[string]func(*Situation){
		"start 1":        func(s *Situation) { s.Streak = 9 }, // the streak of an earlier run ends no new one
		"no_progress":    func(s *Situation) { s.Streak, s.Counted = 3, 1 },
		"max_iterations": func(s *Situation) { s.MaxIterations, s.Counted = 2, 1 },
		"wait":           func(s *Situation) { s.Paused = true },
		"wait 1m0s":      func(s *Situation) { s.Absence = outage },
		"stopped/budget": func(s *Situation) { s.Absence, s.Deadline = outage, noon.Add(time.Second) },
		"error/billing": func(s *Situation) {
			s.Absence.Failure = protocol.NewFailure(protocol.CodeBillingUnavailable, "no credit")
		},
		"wait 5s": func(s *Situation) { s.Settings.Loop.SleepBetween, s.LastEnded = 5, noon },
		"wait 50m0s": func(s *Situation) {
			s.Settings.Loop.RateLimitPerHour, s.Started = 1, []time.Time{noon.Add(-10 * time.Minute)}
		},
	} {
		s := situation(t, "- [ ] a\n- [ ] b\n", 0)
		change(&s)
		assert.Equal(t, want, describe(Decide(s)))
	}
}

func TestABudgetCountsEachTurnsLatestTotalOnce(t *testing.T) {
	usd := func(amount float64) records.Spend { return records.Spend{CostUSD: &amount} }
	b := NewBudget()
	b.SetLimits(5, 0)
	first, second := b.Meter(1), b.Meter(2)
	first(usd(1))
	first(usd(3))
	b.Settle(records.Entry{Iteration: 1, Spend: b.Live()[1]})
	second(usd(1.5))
	require.NoError(t, b.UsedUp().Err())

	second(usd(2))
	assert.Error(t, b.UsedUp().Err())
	assert.Equal(t, "the run has spent $5.0000, and its budget is $5", b.Ending().Message)
	b.Meter(3)(usd(0.5))
	assert.Equal(t, "the run has spent $5.5000, and its budget is $5", b.Ending().Message, "another worker's last call")
}

func TestABudgetCountsWhatUnpricedTurnsMayHaveCost(t *testing.T) {
	b := NewBudget()
	b.SetLimits(5, 0)
	b.Meter(1)(records.Spend{CostUSD: new(1.0), AssumedUSD: new(4.5)})
	assert.Contains(t, b.Ending().Message, "may have spent $5.5000, counting the turns whose price is unknown")
}
