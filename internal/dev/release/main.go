// Release builds the archives of a release. Run it from the repository root:
//
//	go run ./internal/dev/release [-o DIRECTORY] [OS/ARCH...]
package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/retrystorm/internal/dev/notices"
)

const command = "./cmd/simulate"

const preamble = `The simulate program contains the works below, each under its own terms.
Its reports contain Apache ECharts, and its images the Liberation fonts.
Portions of this software are copyright The FreeType Project (www.freetype.org), used under the FreeType License.
`

var defaultTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64"}

// bundledPaths are the files and directories that each archive includes with the binary.
var bundledPaths = []string{"README.md", "CHANGELOG.md", "docs", "recipes"}

func main() {
	log.SetFlags(0)
	outputDirectory := flag.String("o", "dist", "the output `directory` for the archives")
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = defaultTargets
	}
	if err := writeRelease(*outputDirectory, targets); err != nil {
		log.Fatal(err)
	}
}

// writeRelease writes one archive per target and a SHA256SUMS file to outputDirectory.
func writeRelease(outputDirectory string, targets []string) error {
	if err := os.MkdirAll(outputDirectory, 0o777); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		name, data, err := buildArchive(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(outputDirectory, name), data, 0o666); err != nil {
			return err
		}
		fmt.Println(filepath.Join(outputDirectory, name))
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
	}
	return os.WriteFile(filepath.Join(outputDirectory, "SHA256SUMS"), sums, 0o666)
}

// buildArchive builds the binary for target, such as linux/amd64, and returns the archive's file name and content.
func buildArchive(target string) (name string, data []byte, err error) {
	program, err := buildBinary(target)
	if err != nil {
		return "", nil, err
	}
	version, committed, err := readBuildInfo(program)
	if err != nil {
		return "", nil, err
	}
	terms, err := notices.CollectLicences(target, command)
	if err != nil {
		return "", nil, err
	}
	manual, err := readEntries(os.DirFS("."), bundledPaths)
	if err != nil {
		return "", nil, err
	}
	programName := "simulate"
	extension := ".tar.gz"
	pack := packTar
	if strings.HasPrefix(target, "windows/") {
		programName += ".exe"
		extension = ".zip"
		pack = packZip
	}
	entries := append([]entry{{programName, 0o755, program}, {"THIRD-PARTY-NOTICES.txt", 0o644, []byte(preamble + terms)}}, manual...)
	name = "retrystorm_" + version + "_" + strings.ReplaceAll(target, "/", "_")
	var archive bytes.Buffer
	err = pack(&archive, name, committed, entries)
	return name + extension, archive.Bytes(), err
}

func buildBinary(target string) ([]byte, error) {
	tempDirectory, err := os.MkdirTemp("", "retrystorm-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDirectory)
	program := filepath.Join(tempDirectory, "simulate")
	if _, err := notices.RunGo(target, "build", "-buildvcs=auto", "-trimpath", "-ldflags=-s -w", "-o", program, command); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
}

// readBuildInfo returns the module version and commit time embedded in program.
func readBuildInfo(program []byte) (version string, committed time.Time, err error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return "", committed, err
	}
	committed = time.Now()
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			committed, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return strings.Trim(info.Main.Version, "()"), committed, err
}

// readEntries reads the files and, recursively, the directories listed in names from files. It skips Go source files.
func readEntries(files fs.FS, names []string) (entries []entry, err error) {
	for _, name := range names {
		err = fs.WalkDir(files, name, func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() || strings.HasSuffix(path, ".go") {
				return err
			}
			data, err := fs.ReadFile(files, path)
			mode := fs.FileMode(0o644)
			if bytes.HasPrefix(data, []byte("#!")) {
				mode = 0o755
			}
			entries = append(entries, entry{path, mode, data})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}
