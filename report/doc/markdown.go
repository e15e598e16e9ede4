package doc

import (
	"html"
	"io"
	"net/url"
	"strings"
	"unicode"

	"example.com/retrystorm/internal/format/plaintext"
	"example.com/retrystorm/report/block"
)

// writeMarkdown writes d to w in the Markdown dialect of GitHub and GitLab.
func (d *Document) writeMarkdown(w io.Writer, o Options) error {
	parts := []string{
		encloseNonEmptyText("## ", escapeMarkdown(d.Title), ""),
		escapeMarkdown(d.Subtitle),
		escapeMarkdown(strings.Join(d.Facts, " · ")),
		encloseNonEmptyText("> ", escapeMarkdown(d.Answer), ""),
	}
	for _, section := range d.selectSections(Markdown, o) {
		section.Folded = section.Folded || section.FoldedInMarkdown
		var shown, folded []string
		for _, part := range section.Blocks {
			// Images are explicitly requested in o.Images, so they are never collapsed.
			if _, isImage := part.(block.Chart); section.Folded && !isImage {
				folded = append(folded, renderMarkdownBlock(part, o))
			} else {
				shown = append(shown, renderMarkdownBlock(part, o))
			}
		}
		if !section.Folded {
			parts = append(parts, encloseNonEmptyText("### ", escapeMarkdown(section.Title), ""))
		}
		parts = append(parts, shown...)
		if folded != nil {
			parts = append(parts, "<details><summary>"+html.EscapeString(plaintext.SanitizeLine(section.Title))+"</summary>", joinNonEmptyParts(folded, "\n\n"), "</details>")
		}
	}
	_, err := io.WriteString(w, joinNonEmptyParts(parts, "\n\n")+"\n")
	return err
}

// encloseNonEmptyText returns before + text + after, or "" if text is empty.
func encloseNonEmptyText(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

func renderMarkdownBlock(part block.Block, o Options) string {
	switch b := part.(type) {
	case block.Paragraph:
		return escapeMarkdown(string(b))
	case block.Note:
		return "> " + escapeMarkdown(b.Text)
	case block.List:
		items := make([]string, len(b))
		for i, item := range b {
			items[i] = "- " + escapeMarkdown(item)
		}
		return joinLines(items...)
	case block.Code:
		fence := "```"
		for strings.Contains(b.Text, fence) {
			fence += "`"
		}
		return fence + b.Language + "\n" + plaintext.SanitizeLines(b.Text) + "\n" + fence
	case block.Table:
		return renderMarkdownTable(b) + encloseNonEmptyText("\n\n", escapeMarkdown(b.Caption), "")
	case block.Chart: // The image includes the caption.
		return "![" + escapeMarkdown(b.FormatAltText()) + "](" + formatRelativeURL(o.Images[b.Name]) + ")"
	}
	return ""
}

func renderMarkdownTable(b block.Table) string {
	var titles, aligns []string
	for _, column := range b.Columns {
		align := ":--"
		if column.Numeric {
			align = "--:"
		}
		titles = append(titles, escapeMarkdown(column.Title))
		aligns = append(aligns, align)
	}
	formatRow := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	rows := []string{formatRow(titles), formatRow(aligns)}
	for _, cells := range b.Rows {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = escapeMarkdown(cell.Text)
			if cell.Link != "" {
				texts[i] = "[" + texts[i] + "](" + formatRelativeURL(cell.Link) + ")"
			}
			texts[i] += encloseNonEmptyText("<br><sub>", escapeMarkdown(cell.Detail), "</sub>")
		}
		rows = append(rows, formatRow(texts))
	}
	return joinLines(rows...)
}

// formatRelativeURL escapes path so that it cannot be parsed as a URL scheme or as Markdown.
func formatRelativeURL(path string) string {
	return strings.NewReplacer("(", "%28", ")", "%29", "&", "%26").Replace((&url.URL{Path: path}).String())
}

// escapeMarkdown escapes the markup characters in text. It inserts U+2060 WORD JOINER to prevent autolinks, mentions and issue
// references, which backslashes do not.
func escapeMarkdown(text string) string {
	const joiner = "&#8288;"
	runes := []rune(" " + strings.TrimSpace(plaintext.SanitizeLine(text)) + " ")
	var out strings.Builder
	numbered := true // true while the prefix before index i could be an ordered-list marker
	for i := 1; i < len(runes)-1; i++ {
		before, r, after := runes[i-1], runes[i], runes[i+1]
		switch {
		case r == '<' || r == '&' || r == '>' && i == 1:
			out.WriteString(html.EscapeString(string(r)))
		case r == '@' || r == '#' || r == ':' && after == '/' || r == '.' && unicode.ToLower(before) == 'w' && after != ' ':
			out.WriteString(joiner + string(r) + joiner)
		case strings.ContainsRune("\\`*[]|~$", r),
			r == '_' && (!unicode.IsLetter(before) || !unicode.IsLetter(after)),
			i == 1 && strings.ContainsRune("-+=", r),
			numbered && (r == '.' || r == ')') && after == ' ':
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
		numbered = numbered && unicode.IsDigit(r)
	}
	return out.String()
}
