package browsertest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// firefoxPrefs selects an ephemeral Marionette port, disables download prompts and disables DNS.
const firefoxPrefs = `user_pref("marionette.port", 0);
user_pref("browser.download.folderList", 2);
user_pref("browser.download.dir", %q);
user_pref("browser.download.alwaysOpenPanel", false);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("ui.prefersReducedMotion", 1);
`

// Firefox is a headless Firefox with one tab. Its methods call tb.Fatal on an error.
// It uses the built-in Marionette protocol, which sends WebDriver commands as length-prefixed JSON arrays.
type Firefox struct {
	tb                testing.TB
	conn              net.Conn
	replies           *bufio.Reader
	commandCount      int
	downloadDirectory string
}

// OpenFirefox starts Firefox, and stops it when the test ends. Without Firefox on PATH it skips the test, unless CI is true.
func OpenFirefox(tb testing.TB) *Firefox {
	tb.Helper()
	program := findBrowser(tb, "firefox-esr", "firefox")
	f := &Firefox{tb: tb, downloadDirectory: tb.TempDir()}
	profile := tb.TempDir()
	f.requireNoError(os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxPrefs, f.downloadDirectory), 0o600))
	cmd := exec.Command(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
	cmd.Env = append(os.Environ(), "HOME="+profile)
	f.requireNoError(cmd.Start())
	tb.Cleanup(func() {
		if f.conn == nil || f.sendCommand("Marionette:Quit", map[string]any{}) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait() // Wait returns an error if the process was killed.
	})

	var port []byte
	pollUntil(tb, "Firefox's Marionette port", func() bool {
		port, _ = os.ReadFile(filepath.Join(profile, "MarionetteActivePort")) // The file does not exist until Firefox listens.
		return len(port) > 0
	})
	var err error
	f.conn, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	f.requireNoError(err)
	f.replies = bufio.NewReader(f.conn)
	f.receiveMessage() // Discard the handshake message.
	f.runCommand("WebDriver:NewSession", map[string]any{})
	f.runCommand("WebDriver:SetTimeouts", map[string]any{"script": waitTimeout.Milliseconds()})
	return f
}

func (f *Firefox) requireNoError(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func (f *Firefox) sendCommand(name string, parameters map[string]any) error {
	f.commandCount++
	message, err := json.Marshal([]any{0, f.commandCount, name, parameters})
	if err == nil {
		_, err = fmt.Fprintf(f.conn, "%d:%s", len(message), message)
	}
	return err
}

func (f *Firefox) receiveMessage() []byte {
	f.tb.Helper()
	prefix, err := f.replies.ReadString(':')
	f.requireNoError(err)
	length, err := strconv.Atoi(strings.TrimSuffix(prefix, ":"))
	f.requireNoError(err)
	message := make([]byte, length)
	_, err = io.ReadFull(f.replies, message)
	f.requireNoError(err)
	return message
}

// runCommand sends the Marionette command name with parameters, and returns the value field of its response.
func (f *Firefox) runCommand(name string, parameters map[string]any) any {
	f.tb.Helper()
	f.requireNoError(f.sendCommand(name, parameters))
	var failure any
	var result struct{ Value any }
	f.requireNoError(json.Unmarshal(f.receiveMessage(), &[]any{nil, nil, &failure, &result}))
	if failure != nil {
		f.tb.Fatalf("Marionette command %s with parameters %v failed: %v", name, parameters, failure)
	}
	return result.Value
}

// LoadURL navigates to address through about:blank, which forces a full page load.
func (f *Firefox) LoadURL(address string) {
	f.tb.Helper()
	f.runCommand("WebDriver:Navigate", map[string]any{"url": "about:blank"})
	f.runCommand("WebDriver:Navigate", map[string]any{"url": address})
}

// Eval returns the value of a JavaScript expression as a string, and awaits it if it is a promise.
func (f *Firefox) Eval(expression string) string {
	f.tb.Helper()
	return fmt.Sprint(f.runCommand("WebDriver:ExecuteScript", map[string]any{"script": "return " + expression, "args": []any{}}))
}

// WaitUntil polls the JavaScript expression until it is truthy, and fails the test after waitTimeout.
func (f *Firefox) WaitUntil(expression string) {
	f.tb.Helper()
	pollUntil(f.tb, expression, func() bool { return f.Eval("Boolean("+expression+")") == "true" })
}

// ClickElement clicks the first element that matches selector, a CSS selector.
func (f *Firefox) ClickElement(selector string) {
	f.tb.Helper()
	reference, _ := f.runCommand("WebDriver:FindElement", map[string]any{"using": "css selector", "value": selector}).(map[string]any)
	for _, id := range reference { // The map has one entry.
		f.runCommand("WebDriver:ElementClick", map[string]any{"id": id})
	}
}

// TakeDownload waits for the download of the file name, moves it to a temporary directory, and returns the new path.
func (f *Firefox) TakeDownload(name string) string {
	f.tb.Helper()
	path := filepath.Join(f.downloadDirectory, name)
	pollUntil(f.tb, "the download of "+name, func() bool {
		info, err := os.Stat(path) // The file is empty until the download completes.
		return err == nil && info.Size() > 0
	})
	destination := filepath.Join(f.tb.TempDir(), name)
	f.requireNoError(os.Rename(path, destination))
	return destination
}
