// Form controls: text inputs, selects and sliders for scalar keys, and containers for blocks and collections.

import { createAlert, createButton, createElement, createKeyedList, getErrorMessage, setChildren, setText } from "./dom.js";

/** @import {Session} from "./session.js" */
/** @import {Control, Edit} from "./types.js" */
/** @typedef {{element: HTMLElement, updateView: (control: Control) => void}} View */

/** The maximum value length, in characters, of an input that is laid out beside its label. */
const MAX_NARROW_LENGTH = 11;
/** A block with more keys than this initially shows only COMMON_KEYS and the keys set in the YAML. */
const MAX_EXPANDED_KEYS = 14;
const COMMON_KEYS = ["replicas", "workers", "queue", "incidents", "calls", "backoff", "base", "jitter", "attempts", "timeout", "set"];
/** The singular item label for each collection key. */
const ITEM_LABELS = new Map([["incidents", "an incident"], ["calls", "a call"], ["changes", "a change"]]);

let inputCount = 0;

/**
 * Returns a function that renders controls in `parent`, reusing each element while its key and kind are unchanged.
 * @param {HTMLElement} parent
 * @param {Session} session
 * @returns {(controls: Control[]) => void}
 */
export function createControlList(parent, session) {
  const views = { value: createValueView, selector: createSelectorView, block: createBlockView, collection: createCollectionView, absent: createAbsentView };
  const getViewKey = (/** @type {Control} */ { key, kind, choices, removable }) => JSON.stringify([key, kind, Boolean(choices), removable]);
  return createKeyedList(parent, getViewKey, (control) => views[control.kind](control, session));
}

/**
 * Applies `edit` and returns whether it succeeded. On failure, writes the error message to `errorAlert`.
 * @type {(session: Session, errorAlert: HTMLElement, edit: Edit) => Promise<boolean>}
 */
export async function tryEdit(session, errorAlert, edit) {
  const message = await session.submitEdits(edit).then(() => "", getErrorMessage);
  setText(errorAlert, message);
  return message === "";
}

/** @type {(control: Control, session: Session) => View} */
function createValueView(initialControl, session) {
  const { key, choices, help = "" } = initialControl;
  const id = `box-${++inputCount}`;
  const label = createElement("label", { htmlFor: id, title: `${key}: ${help}` });
  const [errorAlert, validationAlert] = [createAlert(), createAlert(`${id}-refusal`)];
  const described = { "aria-describedby": `${id}-help ${validationAlert.id}` };
  const suggestions = createElement("datalist", { id: `${id}-suggestions` });
  const input = choices ? createElement("select", { id, ...described }) : createElement("input", { id, autocomplete: "off", autocapitalize: "off", spellcheck: false, ...described });
  const slider = createElement("input", { type: "range", ...described });
  const variants = createVariantMenu(initialControl, session, errorAlert);
  let control = initialControl;
  /** @type {string[]} */
  let stops = [];
  let drag = {};
  // While a request is pending or the user is typing, engine replies must not overwrite the slider or the input.
  let pending = 0;
  let typing = false;

  const getDisplayValue = () => session.rejected.get(key)?.value ?? (control.stops ? control.value : control.written) ?? "";

  /** @param {object} [dragToken] identifies the slider drag that produced the value */
  async function sendValue(dragToken) {
    pending++;
    await session.setValue(key, input.value.trim(), dragToken);
    pending--;
    refreshInput();
  }

  function submitInput() {
    const changed = typing && (pending > 0 || input.value !== getDisplayValue());
    typing = false;
    if (changed) sendValue();
  }

  function refreshInput() {
    if (pending > 0 || typing) return;
    const { value = "", written, suggestions: suggestedValues = [], too_long } = control;
    const inherited = written ? "default" : value || "not set";
    if (input instanceof HTMLSelectElement) {
      setOptions(input, [["", written || !value ? inherited : `${value} (default)`], ...(control.choices ?? []).map((choice) => [choice, choice])]);
    } else {
      input.placeholder = too_long ? "edit it in the YAML" : inherited;
      setOptions(suggestions, suggestedValues.map((suggestion) => [suggestion, suggestion]));
      if (suggestedValues.length > 0) input.setAttribute("list", suggestions.id);
    }
    input.value = getDisplayValue();
    input.disabled = Boolean(too_long);
    input.ariaInvalid = String(session.rejected.has(key));
    setText(validationAlert, session.rejected.get(key)?.message ?? "");
    // Reuse `stops` while it includes `value`, so that the slider's scale is stable during a drag.
    if (!stops.includes(value)) stops = control.stops ?? [];
    slider.max = String(stops.length - 1);
    slider.valueAsNumber = stops.indexOf(value);
    slider.ariaValueText = value;
  }

  input.oninput = () => {
    typing = true;
    session.flushInput = submitInput;
  };
  input.onchange = input.onblur = submitInput;
  input.onkeydown = ({ key: pressed }) => {
    if (pressed !== "Escape") return;
    typing = false;
    session.discardRejectedValues(key);
  };
  slider.oninput = () => {
    typing = false;
    input.value = slider.ariaValueText = stops[slider.valueAsNumber];
    sendValue(drag);
  };
  slider.onpointerdown = slider.onkeyup = () => (drag = {});

  const head = initialControl.variants || initialControl.removable ? createElement("div", { className: "head" }, label, initialControl.variants && variants.element, createRemoveButton(initialControl, session, errorAlert)) : label;
  const element = createElement("div", { className: "field", "data-key": key }, head, input, suggestions, initialControl.stops && slider, createElement("p", { id: `${id}-help`, className: "help" }, help), validationAlert, errorAlert);
  return {
    element,
    updateView(next) {
      control = next;
      setText(label, control.label);
      slider.ariaLabel = control.label;
      variants.updateView(control);
      element.classList.toggle("wide", head !== label || Boolean(control.too_long) || (!choices && (control.value ?? "").length > MAX_NARROW_LENGTH));
      element.classList.toggle("written", Boolean(control.written));
      refreshInput();
    },
  };
}

