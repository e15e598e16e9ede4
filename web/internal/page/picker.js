// The scenario selector, the file upload buttons, and Undo, Redo and Reset.

import { createAlert, createButton, createElement, getErrorMessage, setText } from "./dom.js";
import { isSameSource } from "./drafts.js";
import { createUploadButton } from "./files.js";

/** @import {Attachments} from "./attachments.js" */
/** @import {Engine} from "./engine.js" */
/** @import {Session} from "./session.js" */
/** @import {Catalogue} from "./types.js" */

const OWN_TOPIC = "Your files and links";

/**
 * @param {Engine} engine
 * @param {Catalogue} catalogue
 * @param {Session} session
 * @param {Attachments} attachments
 */
export function createScenarioPicker(engine, catalogue, session, attachments) {
  const menu = createElement("select", { ariaLabel: "Scenario", onchange: () => session.selectDraft(menu.value) });
  const undo = createButton("Undo", () => session.undoChange(), "undo");
  const redo = createButton("Redo", () => session.redoChange(), "redo");
  const reset = createButton("Reset", () => session.resetDraft(), "reset");
  reset.title = "Back to the scenario as it came. Undo brings your changes back.";
  const errorAlert = createAlert();
  /** The last rendered source. A file error is cleared when the source changes. */
  let renderedSource = session.source;

  /** @type {(name: string, data: string) => Promise<void>} */
  async function openFile(name, data) {
    const { measurements } = await engine.callAPI("inspect", { name, data });
    if (measurements) {
      await attachments.addFile(name, data);
      session.updateChoices({ fit: { metric: "", service: "" } });
      return session.updateLayout({ view: "fit" });
    }
    const { yaml } = await engine.callAPI("open", { name, data });
    await session.openScenario({ name, yaml, files: session.source.files, view: session.layout.view }, "file");
  }

  /** @param {string} id */
  function findOrCreateOption(id) {
    const existing = [...menu.options].find(({ value }) => value === id);
    if (existing) return existing;
    const label = catalogue.scenarios.find(({ name }) => name === id)?.topic ?? OWN_TOPIC;
    const group = [...menu.querySelectorAll("optgroup")].find((each) => each.label === label) ?? menu.appendChild(createElement("optgroup", { label }));
    return group.appendChild(createElement("option", { value: id }));
  }

  const renderError = (/** @type {unknown} */ error) => setText(errorAlert, getErrorMessage(error));
  const open = createUploadButton("Open a scenario…", catalogue.max_bytes, openFile, renderError);
  const attach = createUploadButton("Attach a file…", catalogue.max_bytes, (name, data) => attachments.addFile(name, data), renderError);
  open.classList.add("open");
  attach.classList.add("attach");
  attach.title = "A traffic export, a retry config, a load test, a latency histogram or traces";

  const rows = [createElement("div", { className: "row" }, open, attach), createElement("div", { className: "row" }, undo, redo, reset)];
  return {
    element: createElement("div", { className: "picker" }, menu, ...rows, attachments.element, errorAlert),
    updateView() {
      for (const { id, source, original } of session.drafts.values()) setText(findOrCreateOption(id), isSameSource(source, original) ? id : `${id} (edited)`);
      const { draft, rejected } = session;
      menu.value = draft.id;
      // Use aria-disabled, not disabled, so that the buttons remain focusable and can flush unsubmitted input.
      undo.ariaDisabled = String(draft.undo.length + rejected.size === 0);
      redo.ariaDisabled = String(draft.redo.length === 0);
      reset.ariaDisabled = String(isSameSource(draft.source, draft.original) && rejected.size === 0);
      if (draft.source !== renderedSource) setText(errorAlert, "");
      renderedSource = draft.source;
    },
  };
}
