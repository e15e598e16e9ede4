package proof

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Placeholder addresses in the proxies' config files. A run replaces each with a free port.
const (
	placeholderProxyAddress = "127.0.0.1:8080"
	firstReplicaPort        = 9001
)

// findProxyExecutable returns the path of the proxy named by the prefix of config, such as nginx-two-tries.conf.
// Debian installs both proxies in /usr/sbin, which by default is only in root's PATH.
func findProxyExecutable(config string) (string, error) {
	name, _, _ := strings.Cut(config, "-")
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("executable %s is not in PATH or /usr/sbin: on Debian, run apt-get install haproxy nginx-light", name)
}

// startProxy starts HAProxy or nginx in front of replicas, as a single process with its own temporary directory.
func startProxy(ctx context.Context, config string, replicas []link) (proxyLink link, stop func() error, err error) {
	executable, err := findProxyExecutable(config)
	if err != nil {
		return link{}, nil, err
	}
	listener, proxyLink, err := listenOnLoopback(ctx)
	if err != nil {
		return link{}, nil, err
	}
	_ = listener.Close() // the listener only served to allocate a free port
	directory, err := os.MkdirTemp("", "retrystorm-proxy-")
	if err != nil {
		return link{}, nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(directory)
		}
	}()
	file := filepath.Join(directory, config)
	if err := writeProxyConfig(file, proxyLink, replicas); err != nil {
		return link{}, nil, err
	}
	args := []string{"-db", "-f", file}
	if strings.HasPrefix(config, "nginx") {
		args = []string{"-p", directory, "-c", file, "-e", "error.log", "-g", "daemon off; master_process off; pid nginx.pid;"}
	}
	var output bytes.Buffer
	proxy := exec.Command(executable, args...)
	proxy.Stderr = &output
	if err := proxy.Start(); err != nil {
		return link{}, nil, err
	}
	stop = func() error {
		_ = proxy.Process.Kill() // the process may have exited already
		waitErr := proxy.Wait()
		if proxy.ProcessState.Exited() { // false if Kill terminated it
			return errors.Join(fmt.Errorf("%s exited before the run ended:\n%s", executable, output.Bytes()), waitErr, os.RemoveAll(directory))
		}
		return os.RemoveAll(directory)
	}
	if err := waitUntilListening(ctx, proxyLink); err != nil {
		return link{}, nil, fmt.Errorf("%s did not start: %w", executable, errors.Join(err, stop()))
	}
	return proxyLink, stop, nil
}

// writeProxyConfig copies the config with the base name of file from cases/ to file, and substitutes the addresses of proxyLink
// and replicas.
func writeProxyConfig(file string, proxyLink link, replicas []link) error {
	text, err := caseFiles.ReadFile("cases/" + filepath.Base(file))
	if err != nil {
		return err
	}
	addresses := []string{placeholderProxyAddress, proxyLink.address}
	for i, target := range replicas {
		addresses = append(addresses, fmt.Sprintf("127.0.0.1:%d", firstReplicaPort+i), target.address)
	}
	if serverCount := bytes.Count(text, []byte("127.0.0.1:")) - 1; serverCount != len(replicas) {
		return fmt.Errorf("%s lists %d servers, expected %d to match service.replicas", filepath.Base(file), serverCount, len(replicas))
	}
	return os.WriteFile(file, []byte(strings.NewReplacer(addresses...).Replace(string(text))), 0o600)
}

func waitUntilListening(ctx context.Context, target link) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		conn, err := target.dial(ctx)
		if err == nil {
			return conn.Close()
		}
		if !sleepWithContext(ctx, 10*time.Millisecond) {
			return err
		}
	}
}

// readProxyVersion returns the first line of the proxy's -v output, without the URL.
func readProxyVersion(ctx context.Context, config string) (string, error) {
	executable, err := findProxyExecutable(config)
	if err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, executable, "-v").CombinedOutput()
	line, _, _ := strings.Cut(string(out), "\n")
	version, _, _ := strings.Cut(line, " - ")
	return version, err
}
