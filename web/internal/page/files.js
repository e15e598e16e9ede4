// File upload and download. Only files that the user selects are read or written.

import { createElement } from "./dom.js";

/**
 * Returns the entries of `files` whose names are in `names`.
 * @param {Record<string, string>} files
 * @param {string[]} names
 */
export function selectFiles(files, names) {
  return Object.fromEntries(Object.entries(files).filter(([name]) => names.includes(name)));
}

/**
 * Creates a file picker button that calls `onfile` with each file's name and base64 content.
 * @param {string} label
 * @param {number} maxBytes
 * @param {(name: string, content: string) => Promise<unknown>} onfile
 * @param {(error: unknown) => void} onerror
 */
export function createUploadButton(label, maxBytes, onfile, onerror) {
  const input = createElement("input", { type: "file", multiple: true, className: "unseen", onchange: () => readFiles().catch(onerror) });
  async function readFiles() {
    const files = [...(input.files ?? [])];
    input.value = ""; // so that selecting the same file again fires a change event
    for (const file of files) {
      if (file.size > maxBytes) {
        throw new Error(`${file.name} has ${file.size} bytes, which exceeds the playground's limit of ${maxBytes / 1e6} MB. The simulate command accepts larger files.`);
      }
      await onfile(file.name, encodeBase64(await file.arrayBuffer()));
    }
  }
  return createElement("label", { className: "button" }, label, input);
}

/**
 * @param {string} name
 * @param {BlobPart} content
 */
export function downloadFile(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  createElement("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {ArrayBuffer} bytes */
export function encodeBase64(bytes) {
  const chunkSize = 8192; // below the argument count limit of a function call
  const parts = Array.from({ length: Math.ceil(bytes.byteLength / chunkSize) }, (_, i) => new Uint8Array(bytes.slice(i * chunkSize, (i + 1) * chunkSize)));
  return btoa(parts.map((part) => Reflect.apply(String.fromCharCode, null, part)).join(""));
}

/** @param {string} text */
export function decodeBase64(text) {
  return Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
}
