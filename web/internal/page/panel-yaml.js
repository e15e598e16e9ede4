// The YAML editor, with line numbers and a highlight on the line of the engine's error.

import { createAlert, setText, createElement } from "./dom.js";

/** @import {Session} from "./session.js" */

/** The debounce delay between the last keystroke and submission. */
const DEBOUNCE_MS = 250;

/** @param {Session} session */
export function createYAMLPanel(session) {
  // The text is laid out twice with identical wrapping: invisibly in a list, which provides each
  // line's number and height, and in the textarea that overlays the list.
  const lines = createElement("ol", { ariaHidden: "true" });
  const problem = createAlert("yaml-problem");
  const area = createElement("textarea", { ariaLabel: "Scenario as YAML", spellcheck: false, autocapitalize: "off", "aria-describedby": problem.id });
  // While `timer` or `pending` is nonzero, the textarea is newer than the session and must not be overwritten.
  let timer = 0;
  let pending = 0;
  /** @type {number | undefined} */
  let errorLine;

  function renderLineNumbers() {
    const rows = area.value.split("\n").map((text, i) => createElement("li", { className: i + 1 === errorLine ? "faulty" : "" }, createElement("span", {}, text)));
    lines.replaceChildren();
    for (const row of rows) lines.append(row);
  }

  async function submitText() {
    if (timer === 0) return;
    clearTimeout(timer);
    timer = 0;
    const yaml = area.value;
    pending++;
    await session.updateSource(() => ({ yaml }));
    pending--;
  }
  area.oninput = () => {
    renderLineNumbers();
    clearTimeout(timer);
    timer = setTimeout(submitText, DEBOUNCE_MS);
    session.flushInput = submitText;
    // This panel is the default for an invalid scenario. Set layout.panel so that it remains visible after the YAML becomes valid.
    if (!element.hidden && session.layout.panel !== "yaml") session.updateLayout({ panel: "yaml" });
  };
  area.onchange = submitText;

  const element = createElement("div", { className: "yaml" }, createElement("div", { className: "editor" }, lines, area), problem);
  return {
    element,
    updateView() {
      const { source: { yaml }, problem: found } = session;
      if (timer === 0 && pending === 0 && area.value !== yaml) area.value = yaml;
      errorLine = found?.line;
      if (!element.hidden) renderLineNumbers();
      setText(problem, found?.message ?? "");
      area.ariaInvalid = String(found !== undefined);
    },
  };
}
