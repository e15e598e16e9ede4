// The entry point of the single-file build, which runs the engine in Workers.

import { startApp } from "./app.js";
import { createElement } from "./dom.js";
import { createWorkerTransport } from "./workers.js";

/**
 * @param {(name: string) => string} getScriptURL returns the URL of an embedded script
 * @param {() => BufferSource} getEngineBytes returns the engine's WebAssembly binary
 */
export function startSingleFile(getScriptURL, getEngineBytes) {
  const loadScript = (/** @type {string} */ id) => new Promise((onload) => document.head.append(createElement("script", { id, src: getScriptURL(id), async: false, onload })));
  return startApp(async () => {
    const [, , module] = await Promise.all([loadScript("echarts"), loadScript("charts"), WebAssembly.compile(getEngineBytes())]);
    return createWorkerTransport(getScriptURL("worker"), module);
  });
}
