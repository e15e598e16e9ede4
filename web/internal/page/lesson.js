// The lesson view: each step describes a scenario, asks for a prediction, and then plays the run.

import { createButton, createElement, getErrorMessage, createRetryAlert, setChildren, setText } from "./dom.js";
import { STEPS } from "./lesson-steps.js";
import { StrategyPlayer } from "./strategy-player.js";

/** @import {Engine} from "./engine.js" */
/** @import {OutcomeLookup, SettingLookup} from "./lesson-steps.js" */
/** @import {Catalogue, Comparison, Control, Form} from "./types.js" */

/**
 * @typedef {object} Progress the user's state in one step
 * @property {number} [prediction] NO_PREDICTION if the answer was displayed without a prediction
 * @property {string} [strategy] the strategy selected in the player
 * @property {number} [position] the playback position, as a fraction of the run
 */

const NO_PREDICTION = -1;
/** Maps the keys that presentation remotes send to a step offset. */
const KEY_DIRECTIONS = new Map([["PageDown", 1], ["ArrowRight", 1], ["PageUp", -1], ["ArrowLeft", -1]]);
/** Matches when lesson.css fits a step to the viewport. Otherwise the page scrolls. */
const slideLayout = matchMedia("(width >= 860px)");

export class Lesson {
  /** @type {{form?: Form, comparison?: Comparison}[]} the cached engine replies for each step */
  #loaded = STEPS.map(() => ({}));
  /** @type {Progress[]} */
  #progress = STEPS.map(() => ({}));
  #stepIndex = 0;
  #loading = new AbortController();
  #engine;
  #catalogue;

