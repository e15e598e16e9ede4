package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type object = map[string]any

// responseLine is a message with a typed reply.
type responseLine[Reply any] struct {
	Partial, Reply *Reply
	Problem        *problem
	RequiredFiles  []string `json:"required_files"`
}

// callAPI runs the call name with request, and returns the intermediate response lines and the final line.
func callAPI[Reply any](t *testing.T, name string, request any) ([]responseLine[Reply], responseLine[Reply]) {
	t.Helper()
	data, err := json.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	var response bytes.Buffer
	Call(t.Context(), &response, name, data)
	var lines []responseLine[Reply]
	for text := range bytes.Lines(response.Bytes()) {
		var l responseLine[Reply]
		if err := json.Unmarshal(text, &l); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, l)
	}
	return lines[:len(lines)-1], lines[len(lines)-1]
}

func mustEditScenario(t *testing.T, r editRequest) *editReply {
	t.Helper()
	_, last := callAPI[editReply](t, "edit", r)
	if last.Reply == nil {
		t.Fatal(last.Problem)
	}
	return last.Reply
}

func getBuiltinSource(t *testing.T, name string) source {
	t.Helper()
	_, last := callAPI[catalogue](t, "catalogue", object{})
	all := last.Reply.Scenarios
	return all[slices.IndexFunc(all, func(b builtin) bool { return b.Name == name })].source
}

func TestCallsDoNotReadFromDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte("strategies: {mine: {attempts: 2}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	const minimal = "{runs: 1, service: {time: 1ms}"
	for name, c := range map[string]struct {
		call    string
		request object
	}{
		"a policy":   {"compare", object{"yaml": minimal + ", policy: {use: '" + path + "'}}"}},
		"a rate":     {"compare", object{"yaml": minimal + ", clients: {arrival: poisson, rate: {file: '" + path + "'}}}"}},
		"a strategy": {"compare", object{"yaml": minimal + "}", "strategies": []string{path}}},
		"by name":    {"compare", object{"name": path, "yaml": minimal + ", policy: {use: policy.yaml}}"}},
		"an axis": {"map", object{"yaml": minimal + "}", "answers": object{
			"x": "policy.use", "x_values": path, "y": "service.workers", "y_values": "1", "runs": "1"}}},
	} {
		if _, last := callAPI[comparison](t, c.call, c.request); last.Problem == nil || !strings.Contains(last.Problem.Message, "is not attached") {
			t.Errorf("%s: got %+v, expected a not-attached error", name, last.Problem)
		}
	}

	attached := source{YAML: minimal + ", policy: {use: '" + path + "'}}", Files: map[string][]byte{"policy.yaml": []byte("strategies: {mine: {attempts: 9}}")}}
	if got := mustExportScenario(t, attached); !strings.Contains(got, "attempts: 9") {
		t.Errorf("expected attempts: 9 from the attached file, got:\n%s", got)
	}
}

func TestCompareStreamsPartialResultsBeforeReply(t *testing.T) {
	if testing.Short() {
		t.Skip("skipping with -short: the test requires a run time above minPartialInterval")
	}
	earlier, last := callAPI[comparison](t, "compare", compareRequest{source: getBuiltinSource(t, "recovery"), Strategies: []string{"immediate"}, OmitReport: true})
	earlier = slices.DeleteFunc(earlier, func(l responseLine[comparison]) bool { return l.Partial == nil })
	if len(earlier) == 0 || earlier[0].Partial.Runs >= 20 || earlier[0].Partial.TotalRuns != 20 || last.Reply.Runs != 20 {
		t.Fatalf("got %d partial results and problem %+v, expected a partial result before a reply with 20 runs", len(earlier), last.Problem)
	}
	if _, ok := last.Reply.Outcomes[0].Metrics["finished_ms"]; ok {
		t.Error("got finished_ms for runs that never finish, expected it to be omitted")
	}
}

// buildFanOutScenario returns a scenario with strategyCount strategies, whose service calls dependencyCount dependencies.
func buildFanOutScenario(strategyCount, dependencyCount int) string {
	var compared, calls, services []string
	for i := range strategyCount {
		compared = append(compared, fmt.Sprintf("s%d: {}", i))
	}
	for i := range dependencyCount {
		calls, services = append(calls, fmt.Sprintf("{to: d%d}", i)), append(services, fmt.Sprintf("d%d: {time: 1ms}", i))
	}
	return fmt.Sprintf("{strategies: {%s}, service: {time: 1ms, calls: [%s]}, dependencies: {%s}}",
		strings.Join(compared, ", "), strings.Join(calls, ", "), strings.Join(services, ", "))
}

func TestCallRejectsInvalidRequests(t *testing.T) {
	const minimal = "{service: {time: 1ms}}"
	for expected, c := range map[string]struct {
		call    string
		request any
	}{
		"unknown API call":     {"delete", object{}},
		"decoding the request": {"edit", []int{1}},
		"limit of 8 MB":        {"edit", object{"yaml": strings.Repeat(" ", MaxRequestBytes)}},
		"256 MB":               {"compare", object{"yaml": "{runs: 1, strategies: [constant], clients: {count: 10000000}, policy: {timeout: 1s}, service: {time: 1s}}"}},
		"limit of 400":         {"compare", object{"yaml": buildFanOutScenario(21, 20)}},
		"limit of 900": {"map", object{"yaml": minimal, "answers": object{
			"x": "clients.count", "x_values": "1..31:1", "y": "service.workers", "y_values": "1..30:1", "runs": "1"}}},
	} {
		if _, last := callAPI[struct{}](t, c.call, c.request); last.Problem == nil || !strings.Contains(last.Problem.Message, expected) {
			t.Errorf("got %+v, expected %q", last.Problem, expected)
		}
	}
}

type failingWriter struct{ last string }

func (g *failingWriter) Write(line []byte) (int, error) {
	g.last = string(line)
	return 0, errors.New("connection closed")
}

func TestWriteErrorCancelsCall(t *testing.T) {
	var writer failingWriter
	Call(context.Background(), &writer, "compare", []byte(`{"yaml": "{runs: 100000, clients: {count: 1000}, service: {time: 1ms}}"}`))
	if !strings.Contains(writer.last, context.Canceled.Error()) {
		t.Errorf("got last line %.200s, expected a cancellation error", writer.last)
	}
}
