package sim

import (
	"bytes"
	"math"
	"math/bits"

	"example.com/retrystorm/strategies"
)

// balancer is the runtime state of a [strategies.Balancer] for one service, either shared or per client instance.
// Its tables have a row per instance and a column per replica, and are allocated only if the settings need them.
type balancer struct {
	strategies.Balancer
	e        *engine
	index    uint32
	service  *service
	owner    *clientOwner // set for client-side balancing; nil if the balancer is shared
	width    int
	method   pickFunc
	states   []balancerState
	rng      stream
	eligible candidates // candidates of the current pick

	// Cached result of updateUsableSet. It is recomputed only when usableKey changes.
	usable    candidates
	usableSet replicaSet
	usableKey usableKey

	inFlight []uint32 // in-flight attempts per row and replica
	lowBytes []byte   // the low byte of each inFlight count, for bytes.IndexByte

	weights []int32 // current weights for pickSmoothRoundRobin

	outliers       []outlier
	ejected        replicaSet
	ejectedVersion uint32 // incremented when ejected changes
	maxFails       bool   // Eject.Rule is nginx's max-fails
}

// balancerState is the balancer state of one client instance.
type balancerState struct {
	cursor  int32  // next round-robin index; -1 before the first pick
	ejected int32  // number of ejected replicas
	minLoad uint32 // lower bound on inFlight over the replicas in rotation
	version uint32 // rotation.version for which minLoad is valid
}

// pickFunc returns the index of one eligible replica for the client instance at row.
type pickFunc func(b *balancer, row int, eligible *candidates) int

var methods = map[string]struct {
	pick       pickFunc
	countsLoad bool
}{
	"":                          {pick: pickRoundRobin},
	strategies.RoundRobin:       {pick: pickRoundRobin},
	strategies.SmoothRoundRobin: {pick: pickSmoothRoundRobin},
	strategies.Random:           {pick: func(b *balancer, _ int, eligible *candidates) int { return eligible.pickRandomIndex(&b.rng) }},
	strategies.TwoChoices:       {pick: pickTwoChoices, countsLoad: true},
	strategies.LeastRequests:    {pick: pickLeastRequests, countsLoad: true},
}

// addBalancer sets the balancer of c, a caller's innermost client. It uses the settings of the innermost policy that has a
// balancer, or else Service.Balancer. name labels the random stream.
func (c *client) addBalancer(name string) (err error) {
	svc, owner := c.target, c
	for owner.policy.Balancer == nil && owner.outer != nil {
		owner = owner.outer
	}
	cfg := owner.policy.Balancer
	if cfg == nil {
		cfg = svc.cfg.Balancer
	}
	if cfg == nil {
		cfg = &strategies.Balancer{}
	}
	switch {
	case len(svc.replicas) == 1 && svc.cfg.HealthCheck == nil && !cfg.EachOnce:
		c.soleReplica = &svc.replicas[0]
		return nil
	case owner.policy.Balancer == nil:
		if svc.balancer == nil {
			svc.balancer, err = newBalancer(svc, cfg, nil, svc.name)
		}
		c.balancer = svc.balancer
	case cfg.Shared:
		c.balancer, err = newBalancer(svc, cfg, nil, name)
	default:
		c.balancer, err = newBalancer(svc, cfg, &c.clientOwner, name)
	}
	owner.hasTried = cfg.AvoidTried || cfg.EachOnce || cfg.SameReplica
	for layer := owner; cfg.EachOnce && layer != nil; layer = layer.inner {
		layer.eachOnce = c.balancer
	}
	return err
}

func newBalancer(svc *service, cfg *strategies.Balancer, owner *clientOwner, name string) (*balancer, error) {
	e, instances := svc.e, 1
	if owner != nil {
		instances = owner.instances
	}
	b := &balancer{Balancer: *cfg, e: e, index: uint32(len(e.balancers)), service: svc, owner: owner, width: len(svc.replicas), method: methods[cfg.Method].pick}
	if err := e.checkLimits(b.countBytes(instances)); err != nil {
		return nil, err
	}
	e.balancers = append(e.balancers, b)
	svc.balancers = append(svc.balancers, b)
	b.rng.seed(e.seed, name+" balancer")
	b.usableSet = make(replicaSet, computeSetLength(b.width))
	b.states = make([]balancerState, instances)
	for i := range b.states {
		b.states[i].cursor = -1
	}
	if methods[cfg.Method].countsLoad {
		b.inFlight = make([]uint32, instances*b.width)
		b.lowBytes = make([]byte, instances*b.width)
	}
	if cfg.Method == strategies.SmoothRoundRobin {
		b.weights = make([]int32, instances*b.width)
	}
	if cfg.Eject != nil {
		b.outliers = make([]outlier, instances*b.width)
		b.ejected = make(replicaSet, instances*computeSetLength(b.width))
		b.maxFails = cfg.Eject.Rule == strategies.MaxFails
	}
	return b, nil
}

func (b *balancer) countBytes(instances int) int64 {
	row := 16
	if methods[b.Method].countsLoad {
		row += 5 * b.width
	}
	if b.Method == strategies.SmoothRoundRobin {
		row += 4 * b.width
	}
	if b.Eject != nil {
		row += outlierBytes*b.width + 8*computeSetLength(b.width)
	}
	return int64(instances) * int64(row)
}

// findRow returns the table row of instance.
func (b *balancer) findRow(instance uint32) int {
	if len(b.states) == 1 {
		return 0
	}
	return int(instance)
}

