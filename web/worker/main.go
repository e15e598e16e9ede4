//go:build js && wasm

// Worker is the playground's engine as WebAssembly. It exports one function to a Web Worker, retrystormCall(name, request,
// online, ondone), which produces the same response lines as the server.
package main

import (
	"context"
	"runtime/debug"
	"syscall/js"
	"time"

	"example.com/retrystorm/web/internal/api"
)

func main() {
	// The garbage collector runs on the only thread, and with the default GOGC the small heap triggers it several times per call.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(2 * api.MaxLiveBytes)
	js.Global().Set("retrystormCall", js.FuncOf(func(_ js.Value, args []js.Value) any {
		go func() {
			api.Call(context.Background(), lineWriter{args[2]}, args[0].String(), []byte(args[1].String()))
			args[3].Invoke()
		}()
		return nil
	}))
	select {}
}

// lineWriter passes each write to the JavaScript callback onLine, and then yields to the Worker's event loop. Chromium
// terminates an idle Worker immediately, but a busy one only after 2 s.
type lineWriter struct{ onLine js.Value }

func (l lineWriter) Write(line []byte) (int, error) {
	l.onLine.Invoke(string(line))
	time.Sleep(time.Millisecond)
	return len(line), nil
}
