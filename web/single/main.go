// Single builds the playground as one HTML file, with the simulator embedded as WebAssembly. It requires the go command and
// this module's source:
//
//	go run ./web/single -o playground.html
package main

import (
	"context"
	_ "embed" // for go:embed
	"encoding/json"
	"flag"
	"fmt"
	"html"
	"log"
	"os"
	"path/filepath"
	"slices"

	"example.com/retrystorm/internal/dev/notices"
	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/internal/third_party/brotli"
	"example.com/retrystorm/internal/third_party/echarts"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/web/internal/page"
)

var (
	//go:embed boot.js
	bootScript string
	//go:embed worker.js
	workerScript string
)

const (
	target     = "js/wasm"
	worker     = "example.com/retrystorm/web/worker"
	thirdParty = "example.com/retrystorm/internal/third_party/..."
)

// sizeFlags strips symbols, and disables inlining (-l) in packages outside the hot path. The linker retains all of gonum's
// linear algebra, which the engine never calls, so bounds checks (-B) are also disabled there.
var sizeFlags = []string{
	"-trimpath", "-buildvcs=false", "-ldflags=-s -w",
	"-gcflags=example.com/retrystorm/report/...=-l",
	"-gcflags=example.com/retrystorm/scenarios/...=-l",
	"-gcflags=example.com/retrystorm/internal/config/schema=-l",
	"-gcflags=github.com/go-echarts/...=-l",
	"-gcflags=go.yaml.in/...=-l",
	"-gcflags=gonum.org/v1/gonum/blas/...=-l -B",
	"-gcflags=gonum.org/v1/gonum/lapack/...=-l -B",
	"-gcflags=gonum.org/v1/gonum/mat=-l -B",
}

const licencesHTML = `<button class="licences link" popovertarget="licences">Licences</button>
<pre id="licences" popover tabindex="0">This file contains the works below, each under its own terms.
%s</pre>
`

func main() {
	log.SetFlags(0)
	path := flag.String("o", "playground.html", "the `file` to write")
	fast := flag.Bool("fast", false, "compress quickly, into a larger file")
	flag.Parse()
	quality := releaseQuality
	if *fast {
		quality = fastQuality
	}
	file, err := buildHTML(quality)
	if err == nil {
		err = outfile.Write(context.Background(), outfile.File{Path: *path, Data: file})
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %.2f MB\n", *path, float64(len(file))/1e6)
}

func buildHTML(quality int) ([]byte, error) {
	engine, runtimeScript, err := compileEngine()
	if err != nil {
		return nil, err
	}
	scripts, err := marshalScripts(string(runtimeScript))
	if err != nil {
		return nil, err
	}
	licences, err := notices.CollectLicences(target, worker, thirdParty)
	if err != nil {
		return nil, err
	}
	boot := fmt.Sprintf("<script type=\"module\">%s\n%s</script>", brotli.Decoder, bootScript)
	return []byte(page.Render("script-src 'unsafe-inline' 'wasm-unsafe-eval' blob:; connect-src blob:",
		fmt.Sprintf(licencesHTML, html.EscapeString(licences))+buildAssetElement("engine", engine, quality)+buildAssetElement("scripts", scripts, quality)+boot)), nil
}

// compileEngine returns the worker command as WebAssembly, and the toolchain's wasm_exec.js, which runs it.
func compileEngine() (engine, runtimeScript []byte, err error) {
	dir, err := os.MkdirTemp("", "retrystorm")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	module, err := notices.RunGo(target, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return nil, nil, err
	}
	path, profile := filepath.Join(dir, "engine.wasm"), filepath.Join(module, "cmd", "simulate", "default.pgo")
	if _, err := notices.RunGo(target, slices.Concat([]string{"build", "-o", path, "-pgo", profile}, sizeFlags, []string{worker})...); err != nil {
		return nil, nil, err
	}
	root, err := notices.RunGo(target, "env", "GOROOT")
	if err != nil {
		return nil, nil, err
	}
	if engine, err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	runtimeScript, err = os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	return engine, runtimeScript, err
}

// marshalScripts returns a JSON object that maps the name of each script that boot.js may load to its source.
func marshalScripts(runtimeScript string) ([]byte, error) {
	scripts := map[string]string{"echarts": echarts.Script, "charts": doc.Script, "worker": runtimeScript + workerScript}
	files, err := page.Modules.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		code, err := page.Modules.ReadFile(file.Name())
		if err != nil {
			return nil, err
		}
		scripts["./"+file.Name()] = string(code)
	}
	return json.Marshal(scripts)
}
