// Package api implements the playground's calls to the simulator. It is transport-independent, so the HTTP server and the
// WebAssembly worker both use [Call].
//
// A request is JSON. The response is newline-delimited JSON: optional progress and partial results, and then a reply, a
// problem, or the names of withheld files to include when the request is repeated.
// No call reads from disk: the request contains the scenario's files.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/report/doc"
)

// Size limits of one API call. The CLI has higher limits.
const (
	MaxFileBytes    = 4_000_000      // per uploaded file
	MaxRequestBytes = 8_000_000      // per JSON request, including the files
	MaxLiveBytes    = 256 * input.MB // live state per run
	MaxTimelines    = 400            // strategies x services per comparison; the reply has a timeline for each
	MaxMapPoints    = 900
)

// ErrTooLarge is the error for a request larger than [MaxRequestBytes].
var ErrTooLarge = fmt.Errorf("the scenario and its files exceed the playground's limit of %d MB; the simulate command accepts larger ones", MaxRequestBytes/1_000_000)

var handlers = map[string]func(context.Context, *responseStream, []byte) (any, error){
	"catalogue": newJSONHandler(listCatalogue),
	"edit":      newJSONHandler(editScenario),
	"open":      newJSONHandler(openFile),
	"migrate":   newJSONHandler(migrateScenario),
	"inspect":   newJSONHandler(inspectFile),
	"export":    newJSONHandler(exportScenario),
	"advise":    newJSONHandler(evaluateRemedies),
	"fit":       newJSONHandler(fitService),
	"compare":   newJSONHandler(compareStrategies),
	"map":       newJSONHandler(runStabilityMap),
	"plan":      newJSONHandler(runPlan),
}

// Call runs the call name with request, and writes each response line to w in a single Write.
// It returns early if ctx is done or a write fails.
func Call(ctx context.Context, w io.Writer, name string, request []byte) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := &responseStream{w: w, cancel: stop, lastSent: time.Now()}
	call, ok := handlers[name]
	switch {
	case !ok:
		WriteError(w, fmt.Errorf("unknown API call %s, expected one of: %s", input.Quote(name), strings.Join(slices.Sorted(maps.Keys(handlers)), ", ")))
	case len(request) > MaxRequestBytes:
		WriteError(w, ErrTooLarge)
	default:
		reply, err := call(ctx, out, request)
		if names := out.requiredFiles.Load(); names != nil {
			out.sendMessage(message{RequiredFiles: *names})
		} else if err != nil {
			WriteError(w, cmp.Or(context.Cause(ctx), err))
		} else {
			out.sendMessage(message{Reply: reply})
		}
	}
}

// WriteError writes to w a response line with err in its problem field.
func WriteError(w io.Writer, err error) {
	_ = writeMessage(w, message{Problem: newProblem(err)}) // A write error means that the client has disconnected.
}

// streamSetter is implemented by every request that embeds source.
type streamSetter interface{ setStream(*responseStream) }

var _ streamSetter = (*source)(nil)

func newJSONHandler[Request, Reply any](call func(context.Context, *responseStream, *Request) (Reply, error)) func(context.Context, *responseStream, []byte) (any, error) {
	return func(ctx context.Context, out *responseStream, data []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, fmt.Errorf("decoding the request JSON: %w", err)
		}
		if s, ok := any(&request).(streamSetter); ok {
			s.setStream(out)
		}
		return call(ctx, out, &request)
	}
}

type message struct {
	Progress float64  `json:"progress,omitempty"` // the completed fraction
	Partial  any      `json:"partial,omitempty"`
	Reply    any      `json:"reply,omitempty"`
	Problem  *problem `json:"problem,omitempty"`
	// RequiredFiles names the withheld files that the call must read.
	RequiredFiles []string `json:"required_files,omitempty"`
}

func writeMessage(w io.Writer, m message) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(m)
}

type problem struct {
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"` // the line number in the scenario's YAML
}

func newProblem(err error) *problem {
	if err == nil {
		return nil
	}
	p := &problem{Message: err.Error()}
	if inputErr, ok := errors.AsType[*input.Error](err); ok && inputErr.File == "" {
		p.Line = inputErr.Line
	}
	return p
}

// responseStream writes the messages of one call.
type responseStream struct {
	w        io.Writer
	cancel   func()
	lastSent time.Time // the time of the last message, or of the request before any message

	requiredFiles atomic.Pointer[[]string]
}

func (a *responseStream) sendMessage(m message) {
	if writeMessage(a.w, m) != nil {
		a.cancel()
	}
	a.lastSent = time.Now()
}

// minProgressInterval is the minimum time between any message and the next progress message.
const minProgressInterval = 50 * time.Millisecond

func (a *responseStream) sendProgress(done, total int) {
	if time.Since(a.lastSent) >= minProgressInterval {
		a.sendMessage(message{Progress: float64(done) / float64(max(total, 1))})
	}
}

// renderedReport is a report's HTML without the ECharts script, which the playground has already loaded.
type renderedReport struct {
	Page string `json:"page"`
}

func renderReport(d *doc.Document) (renderedReport, error) {
	var page strings.Builder
	err := d.WritePage(&page, "", doc.Options{})
	return renderedReport{page.String()}, err
}
