package retryconfig

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/sim"
	"example.com/retrystorm/strategies"
)

const haproxy = "HAProxy"

var haproxySystem = system{"HAProxy config", "haproxy"}

// haproxyConditions maps the retry-on conditions, other than HTTP status codes, to failure kinds.
var haproxyConditions = map[string]strategies.Failures{
	"conn-failure": refused, "response-timeout": timedOut, "all-retryable-errors": refused | errored | timedOut,
	"empty-response": 0, "junk-response": 0, "0rtt-rejected": 0,
}

var (
	// serverValues are the relevant server keywords that take a value, and serverFlags those that do not.
	serverValues = strings.Fields("inter fastinter downinter fall rise observe on-error error-limit on-marked-down weight maxconn minconn maxqueue slowstart track port addr")
	serverFlags  = strings.Fields("check backup disabled agent-check")
)

// haproxyBackend contains the settings of a backend, including those inherited from its defaults section.
type haproxyBackend struct {
	settings      map[string]*directive
	defaultServer map[string]schema.Location
	servers       []map[string]schema.Location // the keywords of each server that receives traffic
	serverCount   int                          // number of such servers, with server-template expanded
}

func (r *reader) readHAProxyConfig(in *inputs) {
	var latest haproxyBackend
	named := map[string]haproxyBackend{}
	for i, f := range in.haproxy {
		r.emptyErr = input.Errorf("is an HAProxy config with no servers, expected a backend or listen section with an active server")
		if i > 0 && path.Dir(f.name) != path.Dir(in.haproxy[i-1].name) {
			latest = haproxyBackend{} // Only files in the same directory share defaults.
		}
		for _, section := range f.directives {
			base := latest
			if section.Name == "defaults" {
				base = haproxyBackend{}
			}
			if at := slices.Index(section.args, "from"); at >= 0 {
				var known bool
				base, known = named[section.getArg(at+1)]
				if !known {
					r.recordError(section.Errorf("defaults section %s is not defined, expected it before this section", input.Quote(section.getArg(at+1))))
				}
			}
			switch section.Name {
			case "defaults":
				latest = r.mergeHAProxySection(base, section)
				named[section.getArg(0)] = latest
			case "backend", "listen":
				r.beginEntry(haproxySystem, section.Location)
				if b := r.mergeHAProxySection(base, section); b.serverCount > 0 && !r.addHAProxyEntry(b, section.getArg(0)) {
					return
				}
			}
		}
	}
}

// mergeHAProxySection returns the settings of base overridden by those of section.
func (r *reader) mergeHAProxySection(base haproxyBackend, section *directive) haproxyBackend {
	b := haproxyBackend{settings: map[string]*directive{}, defaultServer: base.defaultServer}
	maps.Copy(b.settings, base.settings)
	for _, d := range section.block {
		switch d.Name {
		case "default-server":
			b.defaultServer = parseServerKeywords(d, 0, b.defaultServer)
		case "server", "server-template":
			keywords := parseServerKeywords(d, 2, b.defaultServer)
			if keywords["backup"].IsPresent() {
				r.addFullScope(keywords["backup"])
			} else if !keywords["disabled"].IsPresent() && !keywords["weight"].EqualFold("0") {
				b.servers = append(b.servers, keywords)
				b.serverCount += countServers(d)
			}
		default:
			if len(b.settings) < maxKeys && (r.isRelevantKey(d.Name) || slices.Contains([]string{"mode", "option httpchk", "cookie", ".if"}, d.Name)) {
				r.markSettingsRead(b.settings[d.Name].getLocation())
				b.settings[d.Name] = d
			}
		}
	}
	return b
}

// parseServerKeywords returns inherited overridden by the relevant keywords in d.args[from:].
func parseServerKeywords(d *directive, from int, inherited map[string]schema.Location) map[string]schema.Location {
	keywords := map[string]schema.Location{}
	maps.Copy(keywords, inherited)
	for i := from; i < len(d.args); i++ {
		switch token := d.args[i]; {
		case slices.Contains(serverValues, token):
			i++
			keywords[token] = d.newParameter(token, d.getArg(i))
		case slices.Contains(serverFlags, token):
			keywords[token] = d.newParameter(token, "")
		case token == "enabled":
			delete(keywords, "disabled")
		case strings.HasPrefix(token, "no-"):
			delete(keywords, token[len("no-"):])
		}
	}
	return keywords
}

