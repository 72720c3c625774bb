// Package temporal is the one importer of Temporal's SDK. Temporal keeps the queue of orders, their leases and the pool's members.
package temporal

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/harnessd/harness/internal/loop/fleet"
)

// callTime bounds one call of the server.
const callTime = 10 * time.Second

// A Client speaks to the server of one pool.
type Client struct {
	client  client.Client
	address string
	queue   string
}

// Dial connects as Temporal's variables and profiles say, but for what server sets.
func Dial(ctx context.Context, server fleet.Server, logger *slog.Logger) (*Client, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, fmt.Errorf("the settings of Temporal can't be read: %w", err)
	}
	hasSecrets := options.Credentials != nil || options.HeadersProvider != nil
	if hasSecrets && !server.Trusted && server.Address != "" && server.Address != options.HostPort {
		return nil, fmt.Errorf("fleet.temporal would send your key for Temporal to %s; set TEMPORAL_ADDRESS to that, or trust the project with `harness trust`", server.Address)
	}
	options.HostPort, options.Namespace = cmp.Or(server.Address, options.HostPort, client.DefaultHostPort), cmp.Or(server.Namespace, options.Namespace)
	options.Logger = log.NewStructuredLogger(logger)
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("no Temporal server answers at %s (%w); start one, as with `temporal server start-dev`, or mend the address", options.HostPort, err)
	}
	return &Client{connected, options.HostPort, server.Queue}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.client.Close() }

// Pool returns the workers, of any version, that have lately polled the queue. Each describes itself in its identity.
func (c *Client) Pool(ctx context.Context) (fleet.Pool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	pool := fleet.Pool{Version: fleet.Version, Workers: []fleet.Worker{}}
	described, err := c.client.DescribeTaskQueue(ctx, c.queue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return pool, fmt.Errorf("the server at %s can't list the workers: %w", c.address, err)
	}
	for _, poller := range described.GetPollers() {
		var w fleet.Worker
		const longestPoll = 70 * time.Second
		seen := poller.GetLastAccessTime().AsTime()
		if json.Unmarshal([]byte(poller.GetIdentity()), &w) == nil && time.Since(seen) < 2*longestPoll {
			w.SeenAt = seen
			pool.Workers = append(pool.Workers, w)
		}
	}
	slices.SortFunc(pool.Workers, func(a, b fleet.Worker) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.SeenAt.Compare(a.SeenAt)) })
	pool.Workers = slices.CompactFunc(pool.Workers, func(a, b fleet.Worker) bool { return a.Name == b.Name }) // one that was restarted
	return pool, nil
}

// queueOf names the queue of a repository's orders for an agent, or with none for its checks.
// Only workers that have all that poll it.
func queueOf(pool string, version int, repo string, agents []string) string {
	kind := "checks"
	if len(agents) > 0 {
		kind = "agent-" + agents[0]
	}
	return fmt.Sprintf("%s/v%d/%s/%s", pool, version, repo, kind)
}
