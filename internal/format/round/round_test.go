package round

import "testing"

func TestRoundingToleratesFloatingPointError(t *testing.T) {
	tenth := 0.1 // a variable, so that the arithmetic below has floating-point error
	for _, c := range []struct{ v, power, down, up float64 }{
		{1, 1, 1, 1},
		{1.5, 1, 1, 2},
		{30, 10, 20, 50},
		{999, 100, 500, 1000},
		{1000, 1000, 1000, 1000},
		{1e15, 1e15, 1e15, 1e15},
		{0.3 - tenth, 0.1, 0.2, 0.2},
		{3*tenth - tenth, 0.1, 0.2, 0.2},
		{1 - 9*tenth, 0.1, 0.1, 0.1},
	} {
		if DownToPowerOfTen(c.v) != c.power || Down(c.v) != c.down || Up(c.v) != c.up {
			t.Errorf("%v: got %v, %v and %v, expected %+v", c.v, DownToPowerOfTen(c.v), Down(c.v), Up(c.v), c)
		}
	}
}

func TestToSignificantDigitsRoundsValue(t *testing.T) {
	if ToSignificantDigits(1250.1, 2) != 1300 || ToSignificantDigits(0.012345, 3) != 0.0123 {
		t.Errorf("got %v and %v, expected 1300 and 0.0123", ToSignificantDigits(1250.1, 2), ToSignificantDigits(0.012345, 3))
	}
}
