package scenarios

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/internal/dev/must"
	"example.com/retrystorm/internal/evaluation/metrics"
	"example.com/retrystorm/internal/evaluation/verdict"
	"example.com/retrystorm/internal/importer/registry"
	"example.com/retrystorm/internal/importer/traffic"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

var update = flag.Bool("update", false, "rewrite the generated files under docs")

func TestGeneratedDocsMatchDeclarations(t *testing.T) {
	for name, expected := range map[string][]byte{"../docs/keys.md": renderReferencePage(), "../docs/scenario.schema.json": must.Get(Declarations().Schema())} {
		if *update {
			if err := os.WriteFile(name, expected, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got := must.Get(os.ReadFile(name)); !bytes.Equal(bytes.ReplaceAll(got, []byte("\r"), nil), expected) {
			t.Errorf("%s is out of date: run go test ./scenarios -run Generated -update", name)
		}
	}
}

func TestSchemaAcceptsOnlyValidScenarios(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(must.Get(Declarations().Schema()))))); err != nil {
		t.Fatal(err)
	}
	compiled := must.Get(compiler.Compile("schema.json"))
	validate := func(text []byte) error {
		return compiled.Validate(must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(schema.AppendJSON(nil, must.Get(parseTree(text)))))))
	}
	validScenarios := [][]byte{
		must.Get(os.ReadFile("testdata/format1.yaml")), must.Get(os.ReadFile("testdata/format1.json")),
		must.Get(os.ReadFile("testdata/format2.yaml")), must.Get(must.Get(Load("testdata/format2.yaml", Options{})).MarshalJSON()),
		[]byte("service: {time: {p50: 1 s, p99: 2s}, errors: 10%}\nobserved: {file: a.csv}"),
	}
	for _, b := range Builtins() {
		validScenarios = append(validScenarios, []byte(b.YAML))
	}
	for _, text := range validScenarios {
		if err := validate(text); err != nil {
			t.Errorf("%.40q: %v", text, err)
		}
	}
	for _, text := range []string{
		"runs: 1", minimalScenario + "runs: 0", minimalScenario + "run: 1", minimalScenario + "policy: {timeout: 30}", minimalScenario + "strategies: {a: {inner: {backoff: cubic}}}",
		"service: {time: 1s, errors: 2}", "service: {time: 1s, incidents: [{at: 1s}]}",
	} {
		if validate([]byte(text)) == nil {
			t.Errorf("%q: got no schema error, expected one", text)
		}
	}
}

type page struct{ bytes.Buffer }

func (p *page) writeTableHeader(title, intro string, columns ...string) {
	fmt.Fprintf(p, "\n## %s\n\n", title)
	if intro != "" {
		fmt.Fprintf(p, "%s\n\n", intro)
	}
	p.writeRow(columns...)
	p.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func (p *page) writeRow(cells ...string) { fmt.Fprintf(p, "| %s |\n", strings.Join(cells, " | ")) }

func formatCodeSpan(text string) string { return "`" + text + "`" }

func renderReferencePage() []byte {
	var p page
	p.WriteString(`# Keys and metrics

Every key of a scenario, and every metric of a result. [Scenarios](scenarios.md) says how keys combine and
[how values are written](scenarios.md#values). In a path, N stands for an index from 0 and NAME for a name of your own.

This page is generated from the declarations: ` + formatCodeSpan("go test ./scenarios -run Generated -update") + ".\n")
	groups := getSharedWriter().ListGroups()
	order := []string{"", "clients", "background", "service", "changes", "slo", "observed", "policy"}
	slices.SortStableFunc(groups, func(a, b schema.Group) int {
		rank := func(g schema.Group) int { return slices.Index(order, strings.Split(g.Path, ".")[0]) }
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Path, b.Path))
	})
	titles := map[reflect.Type]string{
		reflect.TypeFor[document]():    "The top of the file",
		reflect.TypeFor[sim.Time]():    "A time as a distribution",
		reflect.TypeFor[percentiles](): "A time as percentiles",
		reflect.TypeFor[timeFile]():    "A time from a file",
		reflect.TypeFor[export]():      "A rate from a file",
	}
	for _, g := range groups {
		intro := ""
		if len(g.OtherPaths) > 0 {
			intro = "These keys go under " + input.FormatList(mapToStrings(append([]string{g.Path}, g.OtherPaths...), formatCodeSpan), "and") + "."
		}
		if g.Type == reflect.TypeFor[export]() {
			intro += " A latency takes no `scale` or `per`."
		}
		p.writeTableHeader(cmp.Or(titles[g.Type], formatCodeSpan(g.Path)), intro, "Key", "Takes", "Default", "Meaning")
		for _, k := range g.Keys {
			p.writeRow(formatCodeSpan(k.Name), formatAcceptedValues(k), formatDefaultValue(k), formatDescription(k))
		}
	}
	p.writeTableHeader("Backoffs", "The wait before retry n, ahead of cap and jitter.", "Backoff", "Wait")
	for _, b := range strategies.Backoffs {
		p.writeRow(formatCodeSpan(string(b.Name)), b.Help)
	}
	p.writeTableHeader("Built-in strategies", "Library presets are in [Libraries](libraries.md).", "Name", "Sets", "Meaning")
	for _, b := range registry.Builtin {
		p.writeRow(formatCodeSpan(b.Name), formatCodeSpan(must.Get(schema.FormatInline(findBuiltinStrategy(b.Name).keys))), b.Help)
	}
	p.writeMetricsTable()
	p.writeTableHeader("Verdicts", "", "Verdict", "Meaning")
	for _, v := range verdict.All {
		p.writeRow(formatCodeSpan(string(v)), v.Describe())
	}
	return p.Bytes()
}

