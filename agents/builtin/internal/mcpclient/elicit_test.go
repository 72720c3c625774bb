package mcpclient

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/agents/internal/elicit"
)

func TestAWaitForTheUserIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const away = 95 * time.Minute
		s := &server{ask: func(context.Context, elicit.Request) elicit.Reply {
			time.Sleep(away)
			return elicit.Reply{Action: "decline"}
		}}
		began := time.Now()
		ctx, cancel := s.withCallTimeout(t.Context())
		defer cancel()
		_, err := s.elicit(ctx, &mcp.ElicitRequest{Params: &mcp.ElicitParams{}})
		require.NoError(t, err)
		<-ctx.Done()
		assert.Equal(t, away+callTimeout, time.Since(began))
	})
}
