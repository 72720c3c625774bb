package schedule

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/internal/loop/records"
)

func TestAttemptsThatKeepToTheirGrantsKeepToTheBudget(t *testing.T) {
	for seed := range uint64(200) {
		random, b := rand.New(rand.NewPCG(seed, 0)), NewBudget()
		b.SetLimits(10, 0)
		slots, racers := 1+random.IntN(8), 1+random.IntN(3)
		granted, settled := map[int]float64{}, 0.0
		for number := range 40 {
			if oldest := number - slots; oldest >= 0 {
				cost := granted[oldest] * random.Float64()
				b.Settle(records.Entry{Iteration: oldest, Spend: records.Spend{CostUSD: &cost}})
				settled += cost
				delete(granted, oldest)
			}
			share := b.Share(slots, racers)
			require.Positive(t, share.USD)
			b.Hold(number, share, racers)
			granted[number] = share.USD * float64(racers)
			worst := settled
			for _, usd := range granted {
				worst += usd
			}
			require.LessOrEqual(t, worst, 10.001, "seed %d", seed)
		}
	}
}

func TestAPoolThatGrowsWaitsForAShare(t *testing.T) {
	b := NewBudget()
	b.SetLimits(0, 1000)
	require.False(t, b.AllHeld())
	b.Hold(1, b.Share(1, 1), 1)
	require.True(t, b.AllHeld())
	b.Release(1)
	require.False(t, b.AllHeld())
	require.EqualValues(t, 250, b.Share(4, 1).Tokens)
}
