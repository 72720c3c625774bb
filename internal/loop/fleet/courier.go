package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/harnessd/harness/internal/git"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// mostEventBytes bounds the journal that travels, since each parcel holds all of it. The worker's log has the rest.
const mostEventBytes = 8 << 20

// A Slot is where a worker carries out an order.
type Slot struct {
	Number   int            // from 1
	GateTurn chan struct{}  // the one place that gates.serial has for all the worker's slots
	Known    *records.Known // what the project's gates have done in any of them
}

// A Courier is a worker's hold on one order: it gathers what happens, and pushes it. Many goroutines may use it.
type Courier struct {
	Order    Order
	Start    string      // the commit that has earlier attempts' work
	OnCutOff func(error) // if it is not nil, it gets the first error of each outage of the remote

	post     Post
	id       string
	billFile string
	waits    chan struct{}

	sending sync.Mutex // guards the next three
	unsure  []string   // pushes that failed, perhaps only after they had taken effect
	work    string
	sent    int // changes

	mu      sync.Mutex
	status  Status
	events  []json.RawMessage
	bytes   int
	changes int
	pushed  []Bill
}

// Claim takes an order that nobody has taken. Otherwise the error is [ErrWithdrawn].
// Whenever the order has spent more than has been pushed, billFile holds its [LateBill].
func Claim(ctx context.Context, post Post, ticket Ticket, machine, billFile string) (*Courier, error) {
	if ticket.Parcel != "" && !commitID().MatchString(ticket.Parcel) {
		return nil, ErrWithdrawn
	}
	parcel, tip, err := post.Get(ctx, ticket.ID, ticket.Parcel)
	if err != nil {
		return nil, err
	}
	if parcel.Machine != "" || parcel.Closed {
		return nil, ErrWithdrawn
	}
	c := &Courier{Order: parcel.Order, Start: parcel.Work, post: post, id: ticket.ID, billFile: billFile, waits: make(chan struct{}, 1), work: parcel.Work, changes: 1}
	c.status = Status{Version: Version, Machine: machine, Phase: protocol.PhasePreparing, Tip: tip}
	if parcel.Order.Check != nil { // it costs no money, so only its report has to be the only one
		c.status.Phase = protocol.PhaseVerifying
		return c, nil
	}
	return c, c.Send(ctx, "", nil)
}

// Status returns how the order stands.
func (c *Courier) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status
	status.Bills = slices.Clone(status.Bills)
	return status
}

// Send pushes what is new, if anything is. An empty work is the same as before.
func (c *Courier) Send(ctx context.Context, work string, report *Report) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	c.work = cmp.Or(work, c.work)
	if work != "" || report != nil {
		c.changes++
	}
	parcel := Parcel{Order: c.Order, Work: c.work, Machine: c.status.Machine, Bills: slices.Clone(c.status.Bills), Events: slices.Clip(c.events), Report: report}
	was, changes := c.status.Tip, c.changes
	c.mu.Unlock()
	if changes == c.sent {
		return nil
	}
	tip, err := c.push(ctx, parcel, was)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.status.Tip, c.status.CutOff, c.sent, c.unsure, c.pushed = tip, "", changes, nil, parcel.Bills
		c.status.Events = len(parcel.Events)
		c.keepBill()
	case !errors.Is(err, ErrWithdrawn) && ctx.Err() == nil && c.status.CutOff == "":
		c.status.CutOff = c.status.Machine
		if c.OnCutOff != nil {
			c.OnCutOff(err)
		}
	}
	return err
}

// push needs c.sending.
func (c *Courier) push(ctx context.Context, parcel Parcel, was string) (string, error) {
	tip, err := c.post.Send(ctx, c.id, parcel, was)
	if errors.Is(err, git.ErrMoved) {
		if was, err = c.post.Tip(ctx, c.id); err != nil || !slices.Contains(c.unsure, was) {
			return "", cmp.Or(err, ErrWithdrawn)
		}
		tip, err = c.post.Send(ctx, c.id, parcel, was)
	}
	if err != nil {
		c.unsure = append(c.unsure, tip)
	}
	return tip, err
}

// keepBill needs c.mu.
func (c *Courier) keepBill() {
	if len(Excess(c.status.Bills, c.pushed)) == 0 {
		_ = os.Remove(c.billFile) // there may be none
		return
	}
	c.changes++
	_ = records.WriteJSON(c.billFile, LateBill{Version, c.id, c.status.Bills}, records.Crash) // a full disk also fails the receipts, which says so
}

// See takes an event of the worker's session.
func (c *Courier) See(envelope protocol.Envelope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch event := envelope.Event.(type) {
	case protocol.UsageUpdated, protocol.AttemptCompleted:
		return // the bills say that, and a journal with both would be counted twice after a crash
	case protocol.Notice:
		if !event.Until.IsZero() && len(c.waits) == 0 { // nobody else sends while c.mu is held
			c.waits <- struct{}{}
		}
	case protocol.ToolStarted:
		c.status.Tool = event.Name
	case protocol.AgentStarted:
		c.changeBill(func(bill *Bill) { bill.Model = cmp.Or(bill.Model, protocol.OrZero(event.Model)) })
	}
	line, err := json.Marshal(envelope)
	_, isGate := envelope.Event.(protocol.GateFinished)
	if err == nil && (c.bytes < mostEventBytes || isGate) {
		c.events, c.bytes = append(c.events, line), c.bytes+len(line)
		switch envelope.Event.(type) {
		case protocol.UserMessage, protocol.AgentStarted: // the start of a turn is not worth a push of its own
		default:
			c.changes++
		}
	}
}

// Waits has a value once the order has begun to wait, as for a judge's limit. What it has done should then be pushed at once.
func (c *Courier) Waits() <-chan struct{} { return c.waits }

// BeginTurn opens a bill.
func (c *Courier) BeginTurn(agent, model string, phase protocol.WorkPhase) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now().UTC()
	c.status.Phase, c.status.Tool = phase, ""
	c.status.Bills = append(c.status.Bills, Bill{Agent: agent, Model: model, StartedAt: now, FinishedAt: now})
}

// Meter takes the running total of the turn.
func (c *Courier) Meter(spend records.Spend) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changeBill(func(bill *Bill) { bill.Spend = spend })
}

// Record takes the place of the worker's ledger, so that a machine which is the coordinator too counts nothing twice.
func (c *Courier) Record(entry protocol.Attempt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changeBill(func(bill *Bill) {
		bill.Provider, bill.Model, bill.Source = entry.Provider, cmp.Or(entry.Model, bill.Model), protocol.OrZero(entry.Cost).Source
	})
	return nil
}

// EndTurn closes the bill.
func (c *Courier) EndTurn(status protocol.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.Phase, c.status.Tool = protocol.PhaseVerifying, ""
	c.changeBill(func(bill *Bill) { bill.Status = status })
}

// TurnEndedWithin reports whether the latest turn has ended, and no longer ago than that.
func (c *Courier) TurnEndedWithin(ago time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	bills := c.status.Bills
	return len(bills) > 0 && bills[len(bills)-1].Status != "" && time.Since(bills[len(bills)-1].FinishedAt) < ago
}

func (c *Courier) changeBill(change func(*Bill)) {
	if n := len(c.status.Bills); n > 0 {
		bill := &c.status.Bills[n-1]
		change(bill)
		bill.Revision, bill.FinishedAt = bill.Revision+1, time.Now().UTC()
		c.keepBill()
	}
}
