package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/harnessd/harness/protocol"
)

func TestClassify(t *testing.T) {
	for _, tt := range []struct {
		status int
		body   string
		want   protocol.FailureCode
	}{
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, "billing_unavailable"},
		{429, `{"error":{"code":"insufficient_quota","message":"You exceeded your current quota"}}`, "billing_unavailable"},
		{429, `[{"error":{"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota, please check your plan and billing details"}}]`, "rate_limited"},
		{400, `{"error":{"status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}`, "invalid_credential"},
		{400, `{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`, "context_length_exceeded"},
		{400, `{"error":{"code":"context_length_exceeded"}}`, "context_length_exceeded"},
		{400, `{"error":{"type":"exceed_context_size_error"}}`, "context_length_exceeded"},
		{400, `{"error":"gemma does not support tools"}`, "unsupported_capability"},
		{0, `{"type":"error","error":{"type":"overloaded_error"}}`, "overloaded"},
		{0, `{"type":"error","code":"server_error","message":"oops"}`, "server_error"},
		{0, `{"error":"something new"}`, "unclassified_provider_error"},
	} {
		assert.Equal(t, tt.want, Classify(tt.status, []byte(tt.body)).Code, tt.body)
	}
	assert.Equal(t, new(31.0), Classify(429, []byte(`{"error":{"details":[{},{"retryDelay":"31s"}]}}`)).RetryAfterSeconds)
}
