// Wallclock runs real software in real time, over TCP on loopback, and prints its measured and
// simulated metrics. It starts and stops every server and proxy.
//
//	go run ./cmd/wallclock [-save DIRECTORY] [SUITE, CASE or CASE/SYSTEM]...
//
// With no arguments it runs the suites that need real time: proxies and cpu.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"example.com/retrystorm/proof"
)

func main() {
	proof.RunCPUServerIfRequested()
	outputDirectory := flag.String("save", "", "the output `directory` for the measurements")
	flag.Parse()
	if err := runSuites(flag.Args(), *outputDirectory); err != nil {
		fmt.Fprintln(os.Stderr, "wallclock:", err)
		os.Exit(1)
	}
}

func runSuites(names []string, outputDirectory string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(names) == 0 {
		names = []string{"proxies", "cpu"}
	}
	suites := make([]proof.Suite, len(names))
	for i, name := range names {
		var err error
		if suites[i], err = proof.SelectSuite(name); err != nil {
			return err
		}
	}
	if outputDirectory != "" {
		if err := os.MkdirAll(outputDirectory, 0o777); err != nil {
			return err
		}
	}
	for _, suite := range suites {
		if err := compareSuite(ctx, &suite, outputDirectory); err != nil {
			return err
		}
	}
	return nil
}

func compareSuite(ctx context.Context, suite *proof.Suite, outputDirectory string) error {
	comparisons, err := suite.LoadComparisons()
	if err != nil {
		return err
	}
	for _, c := range comparisons {
		log.Printf("Running %s with %s on 127.0.0.1.", c.Case, c.System)
		if err := c.Simulate(ctx); err != nil {
			return err
		}
		err := suite.MeasureInRealTime(ctx, c)
		if outputDirectory != "" && len(c.Real.Runs) > 0 {
			err = errors.Join(err, c.Save(outputDirectory))
		}
		if err != nil {
			return err
		}
	}
	fmt.Print("Real → simulated\n\n", suite.FormatTable(comparisons), "\n\n")
	return nil
}
