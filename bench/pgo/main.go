// Command pgo regenerates cmd/simulate/default.pgo, the profile with which go build optimises the command.
// From the project's root:
//
//	go run -C bench ./pgo          profiles the benchmark jobs, and writes the file
//	go run -C bench ./pgo -check   fails if the file no longer matches the source
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

const (
	root        = ".."
	module      = "example.com/retrystorm/"
	defaultPath = root + "/cmd/simulate/default.pgo"
)

func main() {
	check := flag.Bool("check", false, "compare the profile with the source")
	flag.Parse()
	action := regenerateProfile
	if *check {
		action = checkProfile
	}
	if err := action(); err != nil {
		log.Fatal(err)
	}
}

func regenerateProfile() error {
	dir, err := os.MkdirTemp("", "pgo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	raw := filepath.Join(dir, "cpu.prof")
	cmd := exec.Command("go", "test", "-C", root, "./experiment", "-trimpath", "-o", filepath.Join(dir, "test"),
		"-run", "^$", "-bench", "Jobs", "-benchtime", "4x", "-cpuprofile", raw)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	p, err := readProfile(raw)
	if err != nil {
		return err
	}
	return writeProfile(defaultPath, expandCallEdges(p))
}

func readProfile(path string) (*profile.Profile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return profile.ParseData(data)
}

func writeProfile(path string, p *profile.Profile) error {
	var data bytes.Buffer
	return errors.Join(p.Write(&data), os.WriteFile(path, data.Bytes(), 0o644))
}

// expandCallEdges returns a profile of the calls in p under the engine's event loop, in a form that lets the compiler inline an
// entire call chain. With an unmodified profile it inlines one level, because it weights only the last call of a sample and
// attributes a call in an inlined function to the enclosing function. Each call of a sample therefore becomes a separate
// sample, once for every ancestor frame.
func expandCallEdges(p *profile.Profile) *profile.Profile {
	samples := p.Sample
	p.Sample, p.Location, p.Mapping = nil, nil, nil
	locations := map[profile.Line]*profile.Location{}
	internLocation := func(function *profile.Function, line int64) *profile.Location {
		key := profile.Line{Function: function, Line: line}
		if locations[key] == nil {
			locations[key] = &profile.Location{ID: uint64(len(locations) + 1), Line: []profile.Line{key}}
			p.Location = append(p.Location, locations[key])
		}
		return locations[key]
	}
	for _, sample := range samples {
		stack := extractEventLoopStack(sample)
		for call := 1; call < len(stack); call++ {
			callee := stack[call-1].Function
			for outer := call; outer < len(stack); outer++ {
				edge := &profile.Sample{Value: sample.Value, Location: []*profile.Location{internLocation(callee, callee.StartLine), internLocation(stack[outer].Function, stack[call].Line)}}
				if outer == call {
					edge.Label = map[string][]string{directLabel: {"yes"}}
				}
				p.Sample = append(p.Sample, edge)
			}
		}
	}
	return p.Compact()
}

// directLabel marks the samples whose caller is the direct caller in the source.
const directLabel = "direct"

// extractEventLoopStack returns the frames of sample from the leaf up to the event loop, or none if it has no event loop frame.
func extractEventLoopStack(sample *profile.Sample) []profile.Line {
	var stack []profile.Line
	for _, location := range sample.Location {
		stack = append(stack, location.Line...)
	}
	loop := slices.IndexFunc(stack, func(frame profile.Line) bool {
		return strings.HasSuffix(frame.Function.Name, "(*engine).processEvents")
	})
	return stack[:loop+1]
}

// checkProfile compares each call in the profile with the source. The compiler matches calls by line number.
func checkProfile() error {
	const minMatchRatio = 0.95 // calls through a function value never match
	p, err := readProfile(defaultPath)
	if err != nil {
		return err
	}
	source := sourceCalls{}
	var matching, total float64
	for _, sample := range p.Sample {
		callee, caller := sample.Location[0].Line[0], sample.Location[1].Line[0]
		if sample.Label[directLabel] == nil || !strings.HasPrefix(caller.Function.Name, module) || strings.HasPrefix(callee.Function.Name, "runtime.") {
			continue
		}
		found, err := source.hasCall(caller, callee.Function.Name)
		if err != nil {
			return err
		}
		total += float64(sample.Value[0])
		if found {
			matching += float64(sample.Value[0])
		}
	}
	fmt.Printf("%.1f%% of the profile's calls match the source\n", 100*matching/total)
	if !(matching >= minMatchRatio*total) || total == 0 {
		return fmt.Errorf("default.pgo is stale, expected at least %.0f%% of its calls to match the source: regenerate it with go run -C bench ./pgo", 100*minMatchRatio)
	}
	return nil
}
