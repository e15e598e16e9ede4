package retryconfig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/config/schema"
	"example.com/retrystorm/strategies"
)

const (
	grpcGo          = "grpc-go"
	grpcMaxAttempts = 5
	grpcMaxTokens   = 1000
)

// grpcCodes are the status code names, indexed by numeric code.
var grpcCodes = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS
	PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL
	UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

var grpcCodeFailures = map[string]strategies.Failures{
	"UNAVAILABLE":        refused | errored, // gRPC's code for any transient failure
	"RESOURCE_EXHAUSTED": throttled,
	"UNKNOWN":            errored,
	"INTERNAL":           errored,
	"ABORTED":            errored,
	"DEADLINE_EXCEEDED":  timedOut, // never retried, since gRPC has no per-attempt timeout
	"INVALID_ARGUMENT":   permanent,
}

func (r *reader) readGRPCConfig(in *inputs) {
	for _, config := range findMapsWithKey(in.listSearchRoots(), "method_config", "load_balancing_config", "retry_throttling") {
		methods := findField(r.checkSection(config), "methodConfig")
		all := listItems(methods)
		if len(all) == 0 && config.Get("loadBalancingConfig").IsList() {
			all = []schema.Location{{Line: config.Line}}
		} else if len(all) == 0 && methods.IsPresent() {
			r.emptyErr = methods.Errorf("is empty, expected at least one method config")
		}
		for _, method := range all {
			r.beginEntry(system{"gRPC service config", "grpc"}, method)
			r.checkGRPCKeys(config, "methodConfig", "retryThrottling", "loadBalancingConfig", "loadBalancingPolicy", "healthCheckConfig", "connectionScaling")
			names := r.readGRPCMethod(r.checkSection(method), r.findSection(config, "retryThrottling"))
			r.readGRPCBalancer(config)
			r.addScope(config, "methodConfig")
			if !r.finishEntry(names...) {
				return
			}
		}
	}
}

// readGRPCBalancer sets r.policy.Balancer from the first supported loadBalancingConfig item in config, or else from
// loadBalancingPolicy.
func (r *reader) readGRPCBalancer(config schema.Location) {
	var candidates []schema.Location
	for _, item := range r.listBoundedItems(findField(config, "loadBalancingConfig")) {
		candidates = append(candidates, item.ListChildren()...)
	}
	if named := findField(config, "loadBalancingPolicy"); named.IsPresent() {
		named.Name = r.readText(named)
		candidates = append(candidates, named)
	}
	for i, policy := range candidates {
		var method string
		switch strings.TrimSuffix(input.FoldName(policy.Name), "experimental") {
		case "roundrobin":
			method = strategies.RoundRobin
		case "leastrequest":
			method = strategies.TwoChoices
		case "weightedroundrobin":
			method = strategies.RoundRobin
			r.addCaveat("Not modelled: the weights of %s.", r.consumeSetting(policy))
		case "ringhash":
			method = r.noteHashBalancer(policy)
		case "pickfirst":
			r.addCaveat("Not modelled: %s, which keeps a channel on one replica. The service's own balancer is used.", r.consumeSetting(policy))
			return
		default:
			r.addCaveat("Not modelled: the balancer %s.", r.consumeSetting(policy))
			continue
		}
		if !r.read[policy.Node] {
			r.addFullScope(policy.ListChildren()...)
		}
		r.markSettingsRead(candidates[i:]...)
		r.policy.Balancer = &strategies.Balancer{Method: method}
		return
	}
}

// checkGRPCKeys adds a note for each key of the map in that grpc-go does not match to a name in known. grpc-go ignores case but
// not underscores.
func (r *reader) checkGRPCKeys(in schema.Location, known ...string) {
	r.noteUnknownKeys(r.addNote, in, "Ignored by gRPC", known...)
	for _, p := range in.ListChildren() {
		if i := input.FindIndex(known, p.Name); i >= 0 && !strings.EqualFold(known[i], p.Name) {
			r.addCaveat("Not found by %s: %s, which it spells %s. It is read as that.", grpcGo, r.consumeSetting(p), known[i])
		}
	}
}

