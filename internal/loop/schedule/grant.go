package schedule

import (
	"github.com/harnessd/harness/internal/loop/records"
	"github.com/harnessd/harness/protocol"
)

// least is the smallest grant of dollars, since 0 is no limit.
const least = 1e-6

// Share returns what one more attempt may spend where nobody can stop it: an equal part of what is neither spent
// nor held by others. At most sharers iterations hold a part at once, and each has some racers.
func (b *Budget) Share(sharers, racers int) (share records.Grant) {
	b.mu.Lock()
	defer b.mu.Unlock()
	usd, tokens := b.unheld()
	parts := max(sharers-len(b.held), 1) * racers
	if b.usd > 0 {
		share.USD = max(usd/float64(parts), least)
	}
	if b.tokens > 0 {
		share.Tokens = max(tokens/int64(parts), 1)
	}
	return share
}

func (b *Budget) unheld() (usd float64, tokens int64) {
	total := b.total()
	usd, tokens = b.usd-dollarsOf(total), b.tokens-total.Tokens()
	for iteration, grant := range b.held {
		spent := records.Spend{}.Plus(b.turns[iteration]...)
		usd, tokens = usd-max(grant.USD-dollarsOf(spent), 0), tokens-max(grant.Tokens-spent.Tokens(), 0)
	}
	return usd, tokens
}

// AllHeld reports whether one more attempt would get no share until another has ended, as when the pool has grown.
func (b *Budget) AllHeld() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	usd, tokens := b.unheld()
	return len(b.held) > 0 && (b.usd > 0 && usd < least || b.tokens > 0 && tokens < 1)
}

// Hold keeps a share for each racer of an iteration, until that is settled.
func (b *Budget) Hold(iteration int, share records.Grant, racers int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[iteration] = records.Grant{USD: share.USD * float64(racers), Tokens: share.Tokens * int64(racers)}
}

// Release frees what is left of an iteration's share, once it will start no more agents.
func (b *Budget) Release(iteration int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, iteration)
}

// Exhausts reports whether some spending has used a grant up.
func Exhausts(spent records.Spend, grant records.Grant) bool {
	return grant.USD > 0 && dollarsOf(spent) >= grant.USD || grant.Tokens > 0 && spent.Tokens() >= grant.Tokens
}

func dollarsOf(s records.Spend) float64 {
	return protocol.OrZero(s.CostUSD) + protocol.OrZero(s.AssumedUSD)
}
