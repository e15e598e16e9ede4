// Persists the playground state to the URL fragment (for sharing) and to sessionStorage (for reloads).
// It never adds an entry to the browser's history.

import { createAlert, setText } from "./dom.js";
import { isSameSource, storeWorkspace } from "./drafts.js";
import { encodeLink } from "./link.js";

/** @import {Session} from "./session.js" */

/** The debounce delay between the last change and the save. */
const DEBOUNCE_MS = 400;
/** The maximum URL length that all browsers accept. */
const MAX_LINK_LENGTH = 1_000_000;
const STORAGE_WARNING = "The workspace was not stored because sessionStorage is full or disabled, so a reload may lose it. Use “Save scenario” first.";

export class Autosave {
  warning = createAlert("storage-warning");
  /** @type {string | undefined} the playground's URL fragment, or undefined while it is inactive */
  #fragment;
  #timer = 0;
  #session;
  #builtins;

  /**
   * @param {Session} session
   * @param {string[]} builtins the names of the built-in scenarios
   */
  constructor(session, builtins) {
    this.#session = session;
    this.#builtins = builtins;
    addEventListener("pagehide", () => this.#timer && this.#saveWorkspace());
  }

  /** The draft recorded in the current browser history entry, if any. */
  get historyEntryDraft() {
    return history.state?.workspace === this.#session.id ? this.#session.drafts.get(history.state.draft) : undefined;
  }

  get #entryState() {
    return { workspace: this.#session.id, draft: this.#session.draft.id };
  }

  /** Binds autosave to the current browser history entry. */
  bindHistoryEntry() {
    this.#fragment = location.hash;
    this.scheduleSave();
  }

  unbindHistoryEntry() {
    this.#fragment = undefined;
  }

  scheduleSave() {
    if (this.#fragment === location.hash && this.historyEntryDraft !== this.#session.draft) history.replaceState(this.#entryState, "");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#saveWorkspace();
      this.updateLink();
    }, DEBOUNCE_MS);
  }

  /** @returns {Promise<string | undefined>} the URL that encodes the state, or undefined if its fragment reaches MAX_LINK_LENGTH */
  async updateLink() {
    const { draft } = this.#session;
    const fragment = await encodeLink(this.#session.state);
    const isWithinLimit = fragment.length < MAX_LINK_LENGTH;
    if (this.#fragment === location.hash && draft === this.#session.draft) {
      history.replaceState(this.#entryState, "", isWithinLimit ? `#${fragment}` : "#playground");
      this.#fragment = location.hash;
    }
    return isWithinLimit ? new URL(`#${fragment}`, location.href).href : undefined;
  }

  #saveWorkspace() {
    this.#timer = 0;
    const { id, drafts, draft, layout } = this.#session;
    const userDrafts = [...drafts.values()].filter((each) => !isSameSource(each.source, each.original) || !this.#builtins.includes(each.id));
    const stored = storeWorkspace({ id, drafts: [...new Set([...userDrafts, draft])], current: draft.id, layout });
    setText(this.warning, stored || userDrafts.length === 0 ? "" : STORAGE_WARNING);
  }
}
