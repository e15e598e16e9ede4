package constraint

import "testing"

// computeConfirmationProbability returns the probability that a candidate with passRate is confirmed. rejected is the number of
// previously rejected candidates.
func computeConfirmationProbability(rejected int, passRate float64) (probability float64) {
	c := Confirmer{rejected: rejected}
	undecided := [MaxFailures + 1]float64{1} // indexed by failure count
	for runs := 1; runs <= c.computeRequiredRuns(MaxFailures); runs++ {
		for failed := MaxFailures; failed >= 0; failed-- {
			undecided[failed] *= passRate
			if failed > 0 {
				undecided[failed] += undecided[failed-1] * (1 - passRate)
			}
			if runs >= c.computeRequiredRuns(failed) {
				probability += undecided[failed]
				undecided[failed] = 0
			}
		}
	}
	return probability
}

func TestTotalFalseAcceptanceRateIsWithinSignificanceLevel(t *testing.T) {
	t.Parallel()
	risk := 0.0
	for rejected := range 500 {
		risk += computeConfirmationProbability(rejected, MinPassRate)
	}
	if risk > 1-Confidence {
		t.Errorf("got a total risk of %g, expected at most %g", risk, 1-Confidence)
	}
	if power := computeConfirmationProbability(0, 0.99); power < 0.8 {
		t.Errorf("got a power of %g at a pass rate of 99%%, expected at least 0.8", power)
	}
	first, second := Confirmer{}, Confirmer{rejected: 1}
	if got := [3]int{first.computeRequiredRuns(0), first.computeRequiredRuns(1), second.computeRequiredRuns(0)}; got != [3]int{70, 121, 115} {
		t.Errorf("got required run counts %v, expected [70 121 115]", got)
	}
}

func TestBinomialTestRejectsLowPassRates(t *testing.T) {
	t.Parallel()
	for counts, expected := range map[[2]int]bool{{0, 0}: false, {1, 0}: false, {2, 0}: true, {10, 8}: false, {10, 6}: true, {60, 54}: false, {60, 50}: true} {
		if got := (&Counters{Runs: counts[0], Passed: counts[1]}).HasSignificantFailures(); got != expected {
			t.Errorf("%d of %d passed: got %v, expected %v", counts[1], counts[0], got, expected)
		}
	}
}
