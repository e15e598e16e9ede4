// Plays back a strategy's typical run: the animation, counters, timeline track and playback controls.

import { Canvas } from "./canvas.js";
import { createButton, setChildren, createElement, setText } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { createScrubber } from "./scrubber.js";
import { createClientsView } from "./stage-clients.js";
import { createServicesView } from "./stage-services.js";
import { drawTraffic } from "./stage-traffic.js";
import { drawTrack } from "./track.js";

/** @import {Recording} from "./recording.js" */

/** The playback duration of any run at 1× speed. */
const PLAYBACK_DURATION_MS = 12_000;
/** The frame interval under prefers-reduced-motion. */
const REDUCED_MOTION_FRAME_MS = 700;
const SPEEDS = [0.25, 0.5, 1, 2, 4];
const LEGEND = { first: "first try", retry: "retry", success: "served", refused: "failed", timeout: "timed out", "gave-up": "gave up", shade: "incident" };

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export class Player {
  /** @type {Recording | undefined} */
  #recording;
  #now = 0;
  #frame = 0;

  #clients = createClientsView(() => this.#drawFrame());
  #traffic = new Canvas(() => this.#drawFrame());
  #services = createServicesView();
  #track = new Canvas(() => this.#drawFrame());
  #counters = { simultaneous: createElement("dd"), attempts: createElement("dd"), served: createElement("dd"), gaveUp: createElement("dd"), duplicates: createElement("dd"), crashes: createElement("dd") };
  #duplicates = createElement("div", { className: "duplicates" }, createElement("dt", {}, "Duplicates"), this.#counters.duplicates);
  #crashes = createElement("div", { className: "crashes" }, createElement("dt", {}, "Crashes"), this.#counters.crashes);
  #crashKey = createElement("li", { className: "event crash" }, "crash");
  #changeKey = createElement("li", { className: "event" }, "timed change");
  #finalNote = createElement("p", { className: "final-note" });
  #window = createElement("span");
  #clock = createElement("span", { className: "clock" });
  #play = createButton("Play", () => this.#togglePlayback(), "play primary");
  #speed = createElement("select", { ariaLabel: "Speed" }, ...SPEEDS.map((n) => createElement("option", { value: String(n), selected: n === 1 }, `${n}×`)));
  #trackBox = createElement("div", { className: "track" }, this.#track.element);
  #scrubber = createScrubber(this.#trackBox, (fraction) => this.seekToPosition(fraction));
  #stage = createElement("div", { className: "stage" }, this.#clients.element, createElement("div", { className: "traffic" }, this.#traffic.element), this.#services.element);
  /** Whether the stage has been in the viewport since restartPlayback(). Playback does not advance until it is true. */
  #wasVisible = true;
  #visibility = new IntersectionObserver((entries) => (this.#wasVisible ||= entries.some(({ intersectionRatio }) => intersectionRatio >= 0.5)), { threshold: 0.5 });

  element = createElement(
    "fieldset",
    { className: "player", ariaLabel: "Run player" },
    this.#stage,
    createElement(
      "dl",
      { className: "counters" },
      createElement("div", { className: "simultaneous" }, createElement("dt", {}, "At most simultaneous ", this.#window), this.#counters.simultaneous),
      createElement("div", { className: "attempts" }, createElement("dt", {}, "Attempts"), this.#counters.attempts),
      createElement("div", { className: "served" }, createElement("dt", {}, "Served"), this.#counters.served),
      createElement("div", { className: "failed" }, createElement("dt", {}, "Gave up"), this.#counters.gaveUp),
      this.#duplicates,
      this.#crashes,
    ),
    this.#finalNote,
    this.#trackBox,
    createElement(
      "div",
      { className: "transport" },
      this.#play,
      createButton("Back", () => this.#pauseAtTime(this.#recording?.stops.findLast((stop) => stop < this.#now) ?? 0), "step-back"),
      createButton("Step", () => this.#pauseAtTime(this.#recording?.stops.find((stop) => stop > this.#now) ?? this.#now), "step"),
      this.#speed,
      this.#clock,
      createElement("ul", { className: "legend" }, ...Object.entries(LEGEND).map(([colour, label]) => createLegendEntry(colour, label)), this.#crashKey, this.#changeKey),
    ),
  );

  constructor() {
    addEventListener("keydown", (event) => {
      // Ignore Space if the focused control handles it, or if the player is hidden.
      const spaceKeyTargets = "textarea, select, summary, input:not([type=range]), button:not([aria-pressed=true], [aria-disabled=true])";
      if (event.key !== " " || (event.target instanceof Element && event.target.matches(spaceKeyTargets))) return;
      if (this.element.disabled || !this.element.checkVisibility({ visibilityProperty: true })) return;
      event.preventDefault();
      this.#togglePlayback();
    });
  }

  /** The playback position, from 0 to 1. */
  get position() {
    return this.#recording ? this.#now / this.#recording.span : 0;
  }

  /**
   * Displays `recording` at the current fractional playback position.
   * @param {Recording} recording
   */
  setRecording(recording) {
    this.#now = this.position * recording.span;
    this.#recording = recording;
    setText(this.#window, `(retries in ${recording.replay.window})`);
    this.#changeKey.hidden = recording.replay.changes_ms.length === 0;
    const inFlight = recording.inFlightAtStop;
    const note = `Traffic stops here. The final counts include what became of the ${inFlight === 1 ? "request" : `${formatCount(inFlight)} requests`} still under way.`;
    setText(this.#finalNote, inFlight > 0 ? note : "");
    this.#drawFrame();
  }

  /** @param {number} position from 0 to 1 */
  seekToPosition(position) {
    this.#pauseAtTime(position * (this.#recording?.span ?? 0));
  }

  /** Plays from the start, or seeks to the end under prefers-reduced-motion. */
  restartPlayback() {
    this.seekToPosition(reducedMotion.matches ? 1 : 0);
    if (reducedMotion.matches) return;
    this.startPlayback();
    this.#wasVisible = false;
    this.#visibility.disconnect();
    this.#visibility.observe(this.#stage);
  }

  restartPlaybackUnlessPaused() {
    if (this.position === 0 || this.position === 1) this.restartPlayback();
  }

  #togglePlayback() {
    if (this.#frame) this.pausePlayback();
    else this.startPlayback();
  }

  startPlayback() {
    if (this.#recording && this.#now >= this.#recording.span) this.#now = 0;
    this.#wasVisible = true;
    let last = performance.now();
    const advanceFrame = () => {
      const elapsed = performance.now() - last;
      this.#frame = requestAnimationFrame(advanceFrame);
      if (!this.#recording || (reducedMotion.matches && elapsed < REDUCED_MOTION_FRAME_MS)) return;
      last += elapsed;
      if (!this.#wasVisible) return;
      // Clamp `elapsed`: a background tab receives no animation frames, so the first interval after it resumes is unbounded.
      this.#now += (Math.min(elapsed, REDUCED_MOTION_FRAME_MS) / PLAYBACK_DURATION_MS) * Number(this.#speed.value) * this.#recording.span;
      if (this.#now >= this.#recording.span) this.#pauseAtTime(this.#recording.span);
      else this.#drawFrame();
    };
    this.#frame = requestAnimationFrame(advanceFrame);
    setText(this.#play, "Pause");
  }

  pausePlayback() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    setText(this.#play, this.#recording && this.#now >= this.#recording.span ? "Replay" : "Play");
  }

  /** @param {number} t */
  #pauseAtTime(t) {
    this.#now = Math.min(t, this.#recording?.span ?? 0);
    this.pausePlayback();
    this.#drawFrame();
  }

  #drawFrame() {
    const [recording, t] = [this.#recording, this.#now];
    if (!recording) return;
    this.#clients.drawFrame(recording, t);
    drawTraffic(this.#traffic, recording, t);
    this.#services.drawFrame(recording, t);
    drawTrack(this.#track, recording, t);

    const counters = recording.computeCounters(t);
    setChildren(this.#counters.simultaneous, formatCount(counters.simultaneous), recording.replay.of > 0 && createElement("small", {}, ` of ${formatCount(recording.replay.of)}`));
    setText(this.#counters.attempts, formatCount(counters.attempts));
    setText(this.#counters.served, formatCount(counters.served));
    setText(this.#counters.gaveUp, formatCount(counters.gaveUp));
    const { duplicates, services } = recording.timeline;
    this.#duplicates.hidden = !duplicates.some(Boolean);
    setText(this.#counters.duplicates, formatCount(recording.getCounterValue(duplicates, t)));
    const countCrashesUntil = (/** @type {number} */ end) => services.reduce((sum, { crashes }) => sum + (crashes ? recording.getCounterValue(crashes, end) : 0), 0);
    this.#crashes.hidden = this.#crashKey.hidden = countCrashesUntil(recording.span) === 0;
    setText(this.#counters.crashes, formatCount(countCrashesUntil(t)));
    this.#finalNote.classList.toggle("due", t >= recording.span);
    setText(this.#clock, formatTime(t, recording.span));
    this.#scrubber.setPosition(this.position, formatTime(t, recording.span));
  }
}

/** @type {(colour: string, label: string) => HTMLElement} */
function createLegendEntry(colour, label) {
  const entry = createElement("li", { className: colour }, label);
  entry.style.setProperty("--dot", `var(--${colour})`);
  return entry;
}
