// The player's traffic panel: animates outbound attempts and inbound responses.

import { formatRate } from "./format.js";

/** @import {Canvas} from "./canvas.js" */
/** @import {Recording} from "./recording.js" */

/** The number of dots in flight at full-scale load. */
const MAX_DOTS = 300;

/** Returns a deterministic pseudorandom number in [0, 1) for the dot index `n`. */
const hashToUnitInterval = (/** @type {number} */ n) => Math.abs(Math.sin(n * 12.9898) * 43758.5453) % 1;

/** @type {(canvas: Canvas, recording: Recording, t: number) => void} */
export function drawTraffic(canvas, recording, t) {
  if (canvas.resetContext()) (recording.hasLanes ? drawMessages : drawFlows)(canvas, recording, t);
}

/** @type {(canvas: Canvas, recording: Recording, t: number) => void} */
function drawMessages(canvas, recording, t) {
  const radius = Math.min(0.5 * canvas.em, canvas.height / recording.lanes.length / 4);
  recording.lanes.forEach((lane, i) => {
    const laneY = (i + 0.5) / recording.lanes.length;
    /** @type {(progress: number) => [number, number]} returns the point at `progress` on a path that converges on the service */
    const computePoint = (progress) => [
      radius + progress * (canvas.width - 2 * radius),
      canvas.height * (laneY + 0.7 * (0.5 - laneY) * progress * progress * (3 - 2 * progress)),
    ];
    canvas.setColour("grid").drawLine(Array.from({ length: 25 }, (_, k) => computePoint(k / 24)), 2);
    for (const attempt of lane.attempts) {
      const out = (t - attempt.sent_ms) / recording.transitMs;
      const back = (t - Math.max(attempt.sent_ms + recording.transitMs, (attempt.ended_ms ?? Infinity) - recording.transitMs)) / recording.transitMs;
      if (out >= 0 && back < 0) canvas.setColour(attempt.retry ? "retry" : "first").drawDot(...computePoint(Math.min(out, 1)), radius);
      else if (back >= 0 && back < 1) canvas.setColour(attempt.outcome).drawDot(...computePoint(1 - back), 0.75 * radius);
    }
  });
}

/** @type {(canvas: Canvas, recording: Recording, t: number) => void} */
function drawFlows(canvas, recording, t) {
  const { first, retries, succeeded, refused, errors, timed_out } = recording.timeline;
  const eventsPerDot = Math.max(1, (recording.scale.load * recording.transitMs) / 1000 / MAX_DOTS);
  const label = 1.3 * canvas.em;
  const height = canvas.height / 2 - 1.3 * label;
  const bands = [
    { top: label, outward: true, flows: { first, retry: retries } },
    { top: canvas.height - label - height, outward: false, flows: { success: succeeded, refused, error: errors, timeout: timed_out } },
  ];
  canvas.setColour("ink").drawText(`sent ${formatRate(recording.computeLoad(t))} →`, canvas.width / 2, label / 2, "center");
  canvas.drawText(`← served ${formatRate(recording.computeRate(succeeded, t))}`, canvas.width / 2, canvas.height - label / 2, "center");
  for (const { top, outward, flows } of bands) {
    canvas.setColour("grid", 0.35).context.fillRect(0, top, canvas.width, height);
    const radius = Math.min(0.2 * canvas.em, canvas.width / 60);
    Object.entries(flows).forEach(([colour, series], offset) => {
      canvas.setColour(colour);
      for (const { number, progress } of generateInFlightDots(recording, series, eventsPerDot, t)) {
        const across = hashToUnitInterval(number + offset / 7);
        const x = radius + (outward ? progress : 1 - progress) * (canvas.width - 2 * radius);
        canvas.drawDot(x, top + radius + across * (height - 2 * radius), radius);
      }
    });
  }
}

/**
 * Yields the dots of `series` in flight at time `t`. One dot is emitted per `eventsPerDot` events.
 * @param {Recording} recording
 * @param {number[]} series
 * @param {number} eventsPerDot
 * @param {number} t
 */
function* generateInFlightDots(recording, series, eventsPerDot, t) {
  const totals = recording.getPrefixSums(series);
  const last = Math.min(recording.countStepsBefore(t), series.length - 1);
  for (let step = recording.countStepsBefore(t - recording.transitMs); step <= last; step++) {
    for (let number = Math.ceil(totals[step] / eventsPerDot); number * eventsPerDot < totals[step + 1]; number++) {
      const departureMs = (step + (number * eventsPerDot - totals[step]) / series[step]) * recording.timeline.step_ms;
      const progress = (t - departureMs) / recording.transitMs;
      if (progress > 0 && progress < 1) yield { number, progress };
    }
  }
}
