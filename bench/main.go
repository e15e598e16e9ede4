// Command bench compares the CPU time of the simulate command with that of the same jobs on Akita.
// From the project's root: go run -C bench .
//
// It builds both programs, runs them alternately five times per job, and prints the median CPU time (user and system) and the
// median throughput ratio.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"text/tabwriter"
)

const pairs = 5

var jobs = []struct {
	name    string
	hasPeer bool
}{{"healthy", true}, {"storm", true}, {"herd", true}, {"layers", false}}

func main() {
	if err := compareEngines(); err != nil {
		log.Fatal(err)
	}
}

func compareEngines() error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	simulate, akita := filepath.Join(dir, "simulate"), filepath.Join(dir, "akita")
	for _, build := range [][]string{{"build", "-C", "..", "-o", simulate, "./cmd/simulate"}, {"build", "-o", akita, "./akita"}} {
		if _, err := measureCommand("go", build...); err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "job\tattempts\tCPU s\tpeak MB\tAkita CPU s\ttimes Akita\t")
	var logRatios, compared float64
	for _, job := range jobs {
		var result usage
		var cpu, peerCPU, ratios []float64
		for range pairs {
			if result, err = measureCommand(simulate, filepath.Join("jobs", job.name+".yaml"), "--format", "json"); err != nil {
				return err
			}
			cpu = append(cpu, result.cpu)
			if job.hasPeer {
				peer, err := measureCommand(akita, job.name)
				if err != nil {
					return err
				}
				peerCPU, ratios = append(peerCPU, peer.cpu), append(ratios, result.parseAttemptCount()/result.cpu/(peer.parseAttemptCount()/peer.cpu))
			}
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.2f\t%.0f\t", job.name, result.parseAttemptCount(), computeMedian(cpu), result.megabytes)
		if job.hasPeer {
			fmt.Fprintf(table, "%.2f\t%.1f\t\n", computeMedian(peerCPU), computeMedian(ratios))
			logRatios, compared = logRatios+math.Log(computeMedian(ratios)), compared+1
		} else {
			fmt.Fprintln(table, "\t\t")
		}
	}
	fmt.Fprintf(table, "geometric mean\t\t\t\t\t%.1f\t\n", math.Exp(logRatios/compared))
	return table.Flush()
}

type usage struct {
	cpu, megabytes float64
	output         []byte
}

func measureCommand(program string, args ...string) (usage, error) {
	cmd := exec.Command(program, args...)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	if err != nil {
		return usage{}, fmt.Errorf("%s: %w", cmd, err)
	}
	state := cmd.ProcessState
	return usage{(state.UserTime() + state.SystemTime()).Seconds(), readPeakMegabytes(state), output}, nil
}

// parseAttemptCount returns the attempt count over all services from the JSON output of either program.
func (u usage) parseAttemptCount() float64 {
	type part struct {
		Metrics struct{ Attempts struct{ Mean float64 } }
	}
	var out struct {
		Attempts   float64
		Strategies []struct {
			part
			Services map[string]part
		}
	}
	if err := json.Unmarshal(u.output, &out); err != nil {
		return math.NaN()
	}
	for _, s := range out.Strategies {
		out.Attempts += s.Metrics.Attempts.Mean
		for _, dependency := range s.Services {
			out.Attempts += dependency.Metrics.Attempts.Mean
		}
	}
	return out.Attempts
}

func computeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
