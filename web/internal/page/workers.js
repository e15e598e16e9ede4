// Runs the engine as WebAssembly, one call at a time in each Worker.
//
// A running simulation blocks its Worker's event loop, so it cannot receive a cancellation message.
// A stale call is cancelled by terminating its Worker, which also frees its memory. A pool of idle
// Workers removes the startup latency from the next call.

/** @import {Transport} from "./types.js" */

const SPARE_WORKER_COUNT = 2;

/**
 * @param {string} script the URL of the Worker's code
 * @param {WebAssembly.Module} module
 * @returns {Transport}
 */
export function createWorkerTransport(script, module) {
  const startWorker = () => {
    const worker = new Worker(script);
    worker.postMessage(module);
    return worker;
  };
  const idle = Array.from({ length: SPARE_WORKER_COUNT }, startWorker);

  return (name, body, signal, onLine) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const worker = idle.pop() ?? startWorker();
      /** @param {unknown} reason */
      const terminateWorker = (reason) => {
        signal.removeEventListener("abort", handleAbort);
        worker.terminate();
        if (idle.length < SPARE_WORKER_COUNT) idle.unshift(startWorker());
        reject(reason);
      };
      const handleAbort = () => terminateWorker(signal.reason);
      signal.addEventListener("abort", handleAbort);
      worker.onerror = (event) => terminateWorker(new Error(`The engine's Worker failed during the API call “${name}”: ${event.message}`));
      worker.onmessage = ({ data }) => {
        if (data !== null) return onLine(data);
        signal.removeEventListener("abort", handleAbort);
        idle.push(worker);
        resolve();
      };
      worker.postMessage({ name, body });
    });
}
