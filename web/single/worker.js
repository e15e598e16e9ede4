// The Worker script for page/workers.js. It is appended to Go's wasm_exec.js in one script.
// The first message contains the engine's WebAssembly.Module, and each later message contains an API call.

self.onmessage = ({ data: module }) => {
  const go = new Go();
  // The engine exits only on a crash, such as running out of memory.
  const reportCrash = (/** @type {unknown} */ error) => reportError(error ?? new Error("the WebAssembly instance exited, possibly out of memory"));
  const started = WebAssembly.instantiate(/** @type {WebAssembly.Module} */ (module), go.importObject).then((instance) => {
    go.run(instance).then(reportCrash, reportCrash);
  });
  self.onmessage = ({ data: { name, body } }) =>
    started.then(() => retrystormCall(name, body, (line) => postMessage(line), () => postMessage(null))).catch(reportCrash);
};
