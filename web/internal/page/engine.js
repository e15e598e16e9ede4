// The client of the engine (the Go package api), which runs in an HTTP server or in a Worker.

import { selectFiles } from "./files.js";

/** @import {Calls, Message, Problem, Source, Transport} from "./types.js" */

/** An error returned by the engine, with the scenario's line number if known. */
export class EngineError extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.line = problem.line;
  }
}

export class Engine {
  #transport;

  /** @param {Transport} transport */
  constructor(transport) {
    this.#transport = transport;
  }

  /**
   * Calls the API method `name`. An attached file is sent only after the engine lists it in required_files.
   * @template {keyof Calls} Name
   * @param {Name} name
   * @param {Calls[Name]["request"]} request
   * @param {object} [options]
   * @param {AbortSignal} [options.signal] cancels the call
   * @param {(reply: Calls[Name]["reply"]) => void} [options.onpartial]
   * @param {(fraction: number) => void} [options.onprogress]
   * @returns {Promise<Calls[Name]["reply"]>}
   */
  async callAPI(name, request, { signal = new AbortController().signal, onpartial, onprogress } = {}) {
    const { files = {}, ...fields } = /** @type {Partial<Source>} */ (request);
    let withheld = Object.keys(files);
    /** @type {string[]} */
    const required = [];
    /** @type {Message} */
    let lastMessage;
    do {
      lastMessage = {};
      await this.#transport(name, JSON.stringify({ ...fields, files: selectFiles(files, required), withheld }), signal, (line) => {
        if (signal.aborted) return;
        lastMessage = JSON.parse(line);
        if (lastMessage.progress !== undefined) onprogress?.(lastMessage.progress);
        if (lastMessage.partial) onpartial?.(lastMessage.partial);
      });
      signal.throwIfAborted();
      required.push(...(lastMessage.required_files ?? []));
      withheld = withheld.filter((file) => !required.includes(file));
    } while (lastMessage.required_files);
    if (lastMessage.reply) return lastMessage.reply;
    throw new EngineError(lastMessage.problem ?? { message: `The response to the API call “${name}” ended without a reply or an error.` });
  }
}

/** @type {Transport} */
export async function sendHTTPRequest(name, body, signal, onLine) {
  /** @type {(cause: unknown) => never} */
  const throwNetworkError = (cause) => {
    signal.throwIfAborted();
    throw new Error(`The server at ${location.host} is unreachable. Check that “simulate serve” is running.`, { cause });
  };
  const response = await fetch(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal }).catch(throwNetworkError);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let remainder = ""; ; ) {
    const { done, value } = await reader.read().catch(throwNetworkError);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = remainder + lines[0];
    remainder = lines.pop() ?? "";
    lines.forEach(onLine);
  }
}
