// The playground state and its mutations. The engine performs all YAML edits.

import { getErrorMessage } from "./dom.js";
import { createDraft, isSameSource, extractSource, loadWorkspace } from "./drafts.js";
import { EngineError } from "./engine.js";
import { selectFiles } from "./files.js";

/** @import {Draft, Workspace} from "./drafts.js" */
/** @import {Engine} from "./engine.js" */
/** @import {Catalogue, Edit, Form, Problem, Source, State} from "./types.js" */

const DEFAULT_SCENARIO = "recovery";

export class Session {
  /** @type {Workspace["id"]} */
  id;
  /** @type {Map<string, Draft>} */
  drafts;
  /** @type {Draft} */
  draft;
  /** @type {Workspace["layout"]} the active view and panel */
  layout;
  /** @type {Form | undefined} the form of the last valid source */
  form;
  /** @type {Problem | undefined} the validation error of the current source */
  problem;
  /** @type {Map<string, {value: string, message: string}>} typed values that the engine rejected, by key */
  rejected = new Map();
  /** @type {(() => void) | undefined} submits unsubmitted input. enqueueTask calls it before each task. */
  flushInput;

  #engine;
  #onchange;
  /** @type {string[]} the attached files that the scenario uses, from the last validation */
  #usedFiles = [];
  /** @type {Promise<unknown>} serializes edits, because each applies to the result of the previous one */
  #queue = Promise.resolve();
  /** @type {{latest?: Edit[]} | undefined} the drag token of the last change */
  #drag;

  /**
   * @param {Engine} engine
   * @param {Catalogue} catalogue
   * @param {() => void} onchange called after any operation that may change the state
   */
  constructor(engine, catalogue, onchange) {
    this.#engine = engine;
    this.#onchange = onchange;
    const stored = loadWorkspace();
    this.id = stored?.id || String(Math.random());
    const drafts = [...catalogue.scenarios.map((source) => createDraft(source.name, source)), ...(stored?.drafts ?? [])];
    this.drafts = new Map(drafts.map((draft) => [draft.id, draft]));
    this.draft = this.drafts.get(stored?.current ?? "") ?? this.drafts.get(DEFAULT_SCENARIO) ?? drafts[0];
    this.layout = stored?.layout ?? {};
  }

  get source() {
    return this.draft.source;
  }

  /** @returns {State} the state to encode in a link. It omits unused files and the Fit view, which reads them. */
  get state() {
    const { view, panel } = this.layout;
    const files = this.#usedFiles.length > 0 ? selectFiles(this.source.files ?? {}, this.#usedFiles) : undefined;
    return { ...this.source, files, view: view === "fit" ? undefined : view, panel, ...this.draft.choices, fit: undefined };
  }

  /** Whether the current scenario is valid and has no rejected values. */
  get runnable() {
    return this.form !== undefined && this.problem === undefined && this.rejected.size === 0;
  }

  /** Resolves when all pending input and edits are applied or rejected. */
  waitUntilIdle() {
    return this.#enqueueTask(async () => {});
  }

