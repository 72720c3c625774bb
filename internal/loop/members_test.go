package loop

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func TestALongWaitForAWorkerIsNewsOnce(t *testing.T) {
	t.Parallel()
	heard := filepath.Join(t.TempDir(), "heard")
	r := newRig(t, todo("one"), "[loop]\non_event = 'echo $HARNESS_EVENT $HARNESS_MESSAGE >> "+heard+"'")
	waiting := make(chan struct{})
	r.plays["a"] = func(p *play) {
		<-waiting
		p.finish()
	}
	run, wait := r.start(protocol.RunParams{})
	run.announceLack(t.Context(), "soon over", time.Minute)
	run.announceLack(t.Context(), "no worker", longWait)
	run.announceLack(t.Context(), "no worker", 2*longWait)
	close(waiting)
	wait()
	assert.Equal(t, "wait no worker\n", r.read(heard))
}

func TestAWorkersWaitIsNewsByItsWholeLengthUnlessItIsOver(t *testing.T) {
	now := time.Now()
	isNews := func(began, lasts time.Duration) bool {
		return isLongWait(now.Add(-began), now.Add(lasts-began))
	}
	assert.True(t, isNews(time.Minute, longWait), "its notice has taken a minute to come")
	assert.False(t, isNews(0, longWait-time.Second))
	assert.False(t, isNews(2*time.Hour, time.Hour))
}
