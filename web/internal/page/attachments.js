// The list of files attached to the scenario, with the engine's inspection result for each.

import { createButton, createElement, createKeyedList } from "./dom.js";
import { downloadFile, decodeBase64 } from "./files.js";

/** @import {Engine} from "./engine.js" */
/** @import {Session} from "./session.js" */
/** @import {Contents} from "./types.js" */

export class Attachments {
  element = createElement("ul", { className: "attached" });
  /** @type {Map<string, {data: string, contents?: Contents}>} keyed by file name */
  #inspected = new Map();
  #renderList = createKeyedList(this.element, (/** @type {string} */ name) => name, (name) => this.#createRow(name));
  #engine;
  #session;
  #oninspected;

  /**
   * @param {Engine} engine
   * @param {Session} session
   * @param {() => void} oninspected called when the inspection of a file completes
   */
  constructor(engine, session, oninspected) {
    this.#engine = engine;
    this.#session = session;
    this.#oninspected = oninspected;
  }

  get #files() {
    return this.#session.source.files ?? {};
  }

  /** The names of the retry policies in the attached files, as values for the `use` key. */
  get strategies() {
    return Object.keys(this.#files).flatMap((name) => this.#inspected.get(name)?.contents?.strategies ?? []);
  }

  /** Whether any attached file contains a load test, a histogram or traces. */
  get hasMeasurements() {
    return Object.keys(this.#files).some((name) => this.#inspected.get(name)?.contents?.measurements);
  }

  /** @type {(name: string, data: string) => Promise<void>} */
  addFile(name, data) {
    return this.#session.updateSource(({ files }) => ({ files: { ...files, [name]: data } }));
  }

  updateView() {
    for (const [name, data] of Object.entries(this.#files)) {
      if (this.#inspected.get(name)?.data !== data) this.#inspectFile(name, data);
    }
    this.#renderList(Object.keys(this.#files));
  }

  /** @type {(name: string, data: string) => Promise<void>} */
  async #inspectFile(name, data) {
    /** @type {{data: string, contents?: Contents}} */
    const entry = { data };
    this.#inspected.set(name, entry);
    try {
      entry.contents = await this.#engine.callAPI("inspect", { name, data });
      this.#oninspected();
    } catch {
      this.#inspected.delete(name); // The session reports an unreachable engine, and the next updateView() retries.
    }
  }

  /** @param {string} name */
  #createRow(name) {
    const save = createButton(name, () => downloadFile(name, decodeBase64(this.#files[name])), "link download");
    save.title = `Download ${name}`;
    const getOtherFiles = () => Object.fromEntries(Object.entries(this.#files).filter(([other]) => other !== name));
    const detach = createButton("Detach", () => this.#session.updateSource(() => ({ files: getOtherFiles() })), "link detach");
    detach.ariaLabel = `Detach ${name}`;
    const helpText = createElement("p", { className: "help" });
    return {
      element: createElement("li", {}, save, detach, helpText),
      updateView: () => {
        const contents = this.#inspected.get(name)?.contents;
        helpText.textContent = contents ? formatUsageHelp(contents) : "";
      },
    };
  }
}

/** @param {Contents} contents */
function formatUsageHelp({ strategies, measurements }) {
  if (measurements) return "Measurements: the Fit tab makes a scenario of them.";
  if (strategies.length > 0) return "Retry policies: add one under Strategies.";
  return "To use it as traffic, select the clients, and set their rate to “from a file”.";
}