  /**
   * Validates the draft `id` and sets it as the current draft.
   * @param {string} id
   */
  selectDraft(id) {
    return this.#enqueueTask(async () => {
      const draft = this.drafts.get(id) ?? this.draft;
      await this.#validateSource(draft.source);
      if (draft !== this.draft) this.rejected.clear();
      this.draft = draft;
    });
  }

  /**
   * Opens the scenario in `state`, even if invalid. Creates a draft unless one has the same source.
   * @param {State} state
   * @param {string} from the origin, used as an ID suffix if a draft has the same name
   */
  openScenario(state, from) {
    const { name, yaml, files, view, panel, ...choices } = state;
    let draft = [this.draft, ...this.drafts.values()].find(({ source }) => isSameSource(source, state));
    if (!draft) {
      let id = name || from;
      for (let n = 1; this.drafts.has(id); n++) id = n === 1 ? `${name} (${from})` : `${name} (${from} ${n})`;
      draft = createDraft(id, { name, yaml, files });
      this.drafts.set(id, draft);
    }
    draft.choices = choices;
    this.layout = { view, panel };
    return this.selectDraft(draft.id);
  }

  /**
   * Applies `computeChange` to the YAML or the files as one undo step. The result is stored even if it is invalid.
   * @param {(source: Source) => Partial<Source>} computeChange
   */
  updateSource(computeChange) {
    return this.#enqueueTask(async () => {
      const source = extractSource({ ...this.source, ...computeChange(this.source) });
      await this.#validateSource(source);
      if (source.yaml !== this.source.yaml) this.rejected.clear();
      this.#commitSource(source);
    });
  }

  resetDraft() {
    this.discardRejectedValues();
    return this.updateSource(() => this.draft.original);
  }

  /**
   * Applies `edits` as one undo step. If the engine returns an error, rejects and leaves the state unchanged.
   * @param {Edit[]} edits
   */
  submitEdits(...edits) {
    return this.#enqueueTask(() => this.#applyEdits(edits));
  }

  /**
   * Sets `key` to `value`, or clears it if `value` is empty. An invalid value is stored in `rejected`.
   * @param {string} key
   * @param {string} value
   * @param {{latest?: Edit[]}} drag a token common to all updates of one slider drag, which form one undo step
   */
  setValue(key, value, drag = {}) {
    /** @type {Edit[]} */
    const edits = [{ action: "set", key, value }];
    drag.latest = edits;
    return this.#enqueueTask(async () => {
      if (drag.latest !== edits) return; // superseded by a later update of the same drag
      await this.#applyEdits(edits, drag).catch((error) => this.rejected.set(key, { value, message: getErrorMessage(error) }));
    });
  }

  /** @param {string} [key] if omitted, discards all rejected values */
  discardRejectedValues(key) {
    return this.#enqueueTask(async () => (key ? this.rejected.delete(key) : this.rejected.clear()));
  }

  /** Discards the rejected values if there are any, and otherwise reverts the last change. */
  undoChange() {
    return this.#enqueueTask(async () => (this.rejected.size > 0 ? this.rejected.clear() : this.#moveHistoryEntry(this.draft.undo, this.draft.redo)));
  }

  redoChange() {
    return this.#enqueueTask(() => this.#moveHistoryEntry(this.draft.redo, this.draft.undo));
  }

  /** @param {Workspace["layout"]} layout */
  updateLayout(layout) {
    this.layout = { ...this.layout, ...layout };
    this.#onchange();
  }

  /** @param {Draft["choices"]} choices */
  updateChoices(choices) {
    this.draft.choices = { ...this.draft.choices, ...choices };
    this.#onchange();
  }

  /** @type {(from: Source[], to: Source[]) => Promise<void>} */
  async #moveHistoryEntry(from, to) {
    const source = from.at(-1);
    if (!source) return;
    await this.#validateSource(source);
    from.pop();
    to.push(this.source);
    this.draft.source = source;
    this.rejected.clear();
    this.#drag = undefined;
  }

  /** @type {(edits: Edit[], drag?: object) => Promise<void>} */
  async #applyEdits(edits, drag = {}) {
    await this.#sendEdits(edits, drag);
    for (const key of this.rejected.keys()) {
      if (edits.some((edit) => edit.action !== "add" && `${key}.`.startsWith(`${edit.key}.`))) this.rejected.delete(key);
    }
    // A value that was rejected because of another key may now be valid.
    for (const [key, { value }] of this.rejected) {
      await this.#sendEdits([{ action: "set", key, value }], drag).then(
        () => this.rejected.delete(key),
        (error) => this.rejected.set(key, { value, message: getErrorMessage(error) }),
      );
    }
  }

  /** @type {(edits: Edit[], drag: object) => Promise<void>} */
  async #sendEdits(edits, drag) {
    const { yaml, form, problem, used_files = [] } = await this.#engine.callAPI("edit", { ...this.source, edits });
    if (problem) throw new EngineError(problem);
    this.form = form;
    this.problem = undefined;
    this.#usedFiles = used_files;
    this.#commitSource({ ...this.source, yaml }, drag);
  }

  /** @type {(source: Source, drag?: object) => void} */
  #commitSource(source, drag = {}) {
    if (isSameSource(source, this.source)) return;
    if (drag !== this.#drag) this.draft.undo.push(this.source);
    this.#drag = drag;
    this.draft.redo = [];
    this.draft.source = source;
  }

  /** @param {Source} source */
  async #validateSource(source) {
    const { form, problem, used_files = [] } = await this.#engine.callAPI("edit", source).catch((error) => ({ form: undefined, used_files: [], problem: { message: getErrorMessage(error), unreachable: !(error instanceof EngineError) } }));
    this.form = form ?? this.form;
    this.problem = problem;
    this.#usedFiles = used_files;
  }

  /** @param {() => Promise<unknown>} task */
  #enqueueTask(task) {
    const flushInput = this.flushInput;
    this.flushInput = undefined;
    flushInput?.();
    const done = this.#queue.then(task).then(this.#onchange);
    this.#queue = done.catch(() => {}); // the caller handles the rejection, and the queue continues
    return done;
  }
}
