// The open scenarios and their undo histories, persisted in sessionStorage.

/** @import {Answers, Source} from "./types.js" */

/**
 * @typedef {object} Draft
 * @property {string} id the label in the scenario selector
 * @property {Source} original the source before any edit
 * @property {Source} source the current source
 * @property {Source[]} undo
 * @property {Source[]} redo
 * @property {Answers & {strategy?: string}} choices the submitted analysis inputs and the player's selected strategy
 */

/**
 * @typedef {object} Workspace
 * @property {string} id distinguishes this workspace from a discarded workspace that browser history entries may still reference
 * @property {Draft[]} drafts
 * @property {string} current the id of a draft
 * @property {{view?: string, panel?: string}} layout
 */

const STORAGE_KEY = "retrystorm-workspace-1";

/** @type {(id: string, source: Source) => Draft} */
export function createDraft(id, source) {
  const original = extractSource(source);
  return { id, original, source: original, undo: [], redo: [], choices: {} };
}

/** @type {(state: Source) => Source} */
export function extractSource({ name, yaml, files }) {
  return { name, yaml, files };
}

/** @type {(a: Source | undefined, b: Source) => boolean} */
export function isSameSource(a, b) {
  const [first, second] = [a?.files ?? {}, b.files ?? {}];
  return a?.name === b.name && a.yaml === b.yaml && Object.keys({ ...first, ...second }).every((name) => first[name] === second[name]);
}

/**
 * Persists `workspace`. If sessionStorage is full, omits the undo histories, and then all drafts except `workspace.current`.
 * @param {Workspace} workspace
 * @returns {boolean} whether every draft was stored
 */
export function storeWorkspace(workspace) {
  const drafts = workspace.drafts.map((draft) => ({ ...draft, undo: [], redo: [] }));
  if (writeWorkspace(workspace) || writeWorkspace({ ...workspace, drafts })) return true;
  if (!writeWorkspace({ ...workspace, drafts: drafts.filter(({ id }) => id === workspace.current) })) writeWorkspace({ ...workspace, id: "", drafts: [] });
  return false;
}

/**
 * Writes `workspace` to sessionStorage. Strings are interned, because every undo entry repeats the attached files.
 * @param {Workspace} workspace
 */
function writeWorkspace(workspace) {
  /** @type {Map<string, number>} */
  const stringIndices = new Map();
  const json = JSON.stringify(workspace, (_, value) => {
    if (typeof value !== "string") return value;
    if (!stringIndices.has(value)) stringIndices.set(value, stringIndices.size);
    return stringIndices.get(value);
  });
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ json, texts: [...stringIndices.keys()] }));
    return true;
  } catch {
    return false; // storage is full or disabled
  }
}

/** @returns {Workspace | undefined} */
export function loadWorkspace() {
  try {
    const { json, texts } = JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "");
    return JSON.parse(json, (_, value) => (typeof value === "number" ? texts[value] : value));
  } catch {
    return undefined; // nothing is stored, or storage is disabled
  }
}