// readGRPCMethod sets r.policy from method, a methodConfig item, and throttling, the retryThrottling section. It returns the
// aliases of the entry.
func (r *reader) readGRPCMethod(method, throttling schema.Location) []string {
	r.checkGRPCKeys(method, "name", "timeout", "retryPolicy", "hedgingPolicy", "waitForReady", "maxRequestMessageBytes", "maxResponseMessageBytes")
	var names []string
	if method.IsPresent() {
		names = r.readGRPCNames(findField(method, "name"))
	}
	timeout := findField(method, "timeout")
	r.policy.Deadline = convertToTimeout(r.readProtoDuration(grpcGo, timeout, 0))
	if timeout.IsPresent() && r.policy.Deadline == strategies.Forever {
		r.addCaveat("%s is zero, which is read as no deadline. %s would fail every call at once.", r.consumeSetting(timeout), grpcGo)
	}
	retry := r.findSection(method, "retryPolicy")
	hedging := r.findSection(method, "hedgingPolicy")
	switch {
	case retry.IsPresent():
		r.readGRPCRetry(retry, slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "google.") }))
		r.noteIgnoredSetting(grpcGo, hedging, "and other runtimes reject it beside a retryPolicy")
		r.readGRPCThrottling(throttling)
	case hedging.IsPresent():
		r.readGRPCHedging(hedging)
		r.readGRPCThrottling(throttling)
	default:
		r.addNote("It has no retryPolicy, so gRPC makes one attempt.")
		r.markSettingsRead(throttling)
	}
	r.addFullScope(findField(method, "waitForReady"))
	return names
}

func (r *reader) readGRPCNames(list schema.Location) (names []string) {
	var covered []string
	for _, name := range listItems(list) {
		name = r.checkSection(name)
		service := r.readText(name.Get("service"))
		method := r.readText(name.Get("method"))
		short := service[strings.LastIndex(service, ".")+1:]
		switch {
		case method != "":
			names = append(names, method, short+"/"+method, service+"/"+method)
		case service != "":
			names = append(names, short, service)
		default:
			names = append(names, "default")
		}
		covered = append(covered, sanitizeName(cmp.Or(method, short)))
	}
	if len(covered) > 1 {
		r.addNote("It covers %s.", input.FormatList(covered, "and"))
	}
	if len(names) == 0 {
		r.addNote(`Ignored by gRPC: this whole entry, which names no method. "name": [{}] would make it the default.`)
	}
	return names
}

func (r *reader) readGRPCRetry(retry schema.Location, googleAPI bool) {
	r.checkGRPCKeys(retry, "maxAttempts", "initialBackoff", "maxBackoff", "backoffMultiplier", "retryableStatusCodes")
	p := &r.policy
	p.Base = r.readGRPCBackoff(r.requireGRPCField(retry, "initialBackoff"))
	p.Cap = r.readGRPCBackoff(r.requireGRPCField(retry, "maxBackoff"))
	p.Multiplier = r.readNumber(r.requireGRPCField(retry, "backoffMultiplier"), 1, 1, maxMultiplier)
	if attempts := findField(retry, "maxAttempts"); attempts.IsPresent() {
		p.Attempts = r.readGRPCAttempts(attempts)
		p.Jitter = strategies.Jitter{Low: 0.8, High: 1.2}
		p.RetryAfter = strategies.RetryAfterExact
		p.HintResets = true
		if googleAPI {
			r.addNote("It is read as gRPC itself runs it. Google's Go clients take the same numbers with jitter: full and attempts: unlimited.")
		}
	} else {
		p.Attempts = strategies.Unlimited
		p.Jitter = strategies.FullJitter
		r.addCaveat("Rejected by %s: %s has no maxAttempts. It is read as Google's clients run it: with full jitter, until the deadline.", grpcGo, r.consumeSetting(retry))
	}
	codes := r.requireGRPCField(retry, "retryableStatusCodes")
	if len(listItems(codes)) == 0 {
		p.Attempts = 1
		r.addCaveat("Rejected by %s: %s is empty. It is read as one attempt.", grpcGo, r.consumeSetting(codes))
	}
	r.readGRPCRetryCodes(codes)
}

