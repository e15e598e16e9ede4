package retryconfig

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

const nginxReadTimeout = 60 * time.Second

var nginxSystem = system{"nginx config", "nginx"}

// nginxModules are the modules that have MODULE_pass, MODULE_next_upstream and timeout directives.
var nginxModules = []string{"proxy", "grpc", "fastcgi", "uwsgi", "scgi"}

// nginxConditions maps proxy_next_upstream conditions to failure kinds. "error" is a connection failure.
var nginxConditions = map[string]strategies.Failures{
	"error": refused, "timeout": timedOut, "http_500": errored, "http_503": refused, "http_429": throttled,
	"invalid_header": 0, "http_502": 0, "http_504": 0, "http_403": 0, "http_404": 0, "updating": 0,
}

// nginxContext contains the state that a block inherits from its enclosing blocks.
type nginxContext struct {
	settings       map[string]*directive // relevant directives by name
	upstreams      map[string]*directive
	server, prefix string
	stream         bool // true in a stream block, which balances connections, not requests
}

// nginxReader reads the nginx files of one input.
type nginxReader struct {
	*reader
	files             []directiveFile
	included          map[string]bool
	expanded          int                   // directive count after include expansion
	upstreams         map[string]*directive // upstream blocks of all files, by name
	entriesByUpstream map[string][]int      // indices into entries
}

func (r *reader) readNginxConfig(in *inputs) {
	if len(in.nginx) == 0 {
		return
	}
	r.emptyErr = input.Errorf("is an nginx config with no proxy_pass, expected at least one: import it together with the files that it includes")
	n := &nginxReader{reader: r, files: in.nginx, included: map[string]bool{}, upstreams: map[string]*directive{}, entriesByUpstream: map[string][]int{}}
	trees := make([][]*directive, len(n.files))
	for i, f := range n.files {
		trees[i] = n.expandIncludes(f.directives, []string{f.name})
		collectUpstreams(trees[i], n.upstreams)
	}
	for i, f := range n.files {
		if n.included[f.name] {
			continue
		}
		c := nginxContext{upstreams: map[string]*directive{}}
		collectUpstreams(trees[i], c.upstreams)
		// nginx -T prints included files after the main file, so top-level blocks inherit from the http block.
		if j := slices.IndexFunc(trees[i], func(d *directive) bool { return d.Name == "http" }); j >= 0 {
			c = n.inheritContext(c, trees[i][j].block)
		} else if slices.ContainsFunc(trees[i], func(d *directive) bool { return d.Name == "server" || d.Name == "location" }) {
			r.addFileCaveat("The nginx config at %s has no http block. If nginx.conf sets timeouts or proxy_next_upstream there, import both files together.", r.formatLocation(f.findFirstLine()))
		}
		n.walkBlock(trees[i], c)
	}
}

func (f directiveFile) findFirstLine() int {
	if len(f.directives) == 0 {
		return 1
	}
	return f.directives[0].Line
}

// expandIncludes returns a copy of block with each include replaced by the directives of the matching input files.
func (n *nginxReader) expandIncludes(block []*directive, includeStack []string) (expanded []*directive) {
	for _, d := range block {
		n.expanded++
		if n.expanded > input.MaxValues {
			n.recordError(input.Errorf("has more than the limit of %d directives after expanding includes", input.MaxValues))
			return nil
		}
		if d.Name != "include" {
			own := *d
			own.block = n.expandIncludes(d.block, includeStack)
			expanded = append(expanded, &own)
			continue
		}
		files := n.findIncludedFiles(d.getArg(0), includeStack)
		if len(files) == 0 && !n.handled[d.Node] && !strings.HasSuffix(d.getArg(0), "mime.types") {
			n.addFileCaveat("Not read: %s of %s, which is not in the input.", n.consumeSetting(d.Location), input.Quote(d.getArg(0)))
		}
		for _, f := range files {
			n.included[f.name] = true
			expanded = append(expanded, n.expandIncludes(f.directives, append(slices.Clone(includeStack), f.name))...)
		}
	}
	return expanded
}

// findIncludedFiles returns the files whose paths match the longest suffix of pattern, since the input is rarely in /etc/nginx.
// A wildcard must also match its parent directory. Files in includeStack and files with an http block are excluded.
func (n *nginxReader) findIncludedFiles(pattern string, includeStack []string) []directiveFile {
	parts := strings.Split(path.Clean(pattern), "/")
	minLength := 1
	if len(parts) > 1 && strings.Contains(parts[len(parts)-1], "*") {
		minLength = 2
	}
	for length := len(parts); length >= minLength; length-- {
		suffix := path.Join(parts[len(parts)-length:]...)
		files := slices.DeleteFunc(slices.Clone(n.files), func(f directiveFile) bool {
			own := strings.Split(f.name, "/")
			matches, _ := path.Match(suffix, path.Join(own[max(len(own)-length, 0):]...))
			return !matches || slices.Contains(includeStack, f.name) || slices.ContainsFunc(f.directives, func(d *directive) bool { return d.Name == "http" })
		})
		if len(files) > 0 {
			return files
		}
	}
	return nil
}