/** @type {(control: Control, session: Session) => View} */
function createSelectorView(control, session) {
  const errorAlert = createAlert();
  const menu = createVariantMenu(control, session, errorAlert);
  menu.element.id = `box-${++inputCount}`;
  menu.element.ariaLabel = null;
  const label = createElement("label", { htmlFor: menu.element.id }, control.label);
  const element = createElement("div", { className: "field written", "data-key": control.key }, label, menu.element, createElement("p", { className: "help" }, control.help), errorAlert);
  return { element, updateView: menu.updateView };
}

/** @type {(control: Control, session: Session, errorAlert: HTMLElement) => View} */
function createVariantMenu(initialControl, session, errorAlert) {
  let control = initialControl;
  const element = createElement("select", { className: "variant", ariaLabel: `Kind of ${control.label}` }, ...(control.variants ?? []).map((name) => createElement("option", {}, name)));
  element.onchange = async () => {
    await tryEdit(session, errorAlert, { action: "switch", key: control.key, value: element.value });
    element.value = control.variant ?? "";
  };
  return {
    element,
    updateView(next) {
      control = next;
      element.value = control.variant ?? "";
    },
  };
}

/** @type {(control: Control, session: Session, errorAlert: HTMLElement) => HTMLElement | undefined} */
function createRemoveButton({ key, label, removable }, session, errorAlert) {
  if (!removable) return undefined;
  const element = createButton("Remove", () => tryEdit(session, errorAlert, { action: "remove", key }), "remove link");
  element.ariaLabel = `Remove ${label}`;
  return element;
}

/**
 * Creates the text input that renames the collection entry `control.key`.
 * @type {(control: Control, session: Session) => HTMLElement}
 */
function createNameField({ key, label }, session) {
  const errorAlert = createAlert();
  const input = createElement("input", { id: `box-${++inputCount}`, className: "name", value: label, autocomplete: "off", autocapitalize: "off", spellcheck: false });
  let submitted = label;
  async function submitInput() {
    if (input.value === submitted) return;
    submitted = input.value;
    const accepted = input.value.trim() === label || (await tryEdit(session, errorAlert, { action: "rename", key, value: input.value }));
    if (accepted) setText(errorAlert, "");
    input.ariaInvalid = String(!accepted);
  }
  input.oninput = () => (session.flushInput = submitInput);
  input.onchange = submitInput;
  return createElement("div", { className: "field wide written" }, createElement("label", { htmlFor: input.id }, "name"), input, errorAlert);
}

/**
 * Creates the views of `control.children`, followed by add buttons for absent optional blocks. Above MAX_EXPANDED_KEYS,
 * keys that are neither in COMMON_KEYS nor set in the YAML are collapsed. A key's group is fixed at its first render.
 * @type {(control: Control, session: Session) => View}
 */
