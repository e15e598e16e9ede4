package main

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/analysis/importyaml"
	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/internal/format/outfile"
	"example.com/retrystorm/internal/importer/retryconfig"
)

// configExtensions lists the file extensions that the import subcommand reads from a directory.
var configExtensions = []string{".yaml", ".yml", ".json", ".properties", ".conf", ".cfg"}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE[#ENTRY]...",
		Short: "Turn proxy, mesh, gRPC or Resilience4j configs into keys for a scenario",
		Long: `Print the retry policies in configs of gRPC, Envoy, Istio, the Gateway API, nginx, HAProxy
or Resilience4j as a strategies block, and a Kubernetes Deployment as a service block.
A FILE may be a directory, or - for standard input. All are read together, as the real system
would join them. Comments name the active defaults, what is not modelled and what is ignored.`,
		Example: `  simulate import nginx.conf
  simulate import service-config.json#Commit -o strategies.yaml
  simulate import manifests/
  helm template . | simulate import -`,
		Args: cobra.MinimumNArgs(1),
	}
	out := &output{cmd: cmd}
	path := cmd.Flags().StringP("output", "o", outfile.Stdout, "write the keys to `FILE`, as YAML")
	entry := cmd.Flags().String("entry", "", "print only the entry or workload with this `NAME`, as FILE#NAME does")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := readConfigs(out, args, *entry)
		if err != nil {
			return err
		}
		text, err := importyaml.FormatYAML(config)
		if err != nil {
			return err
		}
		if err := out.validatePath(*path); err != nil {
			return err
		}
		return outfile.Write(cmd.Context(), outfile.File{Path: *path, Data: text})
	}
	return cmd
}

// readConfigs merges the files, directories and standard input in args into one config. If entry or a FILE#ENTRY argument names
// an entry, only that entry is returned.
func readConfigs(out *output, args []string, entry string) (*retryconfig.Config, error) {
	var paths []string
	for _, arg := range args {
		path, name, _ := strings.Cut(arg, "#")
		if name != "" && entry != "" && name != entry {
			return nil, input.Errorf("entries %s and %s are both selected, expected at most one: omit the entry to import all", input.Quote(entry), input.Quote(name))
		} else if name != "" {
			entry = name
		}
		found, err := findConfigPaths(path)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	var files []retryconfig.File
	seen := map[string]bool{}
	size := 0
	for _, path := range paths {
		if seen[filepath.Clean(path)] || size > retryconfig.MaxBytes { // retryconfig.Read rejects a total size above MaxBytes.
			continue
		}
		seen[filepath.Clean(path)] = true
		file, err := readConfig(out, path)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
		size += len(file.Data)
	}
	config, err := retryconfig.Read(files...)
	if err != nil || entry == "" {
		return config, err
	}
	return config.SelectConfigByName(entry)
}

func readConfig(out *output, path string) (retryconfig.File, error) {
	if path == stdinPath {
		stdin := io.LimitReader(out.inputs.openStdin(), retryconfig.MaxBytes+1)
		data, err := runCancelableOperation(out.cmd.Context(), func() ([]byte, error) { return io.ReadAll(stdin) })
		return retryconfig.File{Name: "stdin", Data: data}, input.WrapWithFile("stdin", err)
	}
	data, err := out.readFile(path, retryconfig.MaxBytes)
	return retryconfig.File{Name: path, Data: data}, err
}

// findConfigPaths returns the non-hidden config files under root, recursively, or root itself if it is not a directory.
func findConfigPaths(root string) (paths []string, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, nil //nolint:nilerr // readConfig reports the error.
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		hidden := path != "." && strings.HasPrefix(filepath.Base(path), ".")
		switch {
		case err != nil:
			return err
		case hidden && d.IsDir():
			return fs.SkipDir
		case hidden || d.IsDir():
		case slices.Contains(configExtensions, strings.ToLower(filepath.Ext(path))), filepath.Base(filepath.Dir(path)) == "sites-enabled":
			paths = append(paths, filepath.Join(root, path))
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = input.Errorf("has no config file, expected at least one with the extension %s", input.FormatList(configExtensions, "or"))
	}
	return paths, input.WrapWithFile(root, err)
}