func (p *page) writeMetricsTable() {
	p.writeTableHeader("Metrics", "Each is measured in every run. Beside the compared clients and their service (main), a metric may exist as "+
		"`background.NAME.METRIC`, `services.NAME.METRIC` for a dependency, and `hops.FROM>TO.METRIC`.", "Metric", "Unit", "Of", "Meaning")
	config := sim.Config{
		Service:    sim.Service{Calls: []sim.Call{{To: "db"}}},
		Background: []sim.Group{{Name: "cron"}}, Dependencies: []sim.Dependency{{Name: "db"}},
	}
	var distinct []metrics.Metric
	scopes := map[string][]string{}
	for _, m := range metrics.ListForConfig(&config) {
		if scopes[m.Name] == nil {
			distinct = append(distinct, m)
		}
		scopes[m.Name] = append(scopes[m.Name], cmp.Or(string(m.Scope), "main"))
	}
	for _, m := range distinct {
		p.writeRow(formatCodeSpan(m.Name), string(m.Unit), strings.Join(scopes[m.Name], ", "), m.Help)
	}
}

func formatAcceptedValues(k schema.Key) string {
	text := string(k.Kind)
	switch {
	case k.Kind == schema.Text && len(k.Choices) > 0:
		return strings.Join(k.Choices, ", ")
	case k.Min != "" && k.Min == k.Max:
		return k.Min
	case k.Type == reflect.TypeFor[sim.ReplicaSubset]():
		return "count or percentage"
	case k.Type == reflect.TypeFor[sim.Rate]():
		return "rate"
	case k.Type == reflect.TypeFor[traffic.Observed]():
		return "map, rate"
	case k.Type == reflect.TypeFor[[]Strategy]():
		return "list, map"
	case k.Share:
		return "share"
	case k.Kind == schema.NamedMap || k.Kind == schema.Section:
		return "map"
	case k.Kind == schema.List:
		return text
	case k.Type == reflect.TypeFor[sim.Time]():
		text = "time"
	}
	switch {
	case k.Above == "0" && k.Kind == schema.Integer:
		text += " from 1"
	case k.Above != "":
		text += " above " + k.Above
	case k.Min != "" && k.Min != "0s":
		text += " from " + k.Min
	}
	if k.Max != "" {
		text += " to " + k.Max
	}
	if k.Limit {
		text += ", unlimited"
	}
	return strings.Join(append([]string{text}, k.Choices...), ", ")
}

func formatDefaultValue(k schema.Key) string {
	zero := map[schema.Kind]string{schema.Integer: "0", schema.Number: "0", schema.Duration: "0s", schema.Boolean: "false"}
	switch {
	case k.Required:
		return "required"
	case k.Default != "":
		return strings.ReplaceAll(k.Default, ",", ", ")
	case k.Above != "" || k.Name == "min" || k.Type.Kind() == reflect.Pointer || k.Type.Kind() == reflect.Slice:
		return ""
	case k.Type.Kind() == reflect.Struct && k.Type != reflect.TypeFor[sim.Time]():
		return ""
	}
	return zero[k.Kind]
}

func formatDescription(k schema.Key) string {
	if len(k.Kinds) == 0 {
		return k.Help
	}
	return "*" + strings.Join(k.Kinds, ", ") + ":* " + k.Help
}

// Each YAML example in docs/scenarios.md must be a valid scenario once omitted required keys are added.
func TestDocumentedExamplesAreValid(t *testing.T) {
	const rest = "service: {time: 10ms, calls: [{to: db}]}\ndependencies: {db: {time: 1ms}}\n"
	examples := regexp.MustCompile("(?ms)^```yaml\r?\n(.*?)^```").FindAllStringSubmatch(string(must.Get(os.ReadFile("../docs/scenarios.md"))), -1)
	for _, example := range examples {
		top := schema.NewRootLocation(must.Get(parseTree([]byte(example[1]))))
		text := example[1]
		if !top.Get("service").IsPresent() {
			text += rest
		}
		if !top.Get("strategies").IsPresent() {
			text += "strategies: {budget: {}}"
		}
		assertRoundTrip(t, loadScenario(t, text))
	}
	if len(examples) == 0 {
		t.Error("got no YAML examples in docs/scenarios.md, expected at least one")
	}
}
