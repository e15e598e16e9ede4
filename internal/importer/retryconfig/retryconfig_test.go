package retryconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/retrystorm/internal/analysis/importyaml"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/importer/retryconfig"
	"example.com/retrystorm/scenarios"
	"example.com/retrystorm/strategies"
)

// importCase is a config, an entry name and the expected import.
type importCase struct {
	config, entry string
	policy        string   // expected keys, relative to {attempts: 1, cap: unlimited}
	notes         []string // expected substrings of the notes
}

var fixtures = strings.Fields("grpc.json envoy.yaml envoy-balancing.yaml istio.yaml gateway.yaml application.yml nginx.conf haproxy.cfg")

func readConfig(name, text string) (*retryconfig.Config, error) {
	return retryconfig.Read(retryconfig.File{Name: name, Data: []byte(text)})
}

func readFixture(tb testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func assertImportedPolicies(t *testing.T, cases map[string]importCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			config, err := readConfig("config", c.config)
			if err != nil {
				t.Fatal(err)
			}
			got, err := config.ChooseEntry(c.entry)
			if err != nil {
				t.Fatal(err)
			}
			sc, err := scenarios.Parse("expected", fmt.Appendf(nil, "service: {time: 1ms}\npolicy: {attempts: 1, cap: unlimited}\nstrategies: {a: {%s}}", c.policy), scenarios.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if expected := sc.Strategies[0]; !reflect.DeepEqual(got.Policy, expected.Policy) {
				both, _ := scenarios.StrategiesYAML([]scenarios.Strategy{{Name: "got", Policy: got.Policy}, {Name: "expected", Policy: expected.Policy}})
				t.Errorf("got a policy that differs from the expected policy:\n%s", both)
			}
			assertCaveatsMatchManual(t, got)
			notes := strings.Join(got.Notes, "\n")
			for _, expected := range c.notes {
				if !strings.Contains(notes, expected) {
					t.Errorf("got notes:\n%s\nexpected a note containing %q", notes, expected)
				}
			}
		})
	}
}

// assertCaveatsMatchManual checks that e.Caveats is a subset of e.Notes, and agrees with the table of prefixes in docs/import.md.
func assertCaveatsMatchManual(t *testing.T, e retryconfig.Entry) {
	t.Helper()
	isCaveatByPrefix := map[string]bool{
		"Not modelled": true, "Not part of a policy": true, "Rejected by": true, "Not found by": true, "Not read": true,
		"Unwritten but in force": false, "Ignored by": false, "Replaced": false,
	}
	for _, note := range e.Notes {
		for prefix, expected := range isCaveatByPrefix {
			if got := slices.Contains(e.Caveats, note); strings.HasPrefix(note, prefix) && got != expected {
				t.Errorf("%q: got caveat %t, expected %t", note, got, expected)
			}
		}
	}
	for _, caveat := range e.Caveats {
		if !slices.Contains(e.Notes, caveat) {
			t.Errorf("got the caveat %q, expected only elements of Notes", caveat)
		}
	}
}

func TestChooseEntryResolvesAliases(t *testing.T) {
	t.Parallel()
	config, err := readConfig("c.json", readFixture(t, "grpc.json"))
	if err != nil {
		t.Fatal(err)
	}
	for name, expected := range map[string]string{
		"place":              "Place",
		"Orders/Get":         "Place",
		"shop.v1.Search/Get": "Search-Get",
		"default":            "default",
		"":                   "c.json: has 3 entries: choose one, as in c.json#Place. The entries are Place, Search-Get and default",
		"Get":                `c.json: "Get" matches 2 entries: use Place or Search-Get`,
		"Plaec":              `c.json: has no entry "Plaec": did you mean "Place"?`,
	} {
		entry, err := config.ChooseEntry(name)
		if err != nil {
			entry.Name = err.Error()
		}
		if entry.Name != expected {
			t.Errorf("ChooseEntry(%q): got %q, expected %q", name, entry.Name, expected)
		}
	}
}

func TestReadAppendsSuffixesToDuplicateEntryNames(t *testing.T) {
	t.Parallel()
	config, err := readConfig("c", "routes: [{route: {cluster: a.b}}, {route: {cluster: a.b}}, {route: {cluster: a-b-1}}]")
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range []string{"a-b-2", "a-b-3", "a-b-1"} {
		if got := config.Entries[i].Name; got != expected {
			t.Errorf("entry %d: got name %q, expected %q", i, got, expected)
		}
	}
}

