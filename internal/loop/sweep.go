package loop

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/internal/settings/config"
)

// keepTidy sweeps until ctx ends: soon after iterations have ended, so that many share one push, and now and then while a late bill may come.
func (r *Run) keepTidy(ctx context.Context) {
	const soon, nowAndThen = 10 * time.Second, time.Minute
	var swept time.Time
	for tick := time.Tick(soon); ; {
		if r.pool.untidy.Swap(false) || time.Since(swept) > nowAndThen && r.expectsLateBills() {
			_ = r.sweep(ctx) // the end of the run tries again
			swept = time.Now()
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// sweep enters the late bills, and deletes the refs of this project's orders, but for those of iterations that are yet to be concluded.
func (r *Run) sweep(ctx context.Context) error {
	post := r.post(r.opening.Settings.Fleet)
	tips, err := post.List(ctx, r.pool.orders) // first, since an iteration has its record before it has a ref
	if err != nil {
		return err
	}
	wanted, err := r.ordersUnderWay()
	if err != nil {
		return err
	}
	var done []string
	for id, tip := range tips {
		if slices.ContainsFunc(wanted, func(prefix string) bool { return strings.HasPrefix(id, prefix) }) {
			continue
		}
		if order, late := strings.CutSuffix(id, fleet.LateSuffix); late {
			if billErr := r.enterLateBill(ctx, post, order, tip); billErr != nil {
				err = errors.Join(err, billErr)
				continue
			}
		}
		done = append(done, id)
	}
	return errors.Join(err, post.Delete(ctx, done))
}

// ordersUnderWay returns what starts the ids of the orders of each iteration that has a record.
func (r *Run) ordersUnderWay() (prefixes []string, err error) {
	files, err := r.private.IterationFiles()
	for _, file := range files {
		record, readErr := records.ReadIteration(file, func() (*config.Config, error) { return r.opening.Settings, nil })
		if !errors.Is(readErr, fs.ErrNotExist) { // it has just been booked
			err = errors.Join(err, readErr)
		}
		if record.Fleet != nil {
			prefixes = append(prefixes, r.ordersOf(&record.Job))
		}
	}
	return prefixes, err
}
