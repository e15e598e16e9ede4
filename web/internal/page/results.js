// Reruns the strategy comparison when the scenario changes, and shows it as a report or in the player.

import { createButton, createElement, getErrorMessage, createRetryAlert, setText } from "./dom.js";
import { isSameSource } from "./drafts.js";
import { LatestJob } from "./latest-job.js";
import { ReportView } from "./report-view.js";
import { StrategyPlayer } from "./strategy-player.js";

/** @import {Engine} from "./engine.js" */
/** @import {Session} from "./session.js" */
/** @import {ScoreFormatter} from "./strategy-player.js" */
/** @import {Comparison, Source} from "./types.js" */

/** @type {ScoreFormatter} */
const formatScore = ({ metrics, verdict }) => [metrics.success_rate ? `${metrics.success_rate.text} served` : "–", verdict];
/** The verdicts for which the advise button is rendered. */
const FAILING_VERDICTS = ["stuck", "degraded", "draining"];

export class Results {
  reportView = new ReportView();
  strategyPlayer = new StrategyPlayer((strategy) => this.#session.updateChoices({ strategy }));
  status = createElement("span", { className: "status", role: "status" });
  problem = createRetryAlert("run-problem", () => this.#runComparison(this.#session.source));
  #advise = createButton("", () => this.#requestRemedies(), "advise");
  #latestJob = new LatestJob();
  /** @type {Comparison | undefined} */
  #comparison;
  /** @type {Source | undefined} the source of the running or completed comparison */
  #source;
  #running = Promise.resolve();
  #engine;
  #session;

  /**
   * @param {Engine} engine
   * @param {Session} session
   */
  constructor(engine, session) {
    this.#engine = engine;
    this.#session = session;
  }

  /** Waits for all runs of the current scenario and returns the report HTML, or undefined if they did not complete. */
  async waitForReport() {
    for (let awaited; awaited !== this.#running; ) {
      awaited = this.#running;
      await awaited;
    }
    return this.status.dataset.state === "done" ? this.#comparison?.page : undefined;
  }

  /** Starts a comparison if the source changed, and renders the latest result. */
  updateView() {
    if (!isSameSource(this.#source, this.#session.source)) this.#runComparison(this.#session.source);
    this.#renderComparison();
  }

  /** Pauses the player and cancels an in-flight comparison. */
  suspendView() {
    this.strategyPlayer.player.pausePlayback();
    if (this.status.dataset.state === "done") return;
    this.#latestJob.cancelJob();
    this.#source = undefined;
    this.#setStatus("idle", "");
  }

  /** @param {Source} source */
  #runComparison(source) {
    this.#source = source;
    this.problem.setMessage("");
    this.#setStatus("stale", "Running…");
    const job = this.#latestJob.runJob(async (signal, onRendered) => {
      /** @param {Comparison} comparison */
      const handleComparison = (comparison) => {
        const { runs, of_runs, partial } = comparison;
        this.#comparison = comparison;
        this.#renderComparison();
        onRendered();
        if (source !== this.#source) return;
        if (partial) this.#setStatus("partial", `${runs}/${of_runs} runs`);
        else this.#setStatus("done", runs === 1 ? "1 run" : `${runs} runs`);
      };
      handleComparison(await this.#engine.callAPI("compare", source, { signal, onpartial: handleComparison }));
    });
    this.#running = job.catch((error) => {
      this.#setStatus("failed", "");
      this.problem.setMessage(getErrorMessage(error));
    });
  }

  #renderComparison() {
    if (!this.#comparison) return;
    const { view, strategy } = this.#session.state;
    const { outcomes, page } = this.#comparison;
    if (view === "watch") return this.strategyPlayer.renderOutcomes(outcomes, strategy, formatScore);
    this.strategyPlayer.player.pausePlayback();
    const failing = FAILING_VERDICTS.flatMap((verdict) => outcomes.filter((outcome) => outcome.verdict === verdict)).at(0);
    this.#advise.value = failing?.name ?? "";
    setText(this.#advise, `What would fix ${failing?.name}?`);
    this.reportView.renderPage(page, failing && this.#advise);
  }

  #requestRemedies() {
    this.#session.updateChoices({ advise: { strategy: this.#advise.value } });
    this.#session.updateLayout({ view: "advise" });
  }

  /**
   * @param {"idle" | "stale" | "partial" | "done" | "failed"} state selects the CSS that fades or hides stale results
   * @param {string} message
   */
  #setStatus(state, message) {
    this.status.dataset.state = state;
    setText(this.status, message);
  }
}
