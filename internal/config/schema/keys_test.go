package schema

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/internal/config/input"
)

type serverConfig struct {
	Transport string        `key:"transport" is:"selector" default:"unix" choices:"unix,tcp" help:"The socket type."`
	Port      int           `key:"port" kinds:"tcp" is:"required" min:"1" max:"3000"`
	Timeout   time.Duration `key:"timeout" default:"unlimited" is:"limit" above:"0s"`
	Sampling  float64       `key:"sampling" is:"share"`
	Routes    []route       `key:"routes"`
}

type route struct {
	Name  string
	Cache bool `key:"cache"`
}

func parseServerConfig(t *testing.T, text string) (*Codec, serverConfig, error) {
	t.Helper()
	documents, err := input.ParseYAML([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	c := &Codec{Root: reflect.TypeFor[serverConfig](), MaxDuration: time.Hour}
	var config serverConfig
	err = c.Read(NewRootLocation(documents[0]), &config)
	return c, config, err
}

func TestStructTagsDefineDecodingAndEncoding(t *testing.T) {
	c, got, err := parseServerConfig(t, "{Transport: TCP, port: 2_000, sampling: 50%, routes: {home: {cache: yes}}}")
	expected := serverConfig{"tcp", 2000, 1<<63 - 1, 0.5, []route{{"home", true}}}
	if err != nil || !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %+v, %v; expected %+v", got, err, expected)
	}
	const expectedJSON = `{"transport":"tcp","port":2000,"timeout":"unlimited","sampling":0.5,"routes":{"home":{"cache":true}}}`
	if text := string(AppendJSON(nil, c.EncodeValue(got))); text != expectedJSON {
		t.Errorf("got %s, expected %s", text, expectedJSON)
	}
	if groups := c.ListGroups(); len(groups) != 2 || groups[1].Keys[0].Path != "routes.NAME.cache" {
		t.Errorf("got groups %+v, expected 2 with routes.NAME.cache in the second", groups)
	}
}

func TestStructTagsDefineValidation(t *testing.T) {
	for text, expected := range map[string]string{
		"transport: tcp":               "port: is required with transport: tcp",
		"port: 5":                      "is for transport: tcp",
		"{transport: tcp, port: 3001}": "at most 3000",
		"timeout: 11h":                 "at most 10h (or unlimited)",
		"sampling: -0.1":               "at least 0",
		"routes: {a: {cahce: no}}":     `routes.a.cahce: unknown key: did you mean "cache"?`,
	} {
		if _, _, err := parseServerConfig(t, text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %s", text, err, expected)
		}
	}
}

func TestFormatDurationRoundTrips(t *testing.T) {
	for _, text := range []string{"0s", "1ns", "1.5us", "999.999999ms", "1s", "1.000000001s", "60s", "90s", "3m", "181s", "1h", "315360000.000000001s"} {
		if d, err := input.ParseDuration(text); err != nil || FormatDuration(d) != text {
			t.Errorf("got %s, %v; expected %s", FormatDuration(d), err, text)
		}
	}
}
