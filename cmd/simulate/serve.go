package main

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/web"
)

const loopback = "127.0.0.1"

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "serve",
		Short:             "Open the lesson and the playground in a browser",
		Example:           "  simulate serve\n  simulate serve --addr 127.0.0.1:9000 --no-open",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addr := cmd.Flags().String("addr", loopback+":8080", "the listen address, as `HOST:PORT`; port 0 selects a free port")
	noOpen := cmd.Flags().Bool("no-open", false, "print the address, and start no browser")
	cmd.RunE = func(*cobra.Command, []string) error {
		listener, err := listenTCP(*addr)
		if err != nil {
			return err
		}
		defer listener.Close()
		address := *listener.Addr().(*net.TCPAddr)
		if !address.IP.IsLoopback() {
			printWarnings("anyone who can reach " + address.String() + " can run simulations on this machine")
		}
		if address.IP.IsUnspecified() {
			address.IP = net.ParseIP(loopback)
		}
		url := "http://" + address.String() + "/"
		if _, err := fmt.Fprintf(cmd.OutOrStdout(), "The playground is at %s (Ctrl-C stops it)\n", url); err != nil {
			return err
		}
		if !*noOpen && isTerminal(os.Stdout) {
			browser.Stdout, browser.Stderr = io.Discard, io.Discard
			go browser.OpenURL(url) //nolint:errcheck // If no browser starts, the user can open the printed URL.
		}
		return web.Serve(cmd.Context(), listener)
	}
	return cmd
}

// listenTCP listens on addr. An empty host means the loopback interface, not all interfaces.
func listenTCP(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return nil, input.Errorf("--addr: %s is not HOST:PORT, such as %s:8080", input.Quote(addr), loopback)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, loopback), port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr, such as --addr %s:0 for any free port", err, loopback)
	}
	return listener, nil
}
