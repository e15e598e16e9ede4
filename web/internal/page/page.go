// Package page embeds the playground's front end: JavaScript modules, style sheets and one HTML file.
// The entry point is served.js for the server, and single.js for the single file.
package page

import (
	"embed"
	"io/fs"
	"strings"

	"example.com/retrystorm/report/doc"
)

// Modules contains the JavaScript modules.
//
//go:embed *.js
var Modules embed.FS

var (
	//go:embed index.html
	index string
	//go:embed style
	styles embed.FS
)

// Render returns the page's HTML with scripts inserted. Its content security policy blocks every external resource that
// cspDirectives does not allow.
func Render(cspDirectives, scripts string) string {
	var head strings.Builder
	head.WriteString(`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; ` +
		`form-action 'none'; style-src 'unsafe-inline'; img-src data:; ` + cspDirectives + "\">\n<style>" + doc.Style())
	sheets, _ := fs.Glob(styles, "style/*.css") // Reading embedded files cannot fail.
	for _, name := range sheets {
		css, _ := styles.ReadFile(name)
		head.Write(css)
	}
	return strings.NewReplacer("<!-- head -->", head.String()+"</style>", "<!-- scripts -->", scripts).Replace(index)
}