// findCandidates returns the replicas available to row: those that are healthy and not ejected or, in panic mode, all.
// The result is valid until the next call.
func (b *balancer) findCandidates(row int) *candidates {
	rotation, size := &b.service.rotation, b.service.size
	if rotation.count == size && b.states[row].ejected == 0 {
		b.eligible = candidates{count: size, size: size}
		return &b.eligible
	}
	if key := (usableKey{row, size, rotation.version, b.ejectedVersion}); key != b.usableKey {
		b.usableKey = key
		b.updateUsableSet(row)
	}
	b.eligible = b.usable
	return &b.eligible
}

// usableKey is the cache key of balancer.usable.
type usableKey struct {
	row, size         int
	rotation, ejected uint32 // versions
}

func (b *balancer) updateUsableSet(row int) {
	rotation, size := &b.service.rotation, b.service.size
	set, count := b.usableSet, rotation.count
	copy(set, rotation.members)
	if b.states[row].ejected > 0 {
		for word, ejected := range b.getEjectedSet(row) {
			count -= bits.OnesCount64(set[word] & ejected)
			set[word] &^= ejected
		}
	}
	b.usable = candidates{set: set, count: count, size: size}
	if float64(count) < roundIfNearInteger(b.PanicBelow*float64(size)) {
		b.usable = candidates{count: size, size: size}
	}
}

// recordSend increments the in-flight count of the replica at replicaIndex in row.
func (b *balancer) recordSend(row, replicaIndex int) {
	if b.inFlight != nil {
		index := row*b.width + replicaIndex
		b.inFlight[index]++
		b.lowBytes[index]++
	}
	if b.maxFails {
		b.startTrialIfDue(row, replicaIndex)
	}
}

// recordResult decrements the in-flight count of replicaID for instance, and passes result to outlier detection.
func (b *balancer) recordResult(instance, replicaID uint32, result outcome) {
	row, replicaIndex := b.findRow(instance), int(replicaID-b.service.replicas[0].id)
	if b.inFlight != nil {
		index := row*b.width + replicaIndex
		b.inFlight[index]--
		b.lowBytes[index]--
		b.states[row].minLoad = min(b.states[row].minLoad, b.inFlight[index])
	}
	if b.outliers != nil {
		b.detectOutlier(row, replicaIndex, result)
	}
}

// getOrInitCursor returns the next round-robin index of row. The first call initialises it to a random index.
func (b *balancer) getOrInitCursor(row int) int {
	state := &b.states[row]
	if state.cursor < 0 {
		state.cursor = b.rng.Int32N(int32(b.service.size))
	}
	return int(state.cursor)
}

func pickRoundRobin(b *balancer, row int, eligible *candidates) int {
	n := eligible.findNextIndexCyclic(b.getOrInitCursor(row))
	b.states[row].cursor = int32(n + 1)
	return n
}

// pickSmoothRoundRobin implements nginx's smooth weighted round-robin with equal weights. It increments each candidate's
// weight, picks the highest, and subtracts the candidate count from it. An excluded replica's weight is unchanged,
// so retries reorder the rotation.
func pickSmoothRoundRobin(b *balancer, row int, eligible *candidates) int {
	weights := b.weights[row*b.width:]
	best := eligible.findNextIndex(0)
	for n := best; n < eligible.size; n = eligible.findNextIndex(n + 1) {
		weights[n]++
		if weights[n] > weights[best] {
			best = n
		}
	}
	weights[best] -= int32(eligible.count)
	return best
}

// pickTwoChoices samples two replicas from eligible with replacement, and returns the one with the lower inFlight count in row.
// For equal counts it returns the first, as Envoy and gRPC do.
func pickTwoChoices(b *balancer, row int, eligible *candidates) int {
	first, second := eligible.pickRandomIndex(&b.rng), eligible.pickRandomIndex(&b.rng)
	if load := b.inFlight[row*b.width:]; load[second] < load[first] {
		return second
	}
	return first
}

// pickLeastRequests returns the first replica in eligible, from the cursor of row, that has the minimum inFlight count. It
// searches upward from the lower bound minLoad, which avoids a full scan in the common case.
func pickLeastRequests(b *balancer, row int, eligible *candidates) int {
	const maxSearches = 3
	state, cursor := &b.states[row], b.getOrInitCursor(row)
	if version := b.service.rotation.version; state.version != version {
		state.version = version
		state.minLoad = 0
	}
	load := state.minLoad
	n := b.findCandidateByLoad(row, eligible, cursor, load)
	for n < 0 {
		load++
		if load == state.minLoad+maxSearches {
			load = b.findMinLoad(row, eligible)
		}
		n = b.findCandidateByLoad(row, eligible, cursor, load)
	}
	if !eligible.excludesTried {
		state.minLoad = load
	}
	state.cursor = int32(n + 1)
	return n
}

// findCandidateByLoad returns the first candidate from cursor, wrapping around, whose inFlight count equals load, or -1.
func (b *balancer) findCandidateByLoad(row int, eligible *candidates, cursor int, load uint32) int {
	inFlight, lowBytes := b.inFlight[row*b.width:], b.lowBytes[row*b.width:]
	cursor = min(cursor, eligible.size)
	for _, span := range [...][2]int{{cursor, eligible.size}, {0, cursor}} {
		for n := eligible.findNextIndex(span[0]); n < span[1]; n = eligible.findNextIndex(n + 1) {
			offset := bytes.IndexByte(lowBytes[n:span[1]], byte(load))
			if offset < 0 {
				break
			}
			n += offset
			if inFlight[n] == load && eligible.contains(n) {
				return n
			}
		}
	}
	return -1
}

func (b *balancer) findMinLoad(row int, eligible *candidates) uint32 {
	minLoad := uint32(math.MaxUint32)
	for n := eligible.findNextIndex(0); n < eligible.size; n = eligible.findNextIndex(n + 1) {
		minLoad = min(minLoad, b.inFlight[row*b.width+n])
	}
	return minLoad
}
