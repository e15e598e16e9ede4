// A button with a score for each strategy, and a player for the selected strategy.

import { createButton, setChildren, createElement } from "./dom.js";
import { Player } from "./player.js";
import { createRecordings } from "./recording.js";

/** @import {Outcome} from "./types.js" */
/** @typedef {(outcome: Outcome) => [metricText: string, detail?: string]} ScoreFormatter */

export class StrategyPlayer {
  player = new Player();
  #buttons = createElement("div", { className: "strategy-buttons", role: "group", ariaLabel: "Strategy to watch" });
  element = createElement("div", { className: "strategy-player" }, this.#buttons, this.player.element);
  #onselect;

  /** @param {(name: string) => void} onselect called when a strategy's button is pressed */
  constructor(onselect) {
    this.#onselect = onselect;
  }

  /**
   * @param {Outcome[]} outcomes
   * @param {string | undefined} selectedName defaults to the first outcome if no name matches
   * @param {ScoreFormatter | undefined} formatScore if undefined, the scores are hidden and the player is disabled
   */
  renderOutcomes(outcomes, selectedName, formatScore) {
    const selected = outcomes.find(({ name }) => name === selectedName) ?? outcomes[0];
    // Reuse the buttons across partial results, to preserve focus and clicks in progress.
    if (this.#buttons.children.length !== outcomes.length) {
      setChildren(this.#buttons, ...outcomes.map(() => this.#createStrategyButton()));
    }
    outcomes.forEach((outcome, i) => {
      const element = /** @type {HTMLButtonElement} */ (this.#buttons.children[i]);
      const [metricText, detail] = formatScore?.(outcome) ?? ["?"];
      Object.assign(element, { value: outcome.name, ariaPressed: String(outcome === selected), disabled: !formatScore });
      setChildren(element, createElement("span", {}, outcome.name.replaceAll("+", "\u200b+")), createElement("b", {}, metricText), createElement("small", {}, detail ?? "\u00a0"));
    });
    this.player.element.disabled = !formatScore;
    this.player.setRecording(createRecordings(outcomes.map(({ replay }) => replay))[outcomes.indexOf(selected)]);
  }

  #createStrategyButton() {
    const element = createButton("", () => {
      this.#onselect(element.value);
      this.player.restartPlayback();
    });
    return element;
  }
}
