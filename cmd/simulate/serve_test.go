package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"example.com/retrystorm/internal/config/input"
)

func TestServeListensOnLoopbackUntilInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout, w := io.Pipe()
	root := newRootCommand(w)
	root.SetArgs([]string{"serve", "--addr", ":0", "--no-open"})
	ended := make(chan error, 1)
	go func() { ended <- executeCommand(ctx, root); w.Close() }()

	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(line)
	response, err := http.Get(address)
	if err != nil {
		t.Fatalf("GET failed for the address in %q: %v", line, err)
	}
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), "Playground") {
		t.Errorf("got %.200s, expected a page containing Playground", page)
	}
	interrupt()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestListenValidatesAddressAndDefaultsToLoopback(t *testing.T) {
	for _, addr := range []string{"8080", "127.0.0.1", "127.0.0.1:99999", "http://127.0.0.1:8080"} {
		if _, err := listenTCP(addr); !input.IsInvalid(err) {
			t.Errorf("%s: got %v, expected an input error", addr, err)
		}
	}
	first, err := listenTCP(":0")
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if !first.Addr().(*net.TCPAddr).IP.IsLoopback() {
		t.Errorf("got %s for an empty host, expected a loopback address", first.Addr())
	}
	if _, err := listenTCP(first.Addr().String()); err == nil || !strings.Contains(err.Error(), "choose another") {
		t.Errorf("got %v for a port in use, expected an error that suggests --addr", err)
	}
}
