package schedule

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func TestAnOutageIsWaitedOutForLongerEachTimeButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Absences
		var waits []time.Duration
		began, outage := time.Now(), protocol.NewFailure(protocol.CodeServerError, "down")
		for {
			r.Add("a", outage, nil, false)
			r.Add("a", outage, nil, false) // another worker meets it too
			away := r.Soonest([]string{"a"})
			until, failure := away.Until, away.Failure
			if assert.Equal(t, "a: down", failure.Message); until.IsZero() {
				break
			}
			waits = append(waits, time.Until(until))
			time.Sleep(time.Until(until))
			assert.Equal(t, []string{"a"}, r.Free([]string{"a"}))
		}
		assert.Equal(t, []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second}, waits[:3])
		assert.Equal(t, longestBackOff, waits[len(waits)-1])
		assert.InDelta(t, 8, time.Since(began).Hours(), 0.5)
	})
}

func TestOnlyAnAbsenceThatWaitingWouldEndIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Absences
		outage := protocol.NewFailure(protocol.CodeServerError, "down")
		r.Add("down", outage, nil, false)
		r.Add("refused", &protocol.Failure{Message: "no login"}, nil, false)
		assert.True(t, r.CutShort("down"))
		for _, agent := range []string{"down", "refused", "well"} {
			assert.False(t, r.CutShort(agent), agent)
		}
		assert.Equal(t, []string{"down", "well"}, r.Free([]string{"down", "refused", "well"}))
		r.Add("down", outage, nil, false)
		assert.Equal(t, 2*firstBackOff, time.Until(r.Soonest([]string{"down"}).Until), "it was the first in a row")
	})
}
