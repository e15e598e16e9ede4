// The view of a multi-run analysis: its form, progress bar and report.

import { createAlert, createButton, createElement, getErrorMessage, setChildren, setText } from "./dom.js";
import { isSameSource } from "./drafts.js";
import { LatestJob } from "./latest-job.js";
import { ReportView } from "./report-view.js";

/** @import {Engine} from "./engine.js" */
/** @import {Question} from "./questions.js" */
/** @import {Session} from "./session.js" */
/** @import {Form, Offer, Source} from "./types.js" */
/** @typedef {{source: Source, answers: Record<string, string>}} Request */

export class Analysis {
  #reportView = new ReportView();
  #latestJob = new LatestJob();
  #errorAlert = createAlert();
  #progress = createElement("progress", { ariaLabel: "Progress" });
  #progressRow = createElement("div", { className: "row busy", hidden: true }, this.#progress, createButton("Stop", () => this.#cancelAnalysis()));
  #staleNotice = createElement("p", { className: "out-of-date", role: "status" });
  /** @type {{draft?: string, form?: Form, answers?: Record<string, string>}} the values that last populated the inputs */
  #inputState = {};
  /** @type {Request | undefined} */
  #submittedRequest;
  /** @type {Request | undefined} the request whose report is displayed */
  #displayedRequest;
  #running = Promise.resolve();
  #question;
  #engine;
  #session;
  #inputs;
  #form;

  /**
   * @param {Question} question
   * @param {Engine} engine
   * @param {Session} session
   */
  constructor(question, engine, session) {
    this.#question = question;
    this.#engine = engine;
    this.#session = session;
    this.#inputs = question.createInputs();
    const [last, ...others] = this.#inputs.map(({ element }) => element).reverse();
    const submit = createElement("div", { className: "row" }, last, createElement("button", { className: "primary" }, question.action));
    this.#form = createElement("form", { onsubmit: (event) => this.#submitForm(event) }, ...others.reverse(), submit);
    this.#form.oninput = this.#form.onchange = () => this.#updateStaleState();
    this.element = createElement("div", { className: `analysis ${question.call}` }, createElement("p", {}, question.intro), this.#form, this.#progressRow, this.#errorAlert, this.#staleNotice, this.#reportView.element);
  }

  /** Waits for the running analysis and returns its report HTML, or undefined if the report is stale. */
  async waitForReport() {
    await this.#running;
    return this.#isCurrentRequest(this.#displayedRequest) ? this.#reportView.page : undefined;
  }

  /** Cancels the in-flight request when the view is hidden. The next updateView() resubmits it. */
  suspendView() {
    if (!this.#progressRow.hidden) this.#submittedRequest = undefined;
    this.#cancelAnalysis();
  }

  /**
   * Updates the inputs from `form` and the session. Reruns the last request if the source changed and the input values did not.
   * @param {Form} form
   */
  updateView(form) {
    const { draft, source } = this.#session;
    const answers = draft.choices[this.#question.call];
    const shouldReset = draft.id !== this.#inputState.draft;
    if (shouldReset) {
      this.#cancelAnalysis();
      this.#submittedRequest = this.#displayedRequest = undefined;
      this.#reportView.renderPage("");
      setText(this.#errorAlert, "");
    }
    if (shouldReset || form !== this.#inputState.form || answers !== this.#inputState.answers) this.#populateInputs(form, shouldReset, shouldReset || answers !== this.#inputState.answers ? answers : undefined);
    this.#inputState = { draft: draft.id, form, answers };
    if (answers && this.#isCurrentRequest({ source, answers }) && !this.#isCurrentRequest(this.#submittedRequest)) this.#running = this.#runAnalysis({ source, answers });
    this.#updateStaleState();
  }

  /** @type {(form: Form, shouldReset: boolean, answers?: Record<string, string>) => void} */
  #populateInputs(form, shouldReset, answers) {
    for (const input of this.#inputs) input.populateFields(form, shouldReset);
    if (!answers) return;
    for (const field of this.#getInputElements()) field.value = answers[field.name] ?? field.value;
    for (const input of this.#inputs) input.populateFields(form, false);
  }

  #getInputElements() {
    return /** @type {HTMLInputElement[]} */ ([...this.#form.querySelectorAll("[name]")]);
  }

  /**
   * Returns whether `request` matches the current scenario source and input values.
   * @param {Request | undefined} request
   */
  #isCurrentRequest(request) {
    return isSameSource(request?.source, this.#session.source) && this.#getInputElements().every(({ name, value }) => request?.answers[name] === value);
  }

  #updateStaleState() {
    const stale = this.#displayedRequest !== undefined && !this.#isCurrentRequest(this.#displayedRequest);
    this.#reportView.element.classList.toggle("stale", stale);
    this.#reportView.element.inert = stale;
    setText(this.#staleNotice, stale && this.#progressRow.hidden ? `This answer is for earlier values. Press “${this.#question.action}” for a new one.` : "");
  }

  /** @param {Event} event */
  async #submitForm(event) {
    event.preventDefault();
    const answers = Object.fromEntries(this.#getInputElements().map(({ name, value }) => [name, value]));
    await this.#session.waitUntilIdle();
    this.#submittedRequest = undefined; // allows an identical request to be resubmitted after Stop
    this.#session.updateChoices({ [this.#question.call]: answers });
  }

  /** @param {Request} request */
  async #runAnalysis(request) {
    this.#submittedRequest = request;
    const onprogress = (/** @type {number} */ fraction) => void (this.#progress.value = fraction);
    this.#progress.removeAttribute("value");
    this.#progressRow.hidden = false;
    setText(this.#errorAlert, "");
    try {
      await this.#latestJob.runJob(async (signal) => {
        const { page, offers } = await this.#engine.callAPI(this.#question.call, { ...request.source, answers: request.answers }, { signal, onprogress });
        this.#progressRow.hidden = this.#submittedRequest === request;
        this.#displayedRequest = request;
        this.#reportView.renderPage(page, offers && this.#createActionButtons(offers));
      });
    } catch (error) {
      this.#progressRow.hidden = true;
      setText(this.#errorAlert, getErrorMessage(error));
    }
    this.#updateStaleState();
  }

  /** @param {Offer[]} offers */
  #createActionButtons(offers) {
    const row = createElement("div", { className: "row offers" });
    setChildren(row, ...offers.map((offer) => createButton(offer.label, () => this.#applySuggestedAction(offer).catch((error) => setText(this.#errorAlert, getErrorMessage(error))))));
    return row;
  }

  /** @param {Offer} offer */
  async #applySuggestedAction({ edits, scenario }) {
    if (scenario) return this.#session.openScenario(scenario, "fit");
    const edited = this.#session.submitEdits(...(edits ?? []));
    this.#session.updateLayout({ view: "compare" });
    await edited.catch((error) => {
      this.#session.updateLayout({ view: this.#question.call });
      throw error;
    });
  }

  #cancelAnalysis() {
    this.#latestJob.cancelJob();
    this.#progressRow.hidden = true;
    this.#updateStaleState();
  }
}
