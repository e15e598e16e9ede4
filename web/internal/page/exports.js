// Exports the playground state as a link, a scenario file or a report.

import { createButton, createElement, getErrorMessage, setText } from "./dom.js";
import { downloadFile } from "./files.js";
import { saveReport } from "./report-view.js";

/** @import {Autosave} from "./autosave.js" */
/** @import {Engine} from "./engine.js" */
/** @import {Session} from "./session.js" */

const STATUS_DURATION_MS = 2500;

/**
 * @param {Engine} engine
 * @param {Session} session
 * @param {Autosave} autosave
 * @param {() => Promise<string | undefined>} waitForReport resolves to the active view's finished report, or undefined if it is stale
 */
export function createExportButtons(engine, session, autosave, waitForReport) {
  const getBaseName = () => session.source.name.replace(/\.(ya?ml|json)$/i, "") || "scenario";

  async function copyLink() {
    const link = await autosave.updateLink();
    if (!link) return "Exceeds the link size limit";
    const copied = await navigator.clipboard?.writeText(link).then(() => true, () => false);
    return copied ? "Copied" : "Copy the address bar";
  }

  async function saveScenario() {
    const { yaml } = await engine.callAPI("export", session.source);
    downloadFile(`${getBaseName()}.yaml`, yaml);
  }

  /** @param {(message: string) => void} setStatus */
  async function saveFinishedReport(setStatus) {
    setStatus("Waiting for the runs…");
    const page = await waitForReport();
    return page && session.runnable ? saveReport(`${getBaseName()}-report.html`, page) : "No result to save";
  }

  /**
   * Creates a button that flushes pending input, runs `runAction`, and shows its status message for STATUS_DURATION_MS.
   * @type {(label: string, className: string, runAction: (setStatus: (message: string) => void) => Promise<string | void>) => HTMLElement}
   */
  function createActionButton(label, className, runAction) {
    const element = createButton(label, handleClick, className);
    element.ariaLive = "polite";
    let busy = false;
    async function handleClick() {
      if (busy) return;
      busy = true;
      await session.waitUntilIdle();
      const status = session.rejected.size > 0 ? "Fix the invalid value" : await runAction((message) => setText(element, message)).catch(getErrorMessage);
      busy = false;
      setText(element, status ?? label);
      setTimeout(() => busy || setText(element, label), STATUS_DURATION_MS);
    }
    return element;
  }

  return createElement(
    "div",
    { className: "row exports" },
    createActionButton("Copy link", "copy-link", copyLink),
    createActionButton("Save scenario", "save-scenario", saveScenario),
    createActionButton("Save report", "save-report", saveFinishedReport),
  );
}
