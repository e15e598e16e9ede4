package experiment_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

// This example loads a built-in scenario, overrides clients.count as --set does, and runs two strategies.
func Example() {
	sc, err := scenarios.Load("shop", scenarios.Options{
		Set:        []scenarios.Setting{{Key: "clients.count", Value: "5"}},
		Strategies: []string{"constant", "exponential"},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := experiment.Run(context.Background(), sc, experiment.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range result.Strategies {
		fmt.Printf("%s: %v of 5 at once\n", s.Name, s.Metrics["peak_simultaneous"].Mean)
	}
	// Output:
	// constant: 5 of 5 at once
	// exponential: 5 of 5 at once
}

// This example builds a scenario in Go, and sets Policy.Custom to a quadratic backoff.
func Example_customBackoff() {
	config := sim.DefaultConfig()
	config.Service = sim.DefaultService(sim.Time{Mean: 10 * time.Millisecond})
	outage := sim.DefaultIncident(0, 2*time.Second)
	outage.Refuse = 1
	config.Service.Incidents = []sim.Incident{outage}

	squares := strategies.Default()
	squares.Custom = func(r *strategies.Retry) time.Duration {
		return time.Duration(r.N*r.N) * r.Base // 200ms, 800ms, 1.8s
	}

	sc := scenarios.New("outage", config,
		scenarios.Strategy{Name: "doubling", Policy: strategies.Default()},
		scenarios.Strategy{Name: "squares", Policy: squares})
	result, err := experiment.Run(context.Background(), sc, experiment.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range result.Strategies {
		fmt.Printf("%s: served by attempt %v, at %v ms\n", s.Name, s.Metrics["attempts"].Mean, s.Metrics["finished_ms"].Mean)
	}
	// Output:
	// doubling: served by attempt 5, at 3010 ms
	// squares: served by attempt 4, at 2810 ms
}

// This example limits the wall-clock time of Run with a context deadline.
func ExampleRun_deadline() {
	sc, err := scenarios.Parse("busy.yaml", []byte(`
duration: 24h
clients: {arrival: poisson, rate: 5000}
service: {workers: 100, time: 10ms}
`), scenarios.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	_, err = experiment.Run(ctx, sc, experiment.Options{})
	cancel()
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}