func collectUpstreams(block []*directive, into map[string]*directive) {
	for _, d := range block {
		switch d.Name {
		case "upstream":
			into[d.getArg(0)] = d
		case "http", "stream":
			collectUpstreams(d.block, into)
		}
	}
}

// inheritContext returns c overridden by the relevant directives and server_name in block.
func (n *nginxReader) inheritContext(c nginxContext, block []*directive) nginxContext {
	settings := map[string]*directive{}
	maps.Copy(settings, c.settings)
	for _, d := range block {
		if n.isRelevantKey(d.Name) && len(settings) < maxKeys {
			if outer := settings[d.Name]; outer != d {
				n.markSettingsRead(outer.getLocation())
			}
			settings[d.Name] = d
		}
		if d.Name == "server_name" && d.getArg(0) != "_" {
			c.server = d.getArg(0)
		}
	}
	c.settings = settings
	return c
}

func (n *nginxReader) walkBlock(block []*directive, c nginxContext) {
	c = n.inheritContext(c, block)
	for _, d := range block {
		inner := c
		module, passes := strings.CutSuffix(d.Name, "_pass")
		switch {
		case n.err != nil:
			return
		case passes && slices.Contains(nginxModules, module):
			n.addEntry(d, module, c)
		case d.Name == "stream":
			inner.stream = true
			inner.settings = nil
		case d.Name == "location" && len(d.args) > 0:
			inner.prefix = d.args[len(d.args)-1]
		}
		if len(d.block) > 0 && d.Name != "upstream" && d.Name != "map" {
			n.walkBlock(d.block, inner)
		}
	}
}

// addEntry adds the entry for pass, a MODULE_pass directive of module in context c. Locations with equal upstream, policy and
// notes are merged into one entry.
func (n *nginxReader) addEntry(pass *directive, module string, c nginxContext) {
	n.beginEntry(nginxSystem, pass.Location)
	address := pass.getArg(0)
	if _, rest, ok := strings.Cut(address, "://"); ok {
		address = rest
	}
	address, _, _ = strings.Cut(address, "/")
	if i := strings.Index(address, "$"); i > 0 {
		address = address[:i] // The rest is the path, as in http://api$request_uri.
	}
	getDirective := func(name string) *directive { return c.settings[module+"_"+name] }
	if c.stream {
		n.addCaveat("In a stream block nginx balances and retries connections. Each request is taken to have its own.")
	} else {
		timeout := getDirective("read_timeout").getLocation()
		n.policy.Timeout = max(n.readDurationWithUnit(timeout, "s", nginxReadTimeout), time.Millisecond)
	}
	upstream := cmp.Or(c.upstreams[address], n.upstreams[address])
	if servers := n.readUpstream(upstream, pass, address); servers > 1 {
		n.readRetries(servers, getDirective, c.stream)
	} else {
		n.noteIgnoredSetting("nginx", getDirective("next_upstream").getLocation(), "with one server")
		n.markSettingsRead(getDirective("next_upstream_tries").getLocation(), getDirective("next_upstream_timeout").getLocation())
	}
	for _, name := range slices.Sorted(maps.Keys(c.settings)) {
		if strings.HasPrefix(name, module+"_") || strings.HasPrefix(name, "limit_") || name == "mirror" || name == "health_check" {
			n.addFullScope(c.settings[name].Location)
		}
	}
	location := strings.Trim(c.prefix, "/")
	if !n.finishEntry(address, location, c.server, joinNames(c.server, location), joinNames(address, location)) {
		return
	}
	last := len(n.entries) - 1
	added := n.entries[last]
	for _, i := range n.entriesByUpstream[address] {
		if e := &n.entries[i]; reflect.DeepEqual(e.Policy, added.Policy) && slices.Equal(e.Notes, added.Notes) {
			e.names = append(e.names, added.names...)
			n.entries = n.entries[:last]
			return
		}
	}
	if len(n.entriesByUpstream[address]) < maxKeys {
		n.entriesByUpstream[address] = append(n.entriesByUpstream[address], last)
	}
}