// countServers returns 1 if d is a server directive. For a server-template, it returns the size of its count or range argument,
// such as 1-5.
func countServers(d *directive) int {
	if d.Name == "server" {
		return 1
	}
	from, to, isRange := strings.Cut(d.getArg(1), "-")
	first, _ := strconv.Atoi(from)
	last, _ := strconv.Atoi(to)
	if isRange {
		first = last - first + 1
	}
	return min(max(first, 1), maxReplicas)
}

func (r *reader) addHAProxyEntry(b haproxyBackend, name string) bool {
	p := &r.policy
	p.Timeout = convertToTimeout(r.readDurationWithUnit(b.settings["timeout server"].getLocation(), "ms", 0))
	p.Balancer = &strategies.Balancer{Method: r.readHAProxyMethod(b.settings["balance"]), Shared: true}
	r.readHAProxyRetries(b)
	r.readHAProxyServers(b)
	if b.settings["mode"].getArg(0) != "http" {
		r.addCaveat("In mode tcp, HAProxy balances and retries connections. Each request is taken to have its own.")
	}
	if condition := b.settings[".if"]; condition != nil {
		r.addCaveat("Not modelled: %s. Every branch is read, and the last setting wins.", r.consumeSetting(condition.Location))
	}
	for _, key := range slices.Sorted(maps.Keys(b.settings)) {
		clientSide := slices.Contains([]string{"timeout client", "timeout client-fin", "timeout http-request", "timeout http-keep-alive", "maxconn"}, key)
		if (r.isRelevantKey(key) || key == "cookie") && !clientSide {
			r.addFullScope(b.settings[key].Location)
		}
	}
	return r.finishEntry(name)
}

func (r *reader) readHAProxyMethod(balance *directive) string {
	r.readText(balance.getLocation())
	switch algorithm := balance.getArg(0); {
	case algorithm == "":
		r.noteDefaultValue("balance roundrobin. From HAProxy 3.3 the default is random, which is two-choices here")
	case algorithm == "roundrobin" || algorithm == "static-rr":
	case algorithm == "leastconn":
		return strategies.LeastRequests
	case algorithm == "random(1)":
		return strategies.Random
	case algorithm == "random" || algorithm == "random(2)":
		return strategies.TwoChoices
	case strings.HasPrefix(algorithm, "random("):
		r.addCaveat("Not modelled: more than two draws in %s.", r.consumeSetting(balance.Location))
		return strategies.TwoChoices
	case algorithm == "first" || algorithm == "sticky":
		r.addCaveat("Not modelled: %s in %s, which fills one server before the next. It is read as round-robin.", algorithm, r.consumeSetting(balance.Location))
	default:
		return r.noteHashBalancer(balance.Location)
	}
	return strategies.RoundRobin
}

func (r *reader) readHAProxyRetries(b haproxyBackend) {
	p := &r.policy
	retries := b.settings["retries"].getLocation()
	on := b.settings["retry-on"].getLocation()
	redispatch := b.settings["option redispatch"]
	r.markSettingsRead(redispatch.getLocation())
	conditions := r.readTokens(on)
	for _, token := range conditions {
		if _, known := haproxyConditions[token]; !known && !isStatusCode(token) && token != "none" {
			r.recordError(on.Errorf("%s is not an HAProxy retry condition: %s", input.Quote(token), input.FormatSuggestion(token, slices.Sorted(maps.Keys(haproxyConditions)))))
		}
	}
	n := r.readInt(retries, 3, 0, maxCount)
	if n == 0 || slices.Contains(conditions, "none") {
		return
	}
	if b.settings["mode"].getArg(0) != "http" {
		r.noteIgnoredSetting(haproxy, on, "which needs mode http")
		conditions = nil
	}
	if !retries.IsPresent() {
		r.noteDefaultValue("retries 3, which makes 4 attempts")
	}
	p.Attempts = n + 1
	p.Backoff = strategies.Immediate
	if len(conditions) == 0 {
		conditions = []string{"conn-failure"}
		p.RetryOn = refused
	} else {
		r.setRetryOn(conditions, haproxyConditions)
	}

	redispatches := redispatch != nil && redispatch.getArg(0) != "no" && redispatch.getArg(0) != "0"
	p.Balancer.AvoidTried = redispatches
	p.Balancer.SameReplica = !redispatches
	if redispatches && redispatch.getArg(0) != "1" && (b.settings["cookie"] != nil || p.Balancer.Method == strategies.Random) {
		r.addCaveat("Not modelled: with a cookie or a hash, %s moves only some retries to another server. Here it moves all.", r.consumeSetting(redispatch.Location))
	}
	if slices.Contains(conditions, "503") || slices.Contains(conditions, "all-retryable-errors") {
		if !redispatches {
			r.addCaveat("A refusal is read as a 503, which is retried at once on the same server. After a failed connection HAProxy waits up to 1s.")
		}
		return
	}
	if !slices.Contains(conditions, "conn-failure") {
		return
	}
	r.addCaveat("A refusal is read as a failed connection. If your service refuses with a 503, HAProxy does not retry it.")
	if !redispatches || b.serverCount == 1 {
		r.setHAProxyReconnectDelay(b)
	}
}

