/** The Go runtime, defined in wasm_exec.js. */
declare class Go {
  importObject: WebAssembly.Imports;
  run(instance: WebAssembly.Instance): Promise<void>;
}

/** Runs the API call `name` with the JSON `request`. Defined by the command web/worker. */
declare function retrystormCall(name: string, request: string, onLine: (line: string) => void, ondone: () => void): void;

/** Decompresses `compressed`. Defined in third_party/brotli. */
declare function BrotliDecode(compressed: Int8Array): Int8Array<ArrayBuffer>;