function createKeysView(control, session) {
  const [primary, secondary, absent] = [createElement("div"), createElement("div"), createElement("div", { className: "absent" })];
  const [renderPrimaryKeys, renderSecondaryKeys, renderAbsentBlocks] = [primary, secondary, absent].map((parent) => createControlList(parent, session));
  const disclosure = createElement("details", { className: "other-keys" }, createElement("summary", {}, "Other keys"), secondary);
  /** @type {Map<string, boolean>} */
  const isPrimary = new Map();
  return {
    element: createElement("div", {}, control.renamable && createNameField(control, session), primary, absent, disclosure),
    updateView({ children = [] }) {
      const present = children.filter(({ kind }) => kind !== "absent");
      for (const child of present.filter(({ key }) => !isPrimary.has(key))) {
        isPrimary.set(child.key, children.length <= MAX_EXPANDED_KEYS || COMMON_KEYS.includes(child.label) || Boolean(child.removable) || hasExplicitValue(child));
      }
      renderPrimaryKeys(present.filter(({ key }) => isPrimary.get(key)));
      renderSecondaryKeys(present.filter(({ key }) => !isPrimary.get(key)));
      renderAbsentBlocks(children.filter(({ kind }) => kind === "absent"));
      disclosure.hidden = secondary.children.length === 0;
    },
  };
}

/**
 * Creates a collapsible view of the block `control`. A policy block is initially collapsed, and renders its keys lazily.
 * @type {(control: Control, session: Session) => View}
 */
function createBlockView(initialControl, session) {
  const { key, label, help, children = [] } = initialControl;
  const errorAlert = createAlert();
  const keys = createKeysView(initialControl, session);
  const variants = createVariantMenu(initialControl, session, errorAlert);
  const policySummary = createElement("small");
  const isPolicy = children.some((child) => child.label === "use");
  const details = createElement("details", { open: !isPolicy }, createElement("summary", {}, label, policySummary), help && createElement("p", { className: "help" }, help), initialControl.variants && variants.element, keys.element);
  let control = initialControl;
  details.ontoggle = () => details.open && keys.updateView(control);
  return {
    element: createElement("div", { className: "block", "data-key": key }, details, createRemoveButton(initialControl, session, errorAlert), errorAlert),
    updateView(next) {
      control = next;
      variants.updateView(control);
      if (isPolicy) setText(policySummary, (control.children ?? []).filter(hasExplicitValue).map(formatSummary).join(", "));
      if (details.open) keys.updateView(control);
    },
  };
}

/** @type {(control: Control) => boolean} */
const hasExplicitValue = ({ written, children = [] }) => Boolean(written) || children.some(hasExplicitValue);
/** @param {Control} control */
const formatSummary = ({ label, written }) => (written ? `${label}: ${written}` : label);

/** @type {(control: Control, session: Session) => View} */
function createCollectionView({ key, label, help, asks_for }, session) {
  const [items, more, errorAlert] = [createElement("div"), createElement("p", { className: "help" }, "The rest are in the YAML."), createAlert()];
  const renderItems = createControlList(items, session);
  const name = createElement("input", { ariaLabel: asks_for ?? "", placeholder: asks_for ?? "", autocomplete: "off", autocapitalize: "off", spellcheck: false });
  const addForm = createElement("form", { className: "row" }, asks_for && name, createElement("button", { className: "add" }, `Add ${ITEM_LABELS.get(key.split(".").at(-1) ?? "") ?? ""}`.trim()));
  addForm.onsubmit = async (event) => {
    event.preventDefault();
    if (await tryEdit(session, errorAlert, { action: "add", key, value: name.value })) name.value = "";
  };
  return {
    element: createElement("div", { className: "collection", "data-key": key }, createElement("b", {}, label), createElement("p", { className: "help" }, help), items, more, addForm, errorAlert),
    updateView({ children = [], too_long }) {
      renderItems(children);
      more.hidden = !too_long;
    },
  };
}

/** @type {(control: Control, session: Session) => View} */
function createAbsentView({ key, label, help = "" }, session) {
  const errorAlert = createAlert();
  const add = createButton(`+ ${label}`, () => tryEdit(session, errorAlert, { action: "add", key }), "add");
  add.title = help;
  add.ariaLabel = `Add ${label}`;
  return { element: createElement("div", { "data-key": key }, add, errorAlert), updateView: () => setText(errorAlert, "") };
}

/**
 * Creates the view of the top-level form section `control`, without a collapsible wrapper.
 * @type {(control: Control, session: Session) => View}
 */
export function createSectionView(control, session) {
  if (control.kind === "collection") return createCollectionView(control, session);
  const errorAlert = createAlert();
  const keys = createKeysView(control, session);
  return { element: createElement("div", { className: "section", "data-key": control.key }, createRemoveButton(control, session, errorAlert), errorAlert, keys.element), updateView: keys.updateView };
}

/**
 * Sets the options of `menu` only if they differ, because replacing them closes an open select.
 * @param {HTMLElement} menu
 * @param {string[][]} options [value, label] pairs
 */
export function setOptions(menu, options) {
  const currentOptions = [...menu.querySelectorAll("option")].map(({ value, text }) => [value, text]);
  if (String(currentOptions) !== String(options)) setChildren(menu, ...options.map(([value, text]) => createElement("option", { value }, text)));
}