func TestEncodingAndLineEndingsDoNotAffectImport(t *testing.T) {
	t.Parallel()
	for _, name := range fixtures {
		text := readFixture(t, name)
		expected, err := readConfig(name, text)
		if err != nil {
			t.Fatal(err)
		}
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for form, saved := range map[string]string{"BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16} {
			if got, err := readConfig(name, saved); err != nil || !reflect.DeepEqual(got, expected) {
				t.Errorf("%s with %s: got %+v and error %v, expected %+v", name, form, got, err, expected)
			}
		}
	}
}

func TestReadRejectsInvalidInput(t *testing.T) {
	t.Parallel()
	nestedAliases := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		nestedAliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for text, expected := range map[string]string{
		"":                                    "c: is empty",
		"just some words":                     "is not a retry config: expected a config of gRPC",
		`{"name": "app", "routes": ["/a"]}`:   "is not a retry config: expected a config of gRPC",
		"kind: Service\n---\nkind: ConfigMap": `only Kubernetes objects of kind "ConfigMap" and "Service"`,
		"service: {time: 1ms}":                "is a scenario or a scenario fragment",
		"a: [1,\nb: }":                        "not valid YAML",
		"\x00\x01\x02":                        "not plain text",
		nestedAliases:                         "alias expansion",
		strings.Repeat(" ", retryconfig.MaxBytes+1):                                       "larger than the limit",
		"routes:\n" + strings.Repeat("- route: {cluster: a}\n", retryconfig.MaxEntries+1): "limit of 5000 entries",

		"# {{ a comment }}\n{{- if .Values.mesh }}\nkind: VirtualService\n{{- end }}":      "c:2: this is an unrendered template",
		buildVirtualService("retries: {{ toYaml .Values.retries }}"):                       "unrendered template",
		buildVirtualService(`retries: {attempts: "{{ .Values.n }}"}`):                      "unrendered template",
		buildVirtualService("retries:\n      attempts: ${RETRIES}"):                        "unrendered template",
		buildVirtualService("retries: $RETRIES"):                                           "unrendered template",
		buildVirtualService("retries: {attempts: three}"):                                  `spec.http.0.retries.attempts: "three" is not a number`,
		buildVirtualService("retries: {attempts: -1}"):                                     "is -1, expected a value from 0",
		buildVirtualService("retries: {attempts: 1.5}"):                                    "is 1.5, expected an integer",
		buildVirtualService("retries: {attempts: 1, attempts: 2}"):                         "duplicate key",
		buildVirtualService("retries: 3"):                                                  "expected a map of settings",
		buildVirtualService("timeout: 5"):                                                  "has no unit",
		"apiVersion: networking.istio.io/v1\nkind: VirtualServices":                        `did you mean "VirtualService"?`,
		"? " + strings.Repeat("k", 3000) + "\n: [1]":                                       "key path is 3000 bytes long",
		buildEnvoyRoute("retry_policy: {retry_on: [" + strings.Repeat("'', ", 300) + "]}"): "limit of 200 items",
		buildSpringRetry("instances.a.maxAttempts: @tries@"):                               "unrendered template",
		"kind: VirtualService\nspec: {tcp: []}":                                            "no VirtualService with an http route",

		`{"methodConfig": []}`:                                                                                  "expected at least one method config",
		buildGRPCConfig(`"initialBackoff": "1s"`):                                                               "has no maxBackoff",
		buildGRPCPolicy(`"maxAttempts": 2`, `"BUSY"`):                                                           `"BUSY" is not a gRPC status code`,
		buildGRPCPolicy(`"maxAttempts": "x"`, `14`):                                                             "is not a number",
		"static_resources: {clusters: [{name: a}]}":                                                             "no route to a cluster",
		buildEnvoyRoute("retry_policy: {retry_on: 5xx, retry_back_off: {max_interval: 1s}}"):                    "has no base_interval",
		buildEnvoyRoute("retry_policy: {retry_on: 5xx, retry_back_off: {base_interval: 2s, max_interval: 1s}}"): "is 1s, but Envoy requires at least base_interval (2s)",

		"resilience4j.bulkhead.instances.a.maxConcurrentCalls: 5": "Resilience4j settings but no retry",

		"http { server { listen 80; } }":                                                   "no proxy_pass",
		"server {\n proxy_pass http://a\n}":                                                "c:3: not a valid nginx config",
		"http {\n server {\n proxy_pass http://a;":                                         "unexpected end of file",
		"server {\n proxy_pass {{ .Host }};\n}":                                            "unrendered template",
		buildNginxConfig("", "proxy_next_upstream eror;"):                                  `did you mean "error"?`,
		buildNginxConfig("", "proxy_read_timeout ${T};"):                                   "unrendered template",
		"frontend a\n bind :80":                                                            "HAProxy config with no servers",
		buildHAProxyConfig("retry-on timeouts"):                                            "not an HAProxy retry condition",
		buildHAProxyConfig("retries {{ n }}"):                                              "unrendered template",
		"backend a from b\n server a a:1":                                                  `defaults section "b" is not defined`,
		"kind: HTTPRoute\nspec: {rules: [{}]}":                                             "no route rule with backendRefs",
		buildSpringRetry("instances.a.baseConfig: shared"):                                 `config "shared" is not defined`,
		buildSpringRetry("configs: {a: {baseConfig: b}, b: {baseConfig: a}}"):              "forms a cycle",
		buildSpringRetry("instances.a.maxAttempts: ${TRIES}"):                              `the placeholder "${TRIES}" has no default`,
		"x: ${x}${x}\n" + buildSpringRetry("instances.a.maxAttempts: ${x}"):                "unrendered template",
		buildSpringRetry("instances.a: {waitDuration: 1s, enableRandomizedWait: perhaps}"): "expected true or false",
	} {
		_, err := readConfig("c", text)
		if !input.IsInvalid(err) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.200s\ngot error %v, expected an input error containing %q", text, err, expected)
		}
	}
}

