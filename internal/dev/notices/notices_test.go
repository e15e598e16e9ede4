package notices

import (
	"runtime"
	"strings"
	"testing"
)

func TestNoticesListOnlyLinkedDependencies(t *testing.T) {
	t.Chdir("../../..")
	notices, err := CollectLicences(runtime.GOOS+"/"+runtime.GOARCH, "./cmd/simulate")
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{"The Go runtime", "\necharts: NOTICE", "go-echarts/v2 v2.6.0: LICENSE", "SIL OPEN FONT LICENSE", "licenses/ftl.txt"} {
		if !strings.Contains(notices, expected) {
			t.Errorf("CollectLicences: got notices without %q, expected them to contain it", expected)
		}
	}
	if strings.Contains(notices, "chromedp") {
		t.Error("the notices contain chromedp, expected no test-only module")
	}
}

func TestComponentWithoutLicenceReturnsError(t *testing.T) {
	if _, err := (component{"unlicensed", t.TempDir()}).readLicences(); err == nil {
		t.Error("got no error, expected one for a directory without a licence file")
	}
}
