// Encodes the playground state as a URL fragment: "v3." followed by deflated JSON in base64url.
// Versions differ only in the scenario format, which has the same number.

import { decodeBase64, encodeBase64 } from "./files.js";

/** @import {State} from "./types.js" */

export const VERSION = 3;
/** The maximum decompressed size of a link, equal to the engine's request size limit. */
const MAX_BYTES = 8_000_000;

/** @param {State} state */
export async function encodeLink(state) {
  const compressed = new Blob([JSON.stringify(state)]).stream().pipeThrough(new CompressionStream("deflate"));
  const text = encodeBase64(await new Response(compressed).arrayBuffer());
  return `v${VERSION}.${text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/**
 * @param {string} fragment
 * @returns {Promise<{version: number, state: State}>} rejected with a message for the user
 */
export async function decodeLink(fragment) {
  const [, version, text] = /^v(\d+)\.([\w-]*)/.exec(fragment) ?? [];
  if (Number(version) > VERSION) throw new Error(`The link has format version ${version}, expected at most ${VERSION}. Open it in a newer release of retrystorm.`);
  try {
    const bytes = decodeBase64(text.replaceAll("-", "+").replaceAll("_", "/"));
    const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(createSizeLimiter(MAX_BYTES));
    return { version: Number(version), state: validateState(await new Response(json).json()) };
  } catch (cause) {
    throw new Error(`The link is corrupt or truncated: its fragment of ${fragment.length} characters is not a valid encoded state.`, { cause });
  }
}

/** @param {number} remainingBytes */
function createSizeLimiter(remainingBytes) {
  return new TransformStream({
    transform(chunk, out) {
      remainingBytes -= chunk.length;
      if (remainingBytes < 0) throw new RangeError(`decompressed link exceeds ${MAX_BYTES} bytes`);
      out.enqueue(chunk);
    },
  });
}

/**
 * Returns `state`, or throws if a value is not a string. The engine validates the contents of the strings.
 * @param {State} state
 */
function validateState(state) {
  const { files = {}, map = {}, plan = {}, advise = {}, fit = {}, ...rest } = state;
  const texts = [state.name, state.yaml, ...[files, map, plan, advise, fit, rest].flatMap(Object.values)];
  if (!texts.every((text) => typeof text === "string")) throw new TypeError("link state has a non-string value, expected only strings");
  return state;
}
