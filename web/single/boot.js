// Decompresses the embedded assets and starts the page. It is appended to the Brotli decoder in one module.

/** @param {string} name */
function decompressAsset(name) {
  return BrotliDecode(decodeBytes(document.getElementById(`packed-${name}`)?.textContent ?? ""));
}

/**
 * Decodes `text` as pack.go encodes it, with seven bits per character.
 * @param {string} text
 */
function decodeBytes(text) {
  const bytes = new Int8Array(Math.floor((7 * text.length) / 8));
  for (let i = 0, length = 0, bits = 0, bitCount = 0; i < text.length; i++) {
    bits = (bits << 7) | (text.charCodeAt(i) & 0x7f);
    bitCount += 7;
    if (bitCount < 8) continue;
    bitCount -= 8;
    bytes[length++] = bits >> bitCount;
  }
  return bytes;
}

/** @type {Record<string, string>} */
const scripts = JSON.parse(new TextDecoder().decode(decompressAsset("scripts")));
/** @type {Record<string, string>} */
const scriptURLs = {};

/**
 * Returns a blob URL for the script `name`. Blob URLs cannot resolve "./", so imports are rewritten to blob URLs.
 * @param {string} name
 * @returns {string}
 */
function getScriptURL(name) {
  const rewriteImports = () => scripts[name].replace(/(?<=^import .* from ")[^"]+/gm, getScriptURL);
  return (scriptURLs[name] ??= URL.createObjectURL(new Blob([name.startsWith("./") ? rewriteImports() : scripts[name]], { type: "text/javascript" })));
}

import(getScriptURL("./single.js")).then((page) => page.startSingleFile(getScriptURL, () => decompressAsset("engine")));
