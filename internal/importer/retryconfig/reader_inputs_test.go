package retryconfig_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/retrystorm/internal/importer/retryconfig"
)

func readFiles(namesAndTexts ...string) (*retryconfig.Config, error) {
	var files []retryconfig.File
	for pair := range slices.Chunk(namesAndTexts, 2) {
		files = append(files, retryconfig.File{Name: pair[0], Data: []byte(pair[1])})
	}
	return retryconfig.Read(files...)
}

func TestReadMergesMultipleFiles(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		files    []string
		entry    string
		attempts int
		timeout  time.Duration
		note     string
	}{
		"a rule in another file": {[]string{"vs.yaml", buildVirtualService("retries: {attempts: 4, perTryTimeout: 1s}"), "dr.yaml", buildDestinationRule("a", "connectionPool: {tcp: {maxConnections: 5}}")},
			"", 5, time.Second, "maxConnections (dr.yaml:3)"},
		"a later object replaces an earlier one": {[]string{"a.yaml", buildVirtualService(""), "b.yaml", buildVirtualService("retries: {attempts: 6, perTryTimeout: 2s}")},
			"", 7, 2 * time.Second, `Replaced: the VirtualService "a" (a.yaml:1)`},
		"nginx's includes": {[]string{
			"etc/conf.d/shop.conf", "upstream a { server a; server b; }\nserver { location / { proxy_pass http://a; include snippets/once.conf; } }",
			"etc/nginx.conf", "http { proxy_read_timeout 3s; include /etc/nginx/conf.d/*.conf; }",
			"etc/snippets/once.conf", "proxy_next_upstream off; proxy_send_timeout 1s;",
		}, "", 1, 3 * time.Second, "proxy_send_timeout (etc/snippets/once.conf:1)"},
		"a Spring profile's file": {[]string{
			"application-prod.yml", buildSpringRetry("instances.a.maxAttempts: 8"),
			"application.yml", buildSpringRetry("instances.a.maxAttempts: 2\n  timelimiter.instances.a.timeoutDuration: 4s"),
		}, "prod/a", 8, 4 * time.Second, "application.yml:4"},
		"files of other programs": {[]string{"a.yaml", buildVirtualService("retries: {attempts: 1, perTryTimeout: 1s}"), "setup.cfg", "[a]\nb = c", "compose.yml", "script: |\n  server {\n  proxy_pass a;"},
			"", 2, time.Second, "setup.cfg, which is not an nginx or HAProxy config.\nNot modelled, elsewhere in the input: script (compose.yml:1)"},
		"an invalid file in a ConfigMap": {[]string{"all.yaml", buildVirtualService("retries: {attempts: 1, perTryTimeout: 1s}") + "---\nkind: ConfigMap\ndata: {a.conf: 'server {'}"},
			"", 2, time.Second, "Not read: a.conf (line 9)"},
	} {
		config, err := readFiles(c.files...)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		e, err := config.ChooseEntry(c.entry)
		if notes := strings.Join(e.Notes, "\n"); err != nil || e.Policy.Attempts != c.attempts || e.Policy.Timeout != c.timeout || !strings.Contains(notes, c.note) {
			t.Errorf("%s: got %d attempts, timeout %v, error %v and notes:\n%s\nexpected %d, %v and a note containing %q",
				name, e.Policy.Attempts, e.Policy.Timeout, err, notes, c.attempts, c.timeout, c.note)
		}
	}
}

func TestErrorReportsSourceFileAndLine(t *testing.T) {
	t.Parallel()
	_, err := readFiles("a.yaml", buildDestinationRule("a", ""), "b.yaml", buildVirtualService("timeout: soon"))
	if err == nil || !strings.HasPrefix(err.Error(), "b.yaml:6: ") {
		t.Errorf("got error %v, expected the prefix b.yaml:6", err)
	}
}
