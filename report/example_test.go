package report_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strings"

	"example.com/retrystorm/experiment"
	"example.com/retrystorm/report"
	"example.com/retrystorm/report/doc"
	"example.com/retrystorm/report/image"
	"example.com/retrystorm/scenarios"
)

// Build the document once, then write it in any format, or write one of its charts as an image.
func ExampleComparison() {
	sc, err := scenarios.Load("shop", scenarios.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := experiment.Run(context.Background(), sc, experiment.Options{})
	if err != nil {
		log.Fatal(err)
	}
	document := report.Comparison(result)

	var page, svg bytes.Buffer
	if err := document.Write(&page, doc.HTML, doc.Options{}); err != nil {
		log.Fatal(err)
	}
	chart := document.Charts()[0]
	if err := image.Write(&svg, chart, image.SVG, image.Options{Dark: true}); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the HTML contains 3 of 3:", strings.Contains(page.String(), "3 of 3"))
	fmt.Println("the image is an SVG:", strings.Contains(svg.String(), "<svg"))
	// Output:
	// the HTML contains 3 of 3: true
	// the image is an SVG: true
}
