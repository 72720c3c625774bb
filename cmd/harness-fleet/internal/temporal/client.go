// Package temporal is the one importer of Temporal's SDK. Temporal keeps the queue of orders, their leases and the pool's members.
package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/harnessd/harness/internal/loop/fleet"
	"github.com/harnessd/harness/internal/version"
)

// callTime bounds one call of the server.
const callTime = 10 * time.Second

// A Client speaks to the server of one pool.
type Client struct {
	client  client.Client
	address string
	queue   string

	namespace string

	mu       sync.Mutex
	deciders map[string]worker.Worker // by their queues
}

var setUpSDK = sync.OnceFunc(func() {
	worker.SetBinaryChecksum(version.Number) // otherwise the SDK reads and hashes the whole program
	worker.SetStickyWorkflowCacheSize(0)     // the next coordinator must not wait for this one's cache
})

// Dial connects as Temporal's variables and profiles say, but for what server sets.
func Dial(ctx context.Context, server fleet.Server, logger *slog.Logger) (*Client, error) {
	setUpSDK()
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, fmt.Errorf("the settings of Temporal can't be read: %w", err)
	}
	hasSecrets := options.Credentials != nil || options.HeadersProvider != nil
	if hasSecrets && !server.Trusted && server.Address != "" && server.Address != options.HostPort {
		return nil, fmt.Errorf("fleet.temporal would send your key for Temporal to %s; set TEMPORAL_ADDRESS to that, or trust the project with `harness trust`", server.Address)
	}
	options.HostPort, options.Namespace = cmp.Or(server.Address, options.HostPort, client.DefaultHostPort), cmp.Or(server.Namespace, options.Namespace, client.DefaultNamespace)
	options.Logger = log.NewStructuredLogger(logger)
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, explain(options.HostPort, err)
	}
	return &Client{client: connected, address: options.HostPort, queue: server.Queue, namespace: options.Namespace, deciders: map[string]worker.Worker{}}, nil
}

// explain names the cure for an error of the server's, or of the way to it.
func explain(address string, err error) error {
	if missing, ok := errors.AsType[*serviceerror.NamespaceNotFound](err); ok {
		return fmt.Errorf("the Temporal server at %s has no namespace %q; mend --namespace, fleet.namespace or TEMPORAL_NAMESPACE, or make it with `temporal operator namespace create`", address, missing.Namespace)
	}
	text := err.Error()
	switch _, denied := errors.AsType[*serviceerror.PermissionDenied](err); {
	case denied || strings.Contains(text, "Unauthenticated"):
		return fmt.Errorf("the Temporal server at %s refuses this machine (%w); set TEMPORAL_API_KEY to a key for the namespace", address, err)
	case strings.Contains(text, "tls: ") || strings.Contains(text, "server preface"):
		return fmt.Errorf("the Temporal server at %s and this machine don't agree on TLS (%w); see TEMPORAL_TLS, TEMPORAL_TLS_SERVER_CA_CERT_PATH and TEMPORAL_TLS_CLIENT_CERT_PATH", address, err)
	}
	return fmt.Errorf("no Temporal server answers at %s (%w); start one, as with `temporal server start-dev`, or mend the address", address, err)
}

// Close ends the connection.
func (c *Client) Close() { c.client.Close() }

// queueOf names the queue of a repository's orders for an agent, or with none for its checks.
// Only workers that have all that poll it.
func queueOf(pool string, version int, repo string, agents []string) string {
	kind := "checks"
	if len(agents) > 0 {
		kind = "agent-" + agents[0]
	}
	return fmt.Sprintf("%s/v%d/%s/%s", pool, version, repo, kind)
}