// clearUnusedKeys returns p with the fields that have no effect set to fixed values.
func clearUnusedKeys(p strategies.Policy) strategies.Policy {
	if p.Attempts == 1 && p.Hedge == nil {
		p.RetryOn = 0
	}
	if p.Attempts == 1 {
		p.Backoff, p.RetryAfter, p.HintResets = strategies.Immediate, "", false
	}
	if p.Backoff == strategies.Immediate {
		p.Base, p.Cap, p.Multiplier, p.Jitter = 0, 0, 0, strategies.NoJitter
	}
	return p
}

// FuzzRead checks that every imported entry round-trips through importyaml.YAML and scenarios.Parse.
func FuzzRead(f *testing.F) {
	for _, name := range fixtures {
		f.Add(readFixture(f, name))
	}
	f.Add(properties)
	f.Fuzz(func(t *testing.T, text string) {
		config, err := readConfig("c", text)
		if err != nil {
			if !input.IsInvalid(err) {
				t.Fatalf("got error %v, expected an input error", err)
			}
			return
		}
		for _, e := range config.Entries {
			if chosen, err := config.ChooseEntry(e.Name); err != nil || chosen.Name != e.Name {
				t.Fatalf("ChooseEntry(%q): got entry %q and error %v, expected the same name", e.Name, chosen.Name, err)
			}
			block, err := importyaml.FormatYAML(&retryconfig.Config{Entries: []retryconfig.Entry{e}, Notes: config.Notes})
			if err != nil {
				t.Fatal(err)
			}
			sc, err := scenarios.Parse("s", append(block, "service: {time: 1ms}\npolicy: {base: 7s, hedge: {after: 1s}}"...), scenarios.Options{})
			if err != nil || !reflect.DeepEqual(clearUnusedKeys(sc.Strategies[0].Policy), clearUnusedKeys(e.Policy)) {
				t.Fatalf("%s\ngot a different policy or error %v, expected the imported policy", block, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{10, retryconfig.MaxEntries} {
		var mesh, spring, nginx strings.Builder
		for i := range n {
			fmt.Fprintf(&mesh, "---\nkind: VirtualService\nmetadata: {name: s%d}\nspec: {http: [{route: [{destination: {host: s%[1]d}}], retries: {attempts: 2}}]}\n", i)
			fmt.Fprintf(&mesh, "---\nkind: DestinationRule\nspec: {host: s%d, trafficPolicy: {retryBudget: {}}}\n", i)
			fmt.Fprintf(&nginx, "upstream s%d { server a; server b; }\nserver { location / { proxy_pass http://s%[1]d; proxy_read_timeout 1s; } }\n", i)
			fmt.Fprintf(&spring, "resilience4j.retry.instances.s%d.maxAttempts=4\nresilience4j.retry.instances.s%[1]d.waitDuration=1s\n", i)
		}
		for name, text := range map[string]string{"istio": mesh.String(), "spring": spring.String(), "nginx": nginx.String()} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					if _, err := readConfig("c", text); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
