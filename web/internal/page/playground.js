// The playground view: the scenario's controls and the result views.

import { Analysis } from "./analysis.js";
import { Attachments } from "./attachments.js";
import { Autosave } from "./autosave.js";
import { createButton, createElement, createRetryAlert, setChildren, createTabs } from "./dom.js";
import { createExportButtons } from "./exports.js";
import { decodeLink, VERSION } from "./link.js";
import { createSettingsPanel } from "./panel-settings.js";
import { createStrategiesPanel } from "./panel-strategies.js";
import { createYAMLPanel } from "./panel-yaml.js";
import { createScenarioPicker } from "./picker.js";
import { QUESTIONS } from "./questions.js";
import { Results } from "./results.js";
import { Session } from "./session.js";

/** @import {Engine} from "./engine.js" */
/** @import {Catalogue} from "./types.js" */

/**
 * @param {Engine} engine
 * @param {Catalogue} catalogue
 */
export function createPlayground(engine, catalogue) {
  const session = new Session(engine, catalogue, renderPlayground);
  const autosave = new Autosave(session, catalogue.scenarios.map(({ name }) => name));
  const attachments = new Attachments(engine, session, renderPlayground);
  const results = new Results(engine, session);
  const analyses = new Map(QUESTIONS.map((question) => [String(question.call), new Analysis(question, engine, session)]));
  const picker = createScenarioPicker(engine, catalogue, session, attachments);
  const settings = createSettingsPanel(session);
  const strategies = createStrategiesPanel(catalogue, session);
  const editor = createYAMLPanel(session);

  const panels = {
    settings: { title: "Settings", panel: settings.element },
    strategies: { title: "Strategies", panel: strategies.element },
    yaml: { title: "YAML", panel: editor.element },
  };
  const views = {
    compare: { title: "Compare", panel: results.reportView.element },
    watch: { title: "Watch", panel: results.strategyPlayer.element },
    ...Object.fromEntries(QUESTIONS.map(({ call, title }) => [call, { title, panel: /** @type {Analysis} */ (analyses.get(call)).element }])),
  };
  const panelTabs = createTabs("What to edit", panels, (panel) => session.updateLayout({ panel }));
  const viewTabs = createTabs("What to see", views, (view) => {
    session.updateLayout({ view });
    if (view === "watch") results.strategyPlayer.player.restartPlaybackUnlessPaused();
  });
  const scenarioAlert = createRetryAlert("scenario-problem", () => session.selectDraft(session.draft.id));
  const rejected = createElement("div", { id: "refused", className: "problem", role: "alert" });
  const discard = createButton("Discard", () => session.discardRejectedValues(), "discard");
  const notes = createElement("div", { className: "help notes" });
  const warnings = createElement("div", { className: "warnings" });
  const getActiveView = () => analyses.get(session.layout.view ?? "") ?? results;
  const exports = createExportButtons(engine, session, autosave, () => getActiveView().waitForReport());

  const controls = createElement("section", { className: "controls", ariaLabel: "Scenario" }, picker.element, autosave.warning, warnings, panelTabs.element, ...Object.values(panels).map(({ panel }) => panel), notes);
  const toolbar = createElement("div", { className: "toolbar" }, viewTabs.element, results.status, exports);
  const element = createElement(
    "div",
    { className: "playground" },
    controls,
    createElement("section", { className: "views", ariaLabel: "Results" }, toolbar, scenarioAlert.element, rejected, results.problem.element, ...Object.values(views).map(({ panel }) => panel)),
  );

  function renderPlayground() {
    const { form, problem, layout: { panel = "", view = "" } } = session;
    const focused = document.activeElement;
    const focusedKey = focused?.closest("[data-key]")?.getAttribute("data-key");
    autosave.scheduleSave();
    picker.updateView();
    attachments.updateView();
    panelTabs.selectTab(Object.hasOwn(panels, panel) ? panel : problem ? "yaml" : "settings");
    viewTabs.selectTab(Object.hasOwn(views, view) ? view : "compare", attachments.hasMeasurements ? [] : ["fit"]);
    editor.updateView();
    element.classList.toggle("editing", !editor.element.hidden);
    element.classList.toggle("broken", !session.runnable);
    element.classList.toggle("analysing", getActiveView() !== results);
    settings.element.disabled = strategies.element.disabled = problem !== undefined;
    renderErrors();
    if (form && !problem) {
      settings.updateView(form);
      strategies.updateView(form, attachments.strategies);
      if (focusedKey && !focused?.isConnected) focusNearestControl(focusedKey);
    }
    const active = session.runnable && element.isConnected ? getActiveView() : undefined;
    suspendInactiveViews(active);
    if (form) active?.updateView(form);
  }

  function renderErrors() {
    const { problem, form } = session;
    scenarioAlert.setMessage(problem ? `The scenario cannot be simulated.\n${problem.message}` : "", problem?.unreachable ?? false);
    const messages = [...session.rejected].map(([key, { value, message }]) => createElement("p", {}, `The ${value ? `value “${value}”` : "empty value"} for ${key} was rejected, so the simulation is stopped.\n${message}`));
    setChildren(rejected, ...messages, messages.length > 0 && discard);
    const createParagraphs = (/** @type {string[]} */ lines = []) => (problem ? [] : lines.map((line) => createElement("p", {}, line)));
    setChildren(notes, ...createParagraphs(form?.notes));
    setChildren(warnings, ...createParagraphs(form?.warnings));
  }

  /**
   * Focuses the control nearest to `key` after the focused control was replaced or removed.
   * @param {string} key
   */
  function focusNearestControl(key) {
    const shown = [...controls.querySelectorAll("fieldset:not([hidden]), fieldset:not([hidden]) [data-key]")];
    const nearest = shown.findLast((each) => `${key}.`.startsWith(`${each.getAttribute("data-key")}.`)) ?? shown[0];
    /** @type {HTMLElement | null | undefined} */
    const control = nearest?.querySelector(".variant") ?? nearest?.querySelector("input, select, summary, button");
    control?.focus({ preventScroll: true });
  }

  /** @param {Results | Analysis} [active] */
  function suspendInactiveViews(active) {
    for (const view of [results, ...analyses.values()]) if (view !== active) view.suspendView();
  }

  addEventListener("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.matches("textarea, input:not([type=range])");
    if (!element.isConnected || typing || !(event.ctrlKey || event.metaKey) || !/^[yz]$/i.test(event.key)) return;
    event.preventDefault();
    if (event.shiftKey || event.key.toLowerCase() === "y") session.redoChange();
    else session.undoChange();
  });

  /**
   * Opens the target of `fragment`: #playground, #playground/SCENARIO/STRATEGY, or an encoded state.
   * @param {string} fragment
   */
  async function openFragment(fragment) {
    const [route, scenario, strategy] = fragment.split("/");
    const historyDraft = autosave.historyEntryDraft;
    if (historyDraft) return session.selectDraft(historyDraft.id);
    if (route !== "playground") {
      const { version, state } = await decodeLink(fragment);
      const { yaml } = version < VERSION ? await engine.callAPI("migrate", { ...state, format: version }) : state;
      return session.openScenario({ ...state, yaml }, "link");
    }
    const draft = scenario ? session.drafts.get(scenario) : session.draft;
    if (!draft) throw new Error(`There is no built-in scenario named “${scenario}”. Expected one of: ${catalogue.scenarios.map(({ name }) => name).join(", ")}.`);
    if (strategy) draft.choices = { ...draft.choices, strategy: decodeURIComponent(strategy) };
    return session.selectDraft(draft.id);
  }

  return {
    element,
    /**
     * Opens `fragment`. On failure, reselects the current draft and rejects.
     * @param {string} fragment
     */
    async activateRoute(fragment) {
      autosave.unbindHistoryEntry();
      const isCurrentRoute = () => element.isConnected && fragment === location.hash.slice(1);
      try {
        await openFragment(fragment);
      } catch (error) {
        await session.selectDraft(session.draft.id);
        throw error;
      } finally {
        if (isCurrentRoute()) autosave.bindHistoryEntry();
      }
    },
    deactivateRoute() {
      session.flushInput?.();
      autosave.unbindHistoryEntry();
      suspendInactiveViews();
    },
  };
}
