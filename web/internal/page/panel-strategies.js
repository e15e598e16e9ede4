// The strategies panel: edits, renames and removes strategies, and adds built-in, library or imported ones.

import { createControlList, setOptions, tryEdit } from "./controls.js";
import { createAlert, createButton, createElement, createLabelledControl, setText } from "./dom.js";

/** @import {Session} from "./session.js" */
/** @import {Catalogue, Form} from "./types.js" */

/**
 * @param {Catalogue} catalogue
 * @param {Session} session
 */
export function createStrategiesPanel(catalogue, session) {
  const list = createElement("div", { className: "strategy-list" });
  const renderList = createControlList(list, session);
  const errorAlert = createAlert();
  const help = createElement("p", { className: "help" });
  const fromFiles = createElement("optgroup", { label: "In attached files" });
  const menu = createElement("select", { className: "new-strategy", onchange: updateHelpText }, createOptionGroup("Backoffs", false), createOptionGroup("Library defaults", true), fromFiles);
  let draft = "";

  /** @type {(label: string, library: boolean) => HTMLElement} */
  function createOptionGroup(label, library) {
    const strategies = catalogue.strategies.filter((each) => Boolean(each.library) === library);
    return createElement("optgroup", { label }, ...strategies.map(({ name }) => createElement("option", {}, name)));
  }

  function updateHelpText() {
    setText(help, catalogue.strategies.find(({ name }) => name === menu.value)?.help ?? "A retry policy from an attached file.");
  }

  const add = createButton("Add", () => tryEdit(session, errorAlert, { action: "add", key: "strategies", value: menu.value }), "add-strategy");
  return {
    element: createElement("fieldset", { ariaLabel: "Strategies" }, list, createElement("div", { className: "row" }, createLabelledControl("Add a strategy", menu), add), help, errorAlert),
    /** @type {(form: Form, attached: string[]) => void} `attached` lists the strategies in the attached files */
    updateView(form, attached) {
      if (draft !== session.draft.id) renderList([]);
      draft = session.draft.id;
      const getDisclosures = () => [...list.children].flatMap((block) => block.querySelector("details") ?? []);
      const wasOpen = getDisclosures().map(({ open }) => open);
      renderList(form.strategies);
      // Renaming a strategy recreates its element at the same index, so restore the open state by index.
      if (wasOpen.length === form.strategies.length) getDisclosures().forEach((disclosure, i) => (disclosure.open = wasOpen[i]));
      fromFiles.hidden = attached.length === 0;
      setOptions(fromFiles, attached.map((name) => [name, name]));
      updateHelpText();
    },
  };
}
