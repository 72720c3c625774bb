// Package ledger keeps every attempt in one SQLite file, which several daemons write at once.
package ledger

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/harnessd/harness/protocol"
)

// lockRest is how long after a wait in vain for a lock attempts go straight to the spool.
const lockRest = time.Minute

// A Ledger opens its file on first use. Its methods may be called from many goroutines.
type Ledger struct {
	path     string
	patience time.Duration // how long to wait for another process's lock

	mu      sync.Mutex
	db      *sql.DB            // nil until first use, and after Close
	insert  *sql.Stmt          // of db; preparing it takes longer than storing an attempt
	pending []protocol.Attempt // added, but not yet stored
	locked  error              // why the last try failed, if that was a lock
	retryAt time.Time          // until then, nothing waits for that lock again
}

// New returns the ledger of the given harness folder. It does no work.
func New(home string) *Ledger {
	return &Ledger{path: filepath.Join(home, "ledger.db"), patience: 5 * time.Second}
}

// Add stores an attempt, unless its id is there already. After an error the
// attempt waits in the spool, or else in memory, for a later Add or Usage.
// Of a failure only the code is stored: its message might quote a prompt or an address.
func (l *Ledger) Add(attempt protocol.Attempt) error {
	if attempt.AttemptID == "" {
		return errors.New("an attempt needs an attemptId")
	}
	if _, err := json.Marshal(attempt); err != nil { // it would hold up all that follow
		return err
	}
	if attempt.Error != nil {
		failure := *attempt.Error
		failure.Message = strings.ReplaceAll(string(failure.Code), "_", " ")
		attempt.Error = &failure
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, attempt)
	return l.keepPending()
}

// keepPending puts what is pending in the ledger, or else in the spool. The caller holds l.mu.
func (l *Ledger) keepPending() error {
	err := l.locked
	if err == nil || time.Now().After(l.retryAt) {
		err = l.flush()
	}
	if err != nil && l.spool() == nil {
		return fmt.Errorf("%w; it waits in %s and will be entered later", err, l.spoolDir())
	}
	return err
}

// Close stores what is pending and closes the file. A later call opens it again.
func (l *Ledger) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	if len(l.pending) > 0 {
		err = l.keepPending()
	}
	if l.db != nil {
		err = errors.Join(err, l.db.Close())
		l.db, l.insert = nil, nil
	}
	return err
}

// flush opens the file and stores what is pending or spooled. The caller holds l.mu.
func (l *Ledger) flush() (err error) {
	defer func() {
		if l.locked = nil; isBusy(err) {
			l.locked, l.retryAt = err, time.Now().Add(lockRest)
		}
	}()
	if l.db == nil {
		if l.db, err = open(l.path, l.patience); err != nil {
			return explain(l.path, err)
		}
	}
	attempts, files := l.spooled()
	if attempts = append(attempts, l.pending...); len(attempts) == 0 {
		return nil
	}
	if l.insert == nil {
		if l.insert, err = l.db.Prepare("INSERT INTO attempts VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) ON CONFLICT (id) DO NOTHING"); err != nil {
			return explain(l.path, err)
		}
	}
	if err := transact(l.db, func(tx *sql.Tx) error { return insertAll(tx.Stmt(l.insert), attempts) }); err != nil {
		return explain(l.path, err)
	}
	l.pending = nil
	for _, file := range files {
		_ = os.Remove(file) // entering it twice changes nothing
	}
	return nil
}

func insertAll(statement *sql.Stmt, attempts []protocol.Attempt) error {
	for _, attempt := range attempts {
		report, err := json.Marshal(attempt)
		if err != nil {
			return err
		}
		var cost *float64
		if attempt.Cost != nil {
			cost = &attempt.Cost.Total
		}
		usage := protocol.OrZero(attempt.Usage)
		if _, err := statement.Exec(
			attempt.AttemptID, attempt.StartedAt.UnixMilli(),
			attempt.Agent, attempt.Model, attempt.SessionID, attempt.RunID, attempt.TaskID,
			usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens, usage.ThinkingTokens, usage.TotalTokens,
			cost, string(report),
		); err != nil {
			return err
		}
	}
	return nil
}
