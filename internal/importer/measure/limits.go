package measure

import "example.com/retrystorm/internal/config/input"

// Max item counts and record size per file. A process memory limit lowers the effective values.
const (
	MaxRequests = 10_000_000 // or samples
	MaxSpans    = 2_000_000
	// maxRecordBytes is the max size of a row, a JSON value or a trace, each of which is fully buffered in memory.
	maxRecordBytes = 64 * input.MB
	// recordCopyCount is the peak memory used to buffer and decode a record, as a multiple of its size.
	recordCopyCount = 10
)

// countLimit bounds the number of items of one type.
type countLimit struct {
	itemName     string
	maxPerFile   int
	bytesPerItem int // peak heap usage of reading and fitting
	advice       string
}

var (
	requestLimit = countLimit{"requests", MaxRequests, 150, "use a shorter load test, or its summary"}
	sampleLimit  = countLimit{"samples", MaxRequests, 50, "use fewer samples, or a histogram"}
	spanLimit    = countLimit{"spans", MaxSpans, 350, "export fewer traces"}
)

// checkItemCount returns an error if count exceeds l.maxPerFile or the process memory limit.
func (l countLimit) checkItemCount(count int) error {
	if count > l.maxPerFile {
		return input.Errorf("has more than the limit of %d %s: %s", l.maxPerFile, l.itemName, l.advice)
	}
	return l.checkMemoryLimit(count)
}

// checkMemoryLimit returns an error if count items exceed the memory limit of the process.
func (l countLimit) checkMemoryLimit(count int) error {
	if maxCount := input.ClampToMemory(count, l.bytesPerItem); count > maxCount {
		return l.newMemoryError(maxCount)
	}
	return nil
}

func (l countLimit) newMemoryError(maxCount int) error {
	return input.Errorf("the input has more than the %d %s that fit in the memory limit (ulimit, cgroup or GOMEMLIMIT): raise that limit, or %s",
		maxCount, l.itemName, l.advice)
}

// CheckMemoryLimit returns an [*input.Error] if the total item count of files exceeds the process memory limit.
func CheckMemoryLimit(files []*File) error {
	counts := map[countLimit]int{}
	for _, file := range files {
		switch {
		case file.LoadTest != nil:
			counts[requestLimit] += len(file.LoadTest.Requests)
		case file.Times != nil:
			counts[sampleLimit] += len(file.Times.Samples)
		default:
			counts[spanLimit] += len(file.Spans)
		}
	}
	for limit, count := range counts {
		if err := limit.checkMemoryLimit(count); err != nil {
			return err
		}
	}
	return nil
}
