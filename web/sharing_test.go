package web

import (
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// listLinkFiles clicks "Copy link", and returns the sorted names of the files in the link.
func (p *tab) listLinkFiles() []string {
	p.tb.Helper()
	_, encoded, _ := strings.Cut(p.copyLink(), ".") // Strip the version prefix.
	reader, err := zlib.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(encoded)))
	if err != nil {
		p.tb.Fatal(err)
	}
	var state struct{ Files map[string]string }
	if err := json.NewDecoder(reader).Decode(&state); err != nil {
		p.tb.Fatal(err)
	}
	return slices.Sorted(maps.Keys(state.Files))
}

func TestLinksAndRequestsContainOnlyUsedFiles(t *testing.T) {
	const secret = "a private export"
	p := openEditableScenario(t)
	p.attachFile("load.csv", trafficCSV)
	p.attachFile("secret.txt", secret)
	p.waitForText(".attached li:last-child", "To use it as traffic") // The inspect call for secret.txt has returned.
	p.runScript(`{ const original = fetch; window.bodies = ""; fetch = (url, options) => (bodies += options.body, original(url, options)) }`)

	for _, c := range []struct {
		name, rate string
		expected   []string
	}{{"constant-rate", "5", nil}, {"file-rate", "{file: load.csv}", []string{"load.csv"}}} {
		scenario := "{name: " + c.name + ", runs: 1, clients: {arrival: poisson, rate: " + c.rate + "}, service: {time: 1ms}, strategies: [none]}"
		p.RunActions(chromedp.SetUploadFiles(".open input", []string{writeFile(t, c.name+".yaml", scenario)}))
		p.waitForText(".report h1", c.name)
		if actual := p.listLinkFiles(); !slices.Equal(actual, c.expected) {
			t.Errorf("%s: the link contains %q, expected %q", c.name, actual, c.expected)
		}
		if strings.Contains(p.captureDownload(".save-scenario"), secret) {
			t.Errorf("%s: the saved scenario contains the content of secret.txt, expected it to be omitted", c.name)
		}
		bodies := p.evalOnElement("body", "bodies")
		for name, content := range map[string]string{"load.csv": trafficCSV, "secret.txt": secret} {
			if sent := strings.Contains(bodies, base64.StdEncoding.EncodeToString([]byte(content))); sent != slices.Contains(c.expected, name) {
				t.Errorf("%s: a request contains %s: %t, expected only %q", c.name, name, sent, c.expected)
			}
		}
	}
}
