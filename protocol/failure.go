package protocol

import "net/http"

// A Category is the broad kind of a [Failure]. Only [CategoryTransient] is worth retrying.
type Category string

// The categories of failure.
const (
	CategoryTransient       Category = "transient"
	CategoryAuthentication  Category = "authentication"
	CategoryAuthorization   Category = "authorization"
	CategoryBilling         Category = "billing"
	CategoryContextLength   Category = "context_length"
	CategoryInvalidRequest  Category = "invalid_request"
	CategoryUnsupported     Category = "unsupported"
	CategoryInvalidResponse Category = "invalid_response"
	CategoryConfiguration   Category = "configuration"
	CategoryCancelled       Category = "cancelled"
	CategoryUnknown         Category = "unknown"
)

// A FailureCode is the exact kind of a [Failure]. Each belongs to one [Category].
type FailureCode string

// The codes of failure.
const (
	CodeTimeout               FailureCode = "timeout"
	CodeConnectionFailed      FailureCode = "connection_failed"
	CodeRateLimited           FailureCode = "rate_limited"
	CodeServerError           FailureCode = "server_error"
	CodeServiceUnavailable    FailureCode = "service_unavailable"
	CodeOverloaded            FailureCode = "overloaded"
	CodeInvalidCredential     FailureCode = "invalid_credential"
	CodePermissionDenied      FailureCode = "permission_denied"
	CodeBillingUnavailable    FailureCode = "billing_unavailable"
	CodeContextLengthExceeded FailureCode = "context_length_exceeded"
	CodeInvalidRequest        FailureCode = "invalid_request"
	CodeUnsupportedCapability FailureCode = "unsupported_capability"
	CodeInvalidToolArguments  FailureCode = "invalid_tool_arguments"
	CodeInvalidResponse       FailureCode = "invalid_response"
	CodeInvalidConfiguration  FailureCode = "invalid_configuration"
	CodeCancelled             FailureCode = "cancelled"
	CodeUnclassified          FailureCode = "unclassified_provider_error"
)

// Category returns the category that c belongs to.
func (c FailureCode) Category() Category {
	switch c {
	case CodeTimeout, CodeConnectionFailed, CodeRateLimited, CodeServerError, CodeServiceUnavailable, CodeOverloaded:
		return CategoryTransient
	case CodeInvalidCredential:
		return CategoryAuthentication
	case CodePermissionDenied:
		return CategoryAuthorization
	case CodeBillingUnavailable:
		return CategoryBilling
	case CodeContextLengthExceeded:
		return CategoryContextLength
	case CodeInvalidRequest:
		return CategoryInvalidRequest
	case CodeUnsupportedCapability:
		return CategoryUnsupported
	case CodeInvalidToolArguments, CodeInvalidResponse:
		return CategoryInvalidResponse
	case CodeInvalidConfiguration:
		return CategoryConfiguration
	case CodeCancelled:
		return CategoryCancelled
	default:
		return CategoryUnknown
	}
}

// CodeForStatus returns what an HTTP status means when its body says nothing more.
func CodeForStatus(status int) FailureCode {
	const statusOverloaded = 529 // Anthropic's own
	switch status {
	case http.StatusUnauthorized:
		return CodeInvalidCredential
	case http.StatusPaymentRequired:
		return CodeBillingUnavailable
	case http.StatusForbidden:
		return CodePermissionDenied
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return CodeTimeout
	case http.StatusRequestEntityTooLarge:
		return CodeContextLengthExceeded
	case http.StatusTooManyRequests:
		return CodeRateLimited
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return CodeServiceUnavailable
	case statusOverloaded:
		return CodeOverloaded
	}
	switch status / 100 {
	case 4:
		return CodeInvalidRequest
	case 5:
		return CodeServerError
	default:
		return CodeUnclassified
	}
}

// A Failure says why an agent's turn or a model's response failed.
type Failure struct {
	Category          Category    `json:"category"`
	Code              FailureCode `json:"code"`
	Retryable         bool        `json:"retryable"`
	Message           string      `json:"message"`
	RetryAfterSeconds *float64    `json:"retryAfterSeconds"`
}

// NewFailure returns a [Failure] whose category and retryability follow from code.
func NewFailure(code FailureCode, message string) *Failure {
	category := code.Category()
	return &Failure{Category: category, Code: code, Retryable: category == CategoryTransient, Message: message}
}

func (f *Failure) Error() string { return f.Message }

// A Status is how a step, a chat call or an attempt ended.
type Status string

// The statuses. A step is never partial, and a chat call is never timed_out.
const (
	StatusSucceeded Status = "succeeded"
	StatusFailed    Status = "failed"
	StatusCancelled Status = "cancelled"
	StatusTimedOut  Status = "timed_out"
	StatusPartial   Status = "partial"
)
