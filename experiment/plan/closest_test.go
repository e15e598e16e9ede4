package plan_test

import (
	"testing"

	"example.com/retrystorm/experiment/plan"
	"example.com/retrystorm/scenarios"
)

// With 3 replicas, success_rate is 20% and the verdict is not stuck. With 5, it is 51% and the verdict is stuck.
func TestClosestValueMinimizesConstraintViolation(t *testing.T) {
	t.Parallel()
	sc, err := scenarios.Load("../../docs/examples/sizing.yaml", scenarios.Options{})
	if err != nil {
		t.Fatal(err)
	}
	find, err := plan.ParseRange("service.replicas=3..5")
	if err != nil {
		t.Fatal(err)
	}
	result, err := plan.Run(t.Context(), sc, find, []string{"success_rate >= 0.99"}, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if closest := result.Strategies[0].Beyond.Value.Number; closest != 5 {
		t.Errorf("got closest value %v, expected 5", closest)
	}
}
