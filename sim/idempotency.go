package sim

// idempotencyRecord stores whether a request has been applied at its service. It is reference-counted,
// because abandoned attempts outlive their request and access it only through this record.
type idempotencyRecord struct {
	refCount uint32
	client   uint16
	flags    requestFlags // only permanent, applied and hasOuter are used
}

// retainIdempotencyRecord increments the refCount of r's record and returns its ID. It allocates the record on first use.
func retainIdempotencyRecord(e *engine, requestID uint32, r *request) uint32 {
	if r.idempotency == 0 {
		addIdempotencyRecord(e, requestID, r)
	}
	e.idempotency.get(r.idempotency).refCount++
	return r.idempotency
}

func addIdempotencyRecord(e *engine, requestID uint32, r *request) {
	r.idempotency = e.idempotency.allocate()
	*e.idempotency.get(r.idempotency) = idempotencyRecord{refCount: 1, client: r.client, flags: r.flags}
	if r.hasFlag(hasKey) {
		e.recordKeys.set(r.idempotency, *e.requestKeys.get(requestID))
	}
	if r.hasFlag(hasOuter) {
		outerID := e.clients[r.client].findEnclosingRequest(requestID)
		e.outerRecords.set(r.idempotency, retainIdempotencyRecord(e, outerID, e.requests.get(outerID)))
	}
}

// findOuterRecord returns the record ID of the enclosing request, or 0.
func findOuterRecord(e *engine, id uint32, record *idempotencyRecord) uint32 {
	if record.flags&hasOuter == 0 {
		return 0
	}
	return *e.outerRecords.get(id)
}

func releaseIdempotencyRecord(e *engine, id uint32) {
	for id != 0 {
		record := e.idempotency.get(id)
		record.refCount--
		if record.refCount > 0 {
			return
		}
		e.idempotency.free(id)
		id = findOuterRecord(e, id, record)
	}
}

// hasPermanentError reports whether the request of attempt a has the permanent flag.
func hasPermanentError(e *engine, a *attempt) bool {
	if a.request == 0 {
		return e.idempotency.get(a.idempotency).flags&permanent != 0
	}
	return e.requests.get(a.request).hasFlag(permanent)
}

// applyEffect records that a was served successfully, and counts a duplicate if its request was already applied.
// An idempotency key covers its policy and the inner ones: a retry by an outer policy gets a new key.
func applyEffect(e *engine, a *attempt) {
	if a.request == 0 {
		markRecordsApplied(e, a.idempotency)
		return
	}
	id := a.request
	r := e.requests.get(id)
	for r.idempotency == 0 && !r.hasFlag(applied) {
		r.flags |= applied // most requests need no idempotency record
		if !r.hasFlag(hasOuter) {
			return
		}
		id = e.clients[r.client].findEnclosingRequest(id)
		r = e.requests.get(id)
	}
	if r.idempotency == 0 {
		addIdempotencyRecord(e, id, r)
	}
	markRecordsApplied(e, r.idempotency)
}

//go:noinline
func markRecordsApplied(e *engine, id uint32) {
	for id != 0 {
		record := e.idempotency.get(id)
		if record.flags&applied != 0 {
			c := e.clients[record.client]
			if c.policy.IdempotencyKey {
				return
			}
			if record.flags&hasOuter == 0 {
				c.counters.Duplicates++
			}
		}
		record.flags |= applied
		id = findOuterRecord(e, id, record)
	}
}
