package limits

// Maximum point, metric value and run counts of a sweep, summed over all shards.
const (
	SweepPoints       = 10_000
	SweepMetricValues = 2_000_000  // points x strategies x metrics
	SweepRuns         = 10_000_000 // points x strategies x runs
	// SweepBytes is the maximum file size of a saved sweep. It exceeds the size that the other limits allow.
	SweepBytes = 512 << 20
)

// Default and maximum candidate counts, and maximum scenario count, of the tune subcommand.
const (
	DefaultCandidates = 300
	Candidates        = 10_000
	TuneScenarios     = 20
)