// setHAProxyReconnectDelay sets the backoff after a refused connection to the "timeout connect" of b, capped at 1 s.
func (r *reader) setHAProxyReconnectDelay(b haproxyBackend) {
	p := &r.policy
	wait := min(convertToTimeout(r.readDurationWithUnit(b.settings["timeout connect"].getLocation(), "ms", 0)), time.Second)
	r.noteDefaultValue("a retry goes to the same server, " + schema.FormatDuration(wait) + " after a failed connection")
	p.Backoff = strategies.Constant
	p.Base = wait
	if p.RetryOn != refused {
		p.Base = 0
		p.BaseOn = &strategies.BaseOn{Refused: wait}
	}
}

// readHAProxyServers reads the health check of b.servers[0]. Keywords that differ on other servers are listed as not modelled.
func (r *reader) readHAProxyServers(b haproxyBackend) {
	first := b.servers[0]
	for _, keywords := range b.servers {
		for _, name := range slices.Concat(serverValues, serverFlags) {
			switch {
			case name == "port" || name == "addr":
				if checkTarget := keywords[name]; checkTarget.IsPresent() {
					checkTarget.Name = "a check sent to another " + name
					r.addFullScope(checkTarget)
				}
			case keywords[name].IsPresent() != first[name].IsPresent() || keywords[name].Text() != first[name].Text():
				differing := cmp.Or(keywords[name], first[name])
				differing.Node = schema.NewStringNode(name)
				differing.Name = "a different " + name + " for one server"
				r.addFullScope(differing)
			case keywords[name].Node == first[name].Node && name != "weight":
				r.addFullScope(keywords[name])
			}
		}
	}
	check := first["check"]
	if !check.IsPresent() {
		r.noteUpstreamServers(b.serverCount, nil)
		return
	}
	every := max(r.readDurationWithUnit(first["inter"], "ms", 2*time.Second), time.Millisecond)
	health := &sim.HealthCheck{Every: every, Failures: r.readInt(first["fall"], 3, 1, maxFailures), Successes: r.readInt(first["rise"], 2, 1, maxFailures)}
	health.Timeout = cmp.Or(r.readDurationWithUnit(b.settings["timeout check"].getLocation(), "ms", 0), every)
	if observe := first["observe"]; observe.IsPresent() && first["on-error"].EqualFold("mark-down") {
		eject := &strategies.Eject{
			After: r.readInt(first["error-limit"], 10, 1, maxFailures), Rule: strategies.Consecutive, AtMost: 1, IgnoreDeadline: true, On: refused,
			For: min(time.Duration(min(health.Successes, maxKeys))*every, maxDuration),
		}
		if observe.EqualFold("layer7") {
			eject.On = refused | errored | timedOut
		}
		r.markSettingsRead(first["on-error"])
		r.addCaveat("A server that %s marks down is taken to come back after rise x inter.", r.consumeSetting(observe))
		r.policy.Balancer.Eject = eject
	}
	if httpCheck := b.settings["option httpchk"]; httpCheck == nil || httpCheck.getArg(0) == "no" {
		r.addCaveat("Not modelled: %s, which without option httpchk is taken to only connect, so an overloaded server passes it.", r.consumeSetting(check))
		health = nil
	}
	r.markSettingsRead(check)
	r.noteUpstreamServers(b.serverCount, health)
}