func (r *reader) readGRPCHedging(hedging schema.Location) {
	r.checkGRPCKeys(hedging, "maxAttempts", "hedgingDelay", "nonFatalStatusCodes")
	r.noteIgnoredSetting(grpcGo, hedging, "so it makes one attempt. It is read as grpc-java runs it")
	if copies := r.readGRPCAttempts(r.requireGRPCField(hedging, "maxAttempts")) - 1; copies > 0 {
		delay := r.readProtoDuration(grpcGo, findField(hedging, "hedgingDelay"), 0)
		r.policy.Hedge = &strategies.Hedge{After: max(delay, time.Microsecond), Max: copies}
	}
	codes := findField(hedging, "nonFatalStatusCodes")
	r.readGRPCRetryCodes(codes)
	if len(listItems(codes)) > 0 {
		r.addCaveat("Not modelled: in gRPC, a failure in %s sends the next copy at once. Here it only leaves the copies under way to finish.", r.consumeSetting(codes))
	}
}

func (r *reader) requireGRPCField(in schema.Location, name string) schema.Location {
	p := findField(in, name)
	if !p.IsPresent() {
		r.recordError(in.Errorf("has no %s, which gRPC requires", name))
	}
	return p
}

func (r *reader) readGRPCBackoff(p schema.Location) time.Duration {
	d := r.readProtoDuration(grpcGo, p, 0)
	if d == 0 {
		r.recordError(p.Errorf("is 0s, but gRPC requires a positive duration"))
	}
	return d
}

func (r *reader) readGRPCAttempts(p schema.Location) int {
	n := r.readInt(p, 1, 1, maxCount)
	switch {
	case n == 1:
		r.addCaveat("Rejected by gRPC: %s, which counts the first attempt and must be at least 2. It is read as one attempt.", r.consumeSetting(p))
	case p.Node.ShortTag() != "!!int":
		r.addCaveat("Rejected by %s: %s, which must be an unquoted integer. It is read as %d.", grpcGo, r.consumeSetting(p), n)
	}
	if n > grpcMaxAttempts {
		r.addNote("gRPC holds %s to %d, not %d, unless the channel's own limit is raised.", r.consumeSetting(p), grpcMaxAttempts, n)
	}
	return min(n, grpcMaxAttempts)
}

func (r *reader) readGRPCRetryCodes(list schema.Location) {
	codes := r.readTokens(list)
	for i, token := range codes {
		code, err := strconv.Atoi(token)
		if err != nil {
			code = input.FindIndex(grpcCodes, token)
		}
		if code < 0 || code >= len(grpcCodes) {
			r.recordError(list.Errorf("%s is not a gRPC status code: %s", input.Quote(token), input.FormatSuggestion(token, grpcCodes)))
			return
		}
		codes[i] = grpcCodes[code]
		if err != nil && token != codes[i] {
			r.addCaveat("Rejected by %s: %s in %s, which it spells %s. It is read as that.", grpcGo, token, r.consumeSetting(list), codes[i])
		}
	}
	r.setRetryOn(codes, grpcCodeFailures)
}

func (r *reader) readGRPCThrottling(throttling schema.Location) {
	if !throttling.IsPresent() {
		return
	}
	const minValue = 0.001 // gRPC truncates to 3 decimal digits
	r.checkGRPCKeys(throttling, "maxTokens", "tokenRatio")
	b := newBudget(strategies.Tokens)
	b.Charge = strategies.ChargeFailure
	b.Size = r.readNumber(r.requireGRPCField(throttling, "maxTokens"), 0, minValue, grpcMaxTokens)
	b.PerSuccess = r.readNumber(r.requireGRPCField(throttling, "tokenRatio"), 0, minValue, grpcMaxTokens)
	r.policy.Budget = b
}
