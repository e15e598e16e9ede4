// The seek control over the player's track. On a touch screen, a tap or horizontal drag seeks and a vertical swipe scrolls.

import { createElement } from "./dom.js";

const STEPS = 500;
/** The horizontal distance that a touch must move before it seeks. */
const DRAG_THRESHOLD_PX = 10;

/**
 * @param {HTMLElement} track
 * @param {(fraction: number) => void} onseek
 */
export function createScrubber(track, onseek) {
  // The slider is for keyboards and screen readers. It ignores pointer events, because a touch would change its value immediately.
  const slider = createElement("input", { type: "range", max: String(STEPS), ariaLabel: "Time in the run", oninput: () => onseek(slider.valueAsNumber / STEPS) });
  /** @type {{x: number, y: number, scrubbing: boolean} | undefined} */
  let press;

  /** @param {PointerEvent} event */
  function seekToPointer({ clientX }) {
    const { left, width } = track.getBoundingClientRect();
    const margin = parseFloat(getComputedStyle(track).fontSize); // must equal `margin` in track.js
    onseek(Math.min(1, Math.max(0, (clientX - left - margin) / (width - 2 * margin))));
  }

  track.onpointerdown = (event) => {
    if (slider.matches(":disabled") || event.button !== 0) return;
    press = { x: event.clientX, y: event.clientY, scrubbing: event.pointerType === "mouse" };
    track.setPointerCapture(event.pointerId);
    if (press.scrubbing) seekToPointer(event);
  };
  track.onpointermove = (event) => {
    if (!press) return;
    press.scrubbing ||= Math.abs(event.clientX - press.x) > Math.max(DRAG_THRESHOLD_PX, Math.abs(event.clientY - press.y));
    if (press.scrubbing) seekToPointer(event);
  };
  track.onpointerup = (event) => {
    if (press && (press.scrubbing || Math.abs(event.clientY - press.y) < DRAG_THRESHOLD_PX)) {
      seekToPointer(event);
      slider.focus({ preventScroll: true });
    }
    press = undefined;
  };
  track.onpointercancel = () => (press = undefined);
  track.append(slider);

  return {
    /** @type {(fraction: number, label: string) => void} */
    setPosition(fraction, label) {
      slider.valueAsNumber = Math.round(fraction * STEPS);
      slider.ariaValueText = label;
    },
  };
}
