package loop

import (
	"context"
	"fmt"
	"slices"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/loop/verify/gates"
	"github.com/harnessd/harness/internal/text/quote"
	"github.com/harnessd/harness/protocol"
)

// A machineRecord is what a run has seen of one machine.
type machineRecord struct {
	passed  bool // the gates have passed there, so it has what they need
	strikes int  // how often it could not set up, or failed a gate that passed elsewhere on the same files
}

// mostStrikes rule a machine out. One would do that for a flaky test.
const mostStrikes = 2

// record calls change with p.mu held.
func (p *pool) record(machine string, change func(*machineRecord)) machineRecord {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.records[machine]
	change(&record)
	p.records[machine] = record
	return record
}

// machines returns, sorted, those whose record fits.
func (p *pool) machines(fits func(machineRecord) bool) (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, record := range p.records {
		if fits(record) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *pool) ruledOut() []string {
	return p.machines(func(record machineRecord) bool { return record.strikes >= mostStrikes })
}

// spareRun takes away the halt of a result that blames its machine, as for a set-up that fails, if another machine may yet do better.
func (e *errand) spareRun(ctx context.Context, machine string, result *records.Result) (spared bool) {
	if result.Halt == nil || !slices.Contains([]string{records.DetailSetup, records.DetailGate, records.ReasonRecords}, result.Halt.Detail) {
		return false
	}
	pool, table := e.run.pool, e.spec.Settings.Fleet
	members, _ := pool.relay.Pool(ctx, e.run.server(table)) // without it, the run ends as on one machine
	others := members.Takers(e.run.ticket(table, e.order("").Spec.Sandbox, e.spec.Agent))
	record := pool.record(machine, func(record *machineRecord) {
		spared = slices.ContainsFunc(others, func(w fleet.Worker) bool { return w.Name != machine && pool.records[w.Name].strikes < mostStrikes })
		if spared {
			record.strikes++
		}
	})
	if !spared {
		return false
	}
	if name := quote.Line(machine, 100); record.strikes >= mostStrikes {
		e.turns.WarnOnceOf("ruled out "+name, "%s gets no more of this run's work: %s", name, result.Halt.Message)
	}
	result.Reason, result.Halt = quote.Line(result.Halt.Message, 500), nil
	return true
}

// secondOpinion has a gate that failed on a machine where none has passed yet run on another, since a tool may be missing there.
// If the same commit passes, it returns that verdict and the failure, and the first machine gets a strike. Otherwise it returns nil.
func (e *errand) secondOpinion(ctx context.Context, machine, commit string, found records.Result) (*records.Result, string) {
	pool, table := e.run.pool, e.spec.Settings.Fleet
	failed := slices.IndexFunc(found.Gates, func(gate protocol.GateReport) bool {
		return !gate.OK && (slices.Contains(e.spec.Settings.Gates.Commands, gate.Command) || slices.Contains(e.spec.Task().Verify, gate.Command))
	})
	record := pool.record(machine, func(record *machineRecord) { record.passed = record.passed || found.Stands() })
	if record.passed || failed < 0 || found.Outcome.Status != protocol.StatusSucceeded {
		return nil, ""
	}
	members, _ := pool.relay.Pool(ctx, e.run.server(table)) // without it, the verdict stands
	others := members.Takers(e.run.ticket(table, e.order("").Spec.Sandbox))
	fit := pool.machines(func(record machineRecord) bool { return record.passed })
	anyFit := slices.ContainsFunc(others, func(w fleet.Worker) bool { return slices.Contains(fit, w.Name) })
	avoid := []string{machine}
	for _, w := range others {
		if anyFit && !slices.Contains(fit, w.Name) {
			avoid = append(avoid, w.Name)
		}
	}
	if !slices.ContainsFunc(others, func(w fleet.Worker) bool { return !slices.Contains(avoid, w.Name) }) {
		return nil, ""
	}
	work := found
	work.Gates = found.Gates[:failed]
	o, err := e.give(ctx, e.id("check-"+records.NewID()), e.checkParcel(&work, commit), avoid...)
	if err != nil || o.Report == nil || !o.Report.Result.Stands() {
		return nil, ""
	}
	gate := found.Gates[failed]
	pool.record(o.Machine, func(record *machineRecord) { record.passed = true })
	record = pool.record(machine, func(record *machineRecord) {
		if record.strikes++; gates.CannotStart(gate.ExitCode) {
			record.strikes = mostStrikes
		}
	})
	name := quote.Line(machine, 100)
	if record.strikes >= mostStrikes {
		e.turns.WarnOnceOf("ruled out "+name, "%s gets no more of this run's work, since a gate fails there and passes elsewhere (%s); install what it needs there, as with parallel.setup", name, summary(gate))
	}
	return &o.Report.Result, fmt.Sprintf("the gate `%s` failed on %s, and passes on %s", gate.Command, name, quote.Line(o.Machine, 100))
}
