// Package prometheus defines the JSON replies of the Prometheus query API, for use with encoding/json.
package prometheus

import (
	"encoding/json"
	"strings"
)

// Reply is the reply to an instant or a range query. Result is a slice of [Series], or [json.RawMessage] if the
// caller checks ResultType before it decodes the series.
type Reply[Result any] struct {
	Status, Error string
	Data          struct {
		ResultType string
		Result     Result
	}
}

// Series is one time series of a reply. Samples is []Sample, or [json.RawMessage] if the caller decodes
// only the series that it selects.
type Series[Samples any] struct {
	Metric map[string]string // labels, including __name__
	Value  *Sample           // set by an instant query
	Values Samples           // set by a range query
}

// Sample is a [time, value] pair. Each element is a JSON number or string.
type Sample [2]json.RawMessage

// FormatTime returns the Unix time of s without quotes.
func (s Sample) FormatTime() string { return strings.Trim(string(s[0]), `"`) }

// FormatValue returns the value of s without quotes.
func (s Sample) FormatValue() string { return strings.Trim(string(s[1]), `"`) }
