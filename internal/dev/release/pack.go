package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

// entry is a file in an archive.
type entry struct {
	path string // with forward slashes
	mode fs.FileMode
	data []byte
}

// packTar writes a gzipped tar archive with entries under rootDirectory.
func packTar(w io.Writer, rootDirectory string, modified time.Time, entries []entry) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, e := range entries {
		header := &tar.Header{Name: rootDirectory + "/" + e.path, Mode: int64(e.mode), Size: int64(len(e.data)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// packZip writes a zip archive with entries under rootDirectory.
func packZip(w io.Writer, rootDirectory string, modified time.Time, entries []entry) error {
	archive := zip.NewWriter(w)
	for _, e := range entries {
		header := &zip.FileHeader{Name: rootDirectory + "/" + e.path, Method: zip.Deflate, Modified: modified}
		header.SetMode(e.mode)
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
