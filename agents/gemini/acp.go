package gemini

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/harnessd/harness/agents/internal/acpclient"
	"github.com/harnessd/harness/agents/internal/report"
	"github.com/harnessd/harness/protocol"
)

func quirks(h history, m *meter) acpclient.Quirks {
	var echo report.Echoes
	return acpclient.Quirks{
		ModeIsSet: true, DirsAreSet: true, ModelIsSet: true, TitleIsCommand: true,
		ToolName: func(id, _ string) string {
			if name, _, found := strings.Cut(id, "__"); found {
				return name
			}
			return ""
		},
		Text: func(t *report.Turn, piece string) bool {
			if strings.HasPrefix(piece, "[MODE_UPDATE] ") {
				return true
			}
			echo.Check(t, piece, time.Now())
			return false
		},
		Reply: func(t *report.Turn, result gjson.Result) *protocol.Failure {
			// This count has the cached tokens in its input, and neither thinking nor sub-agents.
			rough := report.Counts{Input: "input_tokens", Output: "output_tokens"}.Read(result.Get("_meta.quota.token_count"))
			if !m.bill(t) && protocol.OrZero(protocol.OrZero(rough).TotalTokens) > 0 {
				t.Notice(protocol.LevelWarning, "Gemini CLI's record of the session was not found, so this turn's usage counts cached tokens as input, and leaves out thinking and sub-agents.")
				t.Spend(rough, nil)
			}
			t.Outcome.Provider = provider
			if model := result.Get("_meta.quota.model_usage|@reverse|0.model").Str; model != "" {
				t.Outcome.Model = model
			}
			return nil
		},
		Exited: func(t *report.Turn) { m.bill(t) },
		Stderr: noticeRetry,
		Loaded: h.dropBlanks,
	}
}
