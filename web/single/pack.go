package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/andybalholm/brotli"
)

// Brotli quality levels. fastQuality compresses faster than releaseQuality, at a lower compression ratio.
const (
	releaseQuality = 10
	fastQuality    = 2
)

// buildAssetElement returns a script element with the ID packed-name that contains data, compressed at quality and encoded for
// boot.js. With gzip and base64, which browsers decode natively, the file would be 50% larger.
func buildAssetElement(name string, data []byte, quality int) string {
	var compressed bytes.Buffer
	w := brotli.NewWriterOptions(&compressed, brotli.WriterOptions{Quality: quality, LGWin: 24})
	_, _ = w.Write(data) // Writes to a bytes.Buffer cannot fail.
	_ = w.Close()
	return fmt.Sprintf("<script type=\"text/plain\" id=\"packed-%s\">%s</script>\n", name, encodeBase128(compressed.Bytes()))
}

// encodeBase128 encodes data at 7 bits per character. NUL, CR and '<', which the HTML parser alters or interprets, are offset
// by 256, which preserves their low 7 bits.
func encodeBase128(data []byte) string {
	var text strings.Builder
	var bits, bitCount int
	writeChar := func() {
		bitCount -= 7
		c := rune(bits >> bitCount & 0x7f)
		if c == 0 || c == '\r' || c == '<' {
			c += 256
		}
		text.WriteRune(c)
	}
	for _, b := range data {
		bits = bits<<8 | int(b)
		bitCount += 8
		for bitCount >= 7 {
			writeChar()
		}
	}
	if bitCount > 0 {
		bits <<= 7 - bitCount
		bitCount = 7
		writeChar()
	}
	return text.String()
}
