package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
	"time"
)

// CI tests the tar archive by running its binary, but cannot run the Windows binary in the zip.
func TestZipRoundTripPreservesContent(t *testing.T) {
	var packed bytes.Buffer
	if err := packZip(&packed, "top", time.Now(), []entry{{"docs/a.md", 0o644, []byte("text")}}); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fs.ReadFile(archive, "top/docs/a.md"); string(data) != "text" {
		t.Errorf("got %q (%v), expected %q", data, err, "text")
	}
}