  #stepLinks = STEPS.map(({ id, title }, i) => createElement("a", { href: `#lesson/${id}`, title, ariaLabel: `Step ${i + 1}: ${title}` }, String(i + 1)));
  #title = createElement("h1", { tabIndex: -1 });
  #description = createElement("p");
  #question = createElement("p", { className: "question", id: "question" });
  #choices = createElement("div", { className: "choices", role: "group", "aria-labelledby": "question" });
  #errorAlert = createRetryAlert("lesson-problem", () => this.#loadStep());
  #strategyPlayer = new StrategyPlayer((name) => {
    this.#progress[this.#stepIndex].strategy = name;
    this.#renderResults();
  });
  #caption = createElement("p", { className: "basis" });
  #explanation = createElement("div", { className: "reveal", ariaLive: "polite" });
  #next = createElement("a", { className: "button primary next" });
  #playgroundLink = createElement("a", { className: "what-if" }, "What if? Open it in the playground");
  #restartButton = createButton("Start over", () => this.#restartLesson(), "link start-over");

  element = createElement(
    "div",
    { className: "lesson" },
    createElement(
      "section",
      { className: "story" },
      createElement("nav", { className: "steps", ariaLabel: "Steps" }, ...this.#stepLinks),
      this.#title,
      this.#description,
      this.#question,
      this.#choices,
      this.#errorAlert.element,
      this.#explanation,
    ),
    createElement("section", { className: "show", ariaLabel: "The run" }, this.#strategyPlayer.element, this.#caption),
    createElement("div", { className: "row onward" }, this.#next, this.#playgroundLink, this.#restartButton),
  );

  /**
   * @param {Engine} engine
   * @param {Catalogue} catalogue
   */
  constructor(engine, catalogue) {
    this.#engine = engine;
    this.#catalogue = catalogue;
    addEventListener("keydown", (event) => this.#handleKeyDown(event));
  }

  /**
   * Renders the step whose ID is in `fragment`. For an unknown ID, renders the first step and rejects.
   * @param {string} fragment empty for the first step, "lesson" for the last active step, or "lesson/ID"
   */
  async activateRoute(fragment) {
    const id = fragment === "" ? STEPS[0].id : fragment.split("/")[1] || STEPS[this.#stepIndex].id;
    const index = STEPS.findIndex((step) => step.id === id.toLowerCase());
    if (fragment === "lesson") history.replaceState(null, "", `#lesson/${id}`); // so that history.back() restores this step
    this.deactivateRoute();
    this.#stepIndex = Math.max(0, index);
    this.#renderStep();
    this.#loadStep();
    if (index < 0) throw new Error(`The lesson has no step named “${id}”. Expected one of: ${STEPS.map((step) => step.id).join(", ")}.`);
  }

  deactivateRoute() {
    this.#loading.abort();
    this.#strategyPlayer.player.pausePlayback();
    this.#progress[this.#stepIndex].position = this.#strategyPlayer.player.position;
  }

  #restartLesson() {
    this.#strategyPlayer.player.seekToPosition(0);
    this.#progress = STEPS.map(() => ({}));
    if (this.#stepIndex === 0) this.#renderStep();
    else location.hash = `lesson/${STEPS[0].id}`;
  }

  /**
   * Handles `event` if its key is in KEY_DIRECTIONS. A forward key first displays the answer and starts playback, then advances.
   * @param {KeyboardEvent} event
   */
  #handleKeyDown(event) {
    const direction = KEY_DIRECTIONS.get(event.key);
    const modified = event.ctrlKey || event.altKey || event.metaKey || event.shiftKey;
    const inControl = event.key.startsWith("Arrow") && event.target instanceof Element && event.target.matches("input, select");
    if (!direction || modified || inControl || !this.element.isConnected || innerWidth < innerHeight) return;
    event.preventDefault();
    const step = STEPS[this.#stepIndex + direction];
    if (direction > 0 && this.#progress[this.#stepIndex].prediction === undefined) this.#submitPrediction(NO_PREDICTION);
    else if (step) location.hash = `lesson/${step.id}`;
  }

  #renderStep() {
    const [step, following] = [STEPS[this.#stepIndex], STEPS[this.#stepIndex + 1]];
    scrollTo(0, 0);
    if (this.#title.textContent) this.#title.focus({ preventScroll: true });
    this.element.dataset.step = step.id;
    this.#stepLinks.forEach((link, i) => (link.ariaCurrent = i === this.#stepIndex ? "step" : null));
    setText(this.#title, step.title);
    setText(this.#question, step.question);
    setChildren(this.#choices, ...step.choices.map((label, i) => createButton(label, () => this.#submitPrediction(i))));
    Object.assign(this.#next, following ? { href: `#lesson/${following.id}`, text: "Next" } : { href: "#playground", text: "Your turn" });
    this.#strategyPlayer.player.seekToPosition(this.#progress[this.#stepIndex].position ?? 0);
    this.#renderResults();
  }

  /** Fetches the current step's form and comparison, unless they are cached. */
  async #loadStep() {
    this.#loading = new AbortController();
    const { signal } = this.#loading;
    const [{ scenario, strategies }, loaded] = [STEPS[this.#stepIndex], this.#loaded[this.#stepIndex]];
    const source = this.#catalogue.scenarios.find(({ name }) => name === scenario) ?? { name: scenario, yaml: "" };
    /** @param {Comparison} comparison */
    const handleComparison = (comparison) => {
      const awaited = !loaded.comparison && this.#progress[this.#stepIndex].prediction !== undefined;
      loaded.comparison = comparison;
      this.#renderResults();
      if (awaited) this.#strategyPlayer.player.restartPlayback();
    };
    this.#errorAlert.setMessage("");
    try {
      this.#renderResults();
      loaded.form ??= (await this.#engine.callAPI("edit", source, { signal })).form;
      this.#renderResults();
      if (!isComparisonComplete(loaded.comparison)) handleComparison(await this.#engine.callAPI("compare", { ...source, strategies, bare: true }, { signal, onpartial: handleComparison }));
    } catch (error) {
      if (signal.aborted) return;
      this.#errorAlert.setMessage(getErrorMessage(error));
      if (!loaded.comparison) setParagraphs(this.#explanation, []);
    }
  }

  /** @param {number} choice */
  #submitPrediction(choice) {
    if (this.#progress[this.#stepIndex].prediction !== undefined) return;
    this.#progress[this.#stepIndex].prediction = choice;
    this.#renderResults();
    if (!slideLayout.matches) this.#question.scrollIntoView({ block: "start" });
    this.#strategyPlayer.player.restartPlayback();
  }

  #renderResults() {
    const step = STEPS[this.#stepIndex];
    const { form, comparison } = this.#loaded[this.#stepIndex];
    const { prediction, strategy = step.defaultStrategy } = this.#progress[this.#stepIndex];
    const getOutcome = comparison && prediction !== undefined ? createOutcomeLookup(comparison) : undefined;
    const waiting = prediction !== undefined && !this.#errorAlert.element.hasChildNodes();
    this.element.dataset.state = !comparison ? "loading" : isComparisonComplete(comparison) ? "done" : "partial";
    this.element.classList.toggle("revealed", getOutcome !== undefined);
    this.#playgroundLink.href = `#playground/${step.scenario}/${encodeURIComponent(strategy)}`;
    setParagraphs(this.#description, form ? [step.formatDescription(createSettingLookup(form))] : []);
    setParagraphs(this.#explanation, getOutcome ? [...step.formatExplanation(getOutcome(step.defaultStrategy), getOutcome), step.conclusion] : waiting ? ["Running…"] : []);
    const correctIndex = getOutcome && step.findAnswerIndex(getOutcome(step.defaultStrategy), getOutcome);
    [...this.#choices.children].forEach((choice, i) => {
      choice.ariaPressed = String(i === prediction);
      choice.ariaDisabled = String(prediction !== undefined);
      choice.classList.toggle("right", i === correctIndex);
    });
    if (!comparison) return;
    this.#strategyPlayer.renderOutcomes(comparison.outcomes, strategy, getOutcome && step.formatScore);
    const runs = isComparisonComplete(comparison) ? comparison.runs : `the first ${comparison.runs} of ${comparison.of_runs}`;
    const basis = `The player shows one typical run. The buttons and the text sum up ${runs} runs.`;
    setText(this.#caption, getOutcome ? basis : "Make your prediction, and the run will play.");
  }
}

/** @param {Comparison} [comparison] */
function isComparisonComplete(comparison) {
  return comparison !== undefined && !comparison.partial;
}

/**
 * Renders `paragraphs` in `element`, with *asterisks* as emphasis. Does nothing if the text is unchanged.
 * @param {HTMLElement} element
 * @param {string[]} paragraphs
 */
function setParagraphs(element, paragraphs) {
  if (element.textContent === paragraphs.join("").replaceAll("*", "")) return;
  const parseEmphasis = (/** @type {string} */ text) => text.split("*").map((part, i) => (i % 2 ? createElement("strong", {}, part) : part));
  setChildren(element, ...paragraphs.map((text) => createElement("span", {}, ...parseEmphasis(text))));
}

/** @type {(control: Control) => Control[]} */
const flattenControls = (control) => [control, ...(control.children ?? []).flatMap(flattenControls)];

/** @type {(form: Form) => SettingLookup} the returned function formats a key's value in `form`, such as "1,000" or "200 ms" */
function createSettingLookup(form) {
  const controls = [...form.sections, ...form.strategies].flatMap(flattenControls);
  return (key) => {
    const value = controls.find((each) => each.key === key)?.value;
    if (!value) throw new Error(`The scenario key ${key} is not set, but the lesson requires a value.`);
    return value.replace(/^\d{4,}$/, (n) => Number(n).toLocaleString("en")).replace(/(?<=\d)(?=[a-z])/, "\u00a0");
  };
}

/** @type {(comparison: Comparison) => OutcomeLookup} */
function createOutcomeLookup({ outcomes }) {
  return (name) => {
    const outcome = outcomes.find((each) => each.name === name);
    if (!outcome) throw new Error(`The comparison has no strategy named “${name}”, which the lesson requires.`);
    return outcome;
  };
}
