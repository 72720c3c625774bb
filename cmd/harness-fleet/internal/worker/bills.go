package worker

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/harnessd/harness/internal/proc"
)

// lastTry is how long a worker that is ending waits for the remote.
const lastTry = 10 * time.Second

func (w *Worker) billFolder(repo string) string { return filepath.Join(w.folder, repo, "bills") }

// sendOldBills sends those that an earlier process has left.
func (w *Worker) sendOldBills() {
	for _, repo := range w.self.Repos {
		entries, _ := os.ReadDir(w.billFolder(repo)) // there need be none
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".json") {
				w.sendBill(repo, filepath.Join(w.billFolder(repo), entry.Name()))
			}
		}
	}
}

// sendBill pushes what an order has spent and not reported, if anything, as soon as the remote can be reached.
func (w *Worker) sendBill(repo, file string) {
	w.billing.Go(func() {
		ctx, cancel := proc.WithGrace(w.open, lastTry)
		defer cancel()
		for wait := time.Second; ; wait = min(2*wait, 15*time.Second) {
			if _, err := os.Stat(file); err != nil {
				return
			}
			post, err := w.post(repo, 1)
			if err == nil {
				err = post.SendLate(ctx, file)
			}
			if err == nil {
				w.options.Log.Info("a late bill has been sent")
				return
			}
			select {
			case <-time.After(wait):
			case <-w.open.Done():
				w.options.Log.Warn("a late bill waits for this worker's next start", "cause", err)
				return
			}
		}
	})
}