// readUpstream sets n.policy.Balancer from upstream, which may be nil, and returns the number of servers available to a
// request.
func (n *nginxReader) readUpstream(upstream, pass *directive, address string) (servers int) {
	if upstream == nil {
		n.addCaveat("%s is no upstream block in the input, so it is read as one server, and nginx never tries a server twice. "+
			"If it stands for several addresses, use the nginx preset.", input.Quote(cmp.Or(address, pass.getArg(0))))
		return 1
	}
	b := &strategies.Balancer{Method: strategies.SmoothRoundRobin, EachOnce: true, Shared: true}
	var first map[string]schema.Location
	var zoned, resolves bool
	for _, d := range upstream.block {
		switch d.Name {
		case "server":
			parameters := n.parseServerParameters(d)
			if parameters["down"].IsPresent() {
				continue
			}
			servers++
			resolves = resolves || parameters["resolve"].IsPresent()
			if first == nil {
				first = parameters
			}
			n.trackUnsupportedParameters(first, parameters)
		case "least_conn":
			b.Method = strategies.LeastRequests
		case "random":
			b.Method = strategies.Random
			if d.getArg(0) == "two" {
				b.Method = strategies.TwoChoices
			}
		case "hash", "ip_hash":
			b.Method = n.noteHashBalancer(d.Location)
		case "zone":
			zoned = true
		case "keepalive", "resolver":
		default:
			n.addFullScope(d.Location)
		}
	}
	resolves = resolves || servers == 0 && zoned // NGINX Plus adds servers at run time.
	if servers < 2 && !resolves {
		n.addNote("The upstream has one server, which nginx neither tries twice nor takes out. If it stands for several addresses, use the nginx preset.")
		return servers
	}
	n.policy.Balancer = b
	if fails := n.readInt(first["max_fails"], 1, 0, maxFailures); fails > 0 {
		failTimeout := max(n.readDurationWithUnit(first["fail_timeout"], "s", 10*time.Second), time.Millisecond)
		b.Eject = &strategies.Eject{After: fails, For: failTimeout, Rule: strategies.MaxFails, AtMost: 1, IgnoreDeadline: true, On: refused | timedOut}
		if !first["max_fails"].IsPresent() {
			n.noteDefaultValue("max_fails=1, so one failure takes a server out")
		}
	}
	if !zoned {
		n.addNote("With no zone, each worker process balances and counts failures for itself. It is read as one process.")
	}
	if resolves {
		return strategies.Unlimited
	}
	n.noteUpstreamServers(servers, nil)
	return servers
}

func (n *nginxReader) parseServerParameters(server *directive) map[string]schema.Location {
	parameters := map[string]schema.Location{}
	for _, arg := range server.args[min(1, len(server.args)):] {
		name, value, _ := strings.Cut(arg, "=")
		parameters[name] = server.newParameter(name, value)
	}
	return parameters
}

// trackUnsupportedParameters adds to the current scopes the parameters of server that differ from first or are unsupported,
// since simulated replicas are identical.
func (n *nginxReader) trackUnsupportedParameters(first, server map[string]schema.Location) {
	modelled := map[string]string{"max_fails": "1", "fail_timeout": "10", "weight": "1", "resolve": ""}
	getParameter := func(parameters map[string]schema.Location, name string) string {
		return strings.TrimSuffix(cmp.Or(parameters[name].Text(), modelled[name]), "s")
	}
	for _, name := range slices.Sorted(maps.Keys(modelled)) {
		if getParameter(first, name) != getParameter(server, name) {
			differing := cmp.Or(server[name], first[name])
			differing.Name = "a different " + name + " for one server"
			n.addFullScope(differing)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(server)) {
		if _, ok := modelled[name]; !ok {
			n.addFullScope(server[name])
		}
	}
}

// readRetries sets n.policy.Attempts, capped at servers, and the retry conditions from the MODULE_next_upstream directives that
// getDirective returns. stream is true in a stream block.
func (n *nginxReader) readRetries(servers int, getDirective func(string) *directive, stream bool) {
	p := &n.policy
	next := getDirective("next_upstream")
	tokens := n.readTokens(next.getLocation())
	switch {
	case slices.Contains(tokens, "off"):
		n.markSettingsRead(getDirective("next_upstream_tries").getLocation(), getDirective("next_upstream_timeout").getLocation())
		return
	case stream:
		tokens = []string{"error"}
	case next == nil:
		tokens = []string{"error", "timeout"}
		n.noteDefaultValue("a failed connection or a timeout moves on to the next server, and a 5xx does not")
	}
	p.Attempts = min(servers, cmp.Or(n.readInt(getDirective("next_upstream_tries").getLocation(), 0, 0, maxCount), servers))
	p.RetryUntil = convertToTimeout(n.readDurationWithUnit(getDirective("next_upstream_timeout").getLocation(), "s", 0))
	if p.Attempts == 1 {
		return
	}
	p.Backoff = strategies.Immediate
	conditions := slices.DeleteFunc(slices.Clone(tokens), func(token string) bool { return token == "non_idempotent" })
	for _, token := range conditions {
		if _, known := nginxConditions[token]; !known {
			n.recordError(next.Errorf("%s is not an nginx retry condition: %s", input.Quote(token), input.FormatSuggestion(token, slices.Sorted(maps.Keys(nginxConditions)))))
		}
	}
	if next == nil && !stream {
		p.RetryOn = refused | timedOut
	} else {
		n.setRetryOn(conditions, nginxConditions)
	}
	if !stream && len(conditions) == len(tokens) {
		n.addNote("Requests are taken to be idempotent: nginx does not send a POST or PATCH twice without non_idempotent.")
	}
	if !stream && p.RetryOn.Has(strategies.Refused) && !slices.Contains(tokens, "http_503") {
		n.addCaveat("A refusal is read as a failed connection. If your service refuses with a 503, nginx neither retries nor counts it.")
	}
	if eject := p.Balancer.Eject; eject != nil {
		eject.On |= p.RetryOn // A status counts as a failure only if it is retried.
	}
}
