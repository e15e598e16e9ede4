package fit_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"math"
	"os"
	"testing"
	"testing/synctest"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"example.com/retrystorm/experiment/fit"
)

var update = flag.Bool("update", false, "regenerate the manual's load test")

// TestExampleLoadTestFitsRecordedServer checks that fitting the manual's load test recovers the settings of the recorded
// server.
func TestExampleLoadTestFitsRecordedServer(t *testing.T) {
	const path = "../../docs/examples/load-test.bin.gz"
	server := serverSettings{workers: 8, meanTime: 55 * time.Millisecond, distribution: "lognormal", queue: 200, errorRate: 0.002}
	if *update {
		synctest.Test(t, func(t *testing.T) {
			client := startServer(t, newWorkerPool(t.Context(), server, 1), 30*time.Second)
			results := runLoadTest(client, vegeta.LinearPacer{StartAt: vegeta.Rate{Freq: 20, Per: time.Second}, Slope: 2.5}, 80*time.Second, nil)
			var file bytes.Buffer
			gzipWriter := gzip.NewWriter(&file)
			_, err := io.Copy(gzipWriter, encodeResults(t, results, vegeta.NewEncoder))
			assertNoError(t, err)
			assertNoError(t, gzipWriter.Close())
			assertNoError(t, os.WriteFile(path, file.Bytes(), 0o600))
		})
	}
	data, err := os.ReadFile(path)
	assertNoError(t, err)
	result, err := fit.Run(t.Context(), []fit.File{{Name: path, Reader: bytes.NewReader(data)}}, fit.Options{})
	assertNoError(t, err)
	if service := parseFittedScenario(t, result).Service; service.Workers != server.workers || service.Queue != server.queue || math.Abs(result.Capacity/server.computeCapacity()-1) > 0.05 {
		t.Errorf("got scenario %s, expected the workers, queue and capacity (within 5%%) of %v", result.Scenario, server)
	}
}
