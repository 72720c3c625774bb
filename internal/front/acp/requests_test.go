package acp

import (
	"encoding/json"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/require"

	"github.com/harnessd/harness/protocol"
)

// FuzzPrompt checks that a prompt is refused as invalid, or keeps all of the user's words and attachments.
func FuzzPrompt(f *testing.F) {
	f.Add(`[{"type":"text","text":"Fix it"},{"type":"resource_link","name":"a","uri":"file:///a%20b.go#L1-2"}]`)
	f.Add(`[{"type":"image","mimeType":"image/png","data":"aGk="},{"type":"resource","resource":{"uri":"file:///C:/a","text":"x"}}]`)
	f.Add(`[{"type":"audio","mimeType":"audio/wav","data":"!"}]`)
	f.Fuzz(func(t *testing.T, sent string) {
		var blocks []acp.ContentBlock
		if json.Unmarshal([]byte(sent), &blocks) != nil {
			return
		}
		text, attachments, err := promptOf(blocks)
		if err != nil {
			require.ErrorIs(t, err, protocol.ErrInvalidParams)
			return
		}
		attached := 0
		for _, block := range blocks {
			require.Contains(t, text, protocol.OrZero(block.Text).Text)
			if block.Image != nil || protocol.OrZero(block.Resource).Resource.TextResourceContents != nil {
				attached++
			}
		}
		require.Len(t, attachments, attached)
	})
}
