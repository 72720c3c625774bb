package service

import (
	"context"

	"github.com/harnessd/harness/internal/settings"
	"github.com/harnessd/harness/internal/settings/catalog"
	"github.com/harnessd/harness/protocol"
	"github.com/harnessd/harness/sessions"
)

// Usage adds up the attempts of every daemon that shares this harness folder.
func (s *Service) Usage(ctx context.Context, params protocol.UsageParams) (protocol.UsageResult, error) {
	return s.ledger.Usage(ctx, params)
}

// prices returns the catalogue's prices, with those that the settings for dir add or override.
func (s *Service) prices(dir string) sessions.Pricer {
	return pricesOf(settings.Resolve(s.scope.In(dir)))
}

func pricesOf(resolved *settings.Resolved) sessions.Pricer {
	user, err := resolved.User()
	if err != nil { // the settings may override the catalogue, and no price is better than a wrong one
		return func(string, string, *protocol.Usage) *protocol.Cost { return nil }
	}
	return user.Catalog().Price
}

func (s *Service) highestPrices(string) sessions.Pricer {
	return catalog.Open(s.scope.Home, nil).HighestPrice
}
