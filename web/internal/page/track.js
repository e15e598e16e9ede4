// The player's track: a time series of per-client attempts or aggregate load, up to the playback position.

import { selectTimeUnit, formatCount, formatRate } from "./format.js";

/** @import {Canvas} from "./canvas.js" */
/** @import {Recording} from "./recording.js" */
/** @typedef {{scaleX: (ms: number) => number, top: number, bottom: number}} Plot */

/** @type {(track: Canvas, recording: Recording, t: number) => void} */
export function drawTrack(track, recording, t) {
  if (!track.resetContext()) return;
  const margin = track.em; // must equal `margin` in scrubber.js
  /** @type {Plot} */
  const plot = {
    scaleX: (ms) => margin + (Math.min(ms, recording.span) / recording.span) * (track.width - 2 * margin),
    top: 1.3 * track.em,
    bottom: track.height - 1.4 * track.em,
  };
  drawIncidents(track, plot, recording);
  drawAxis(track, plot, recording.span);
  (recording.hasLanes ? drawLanes : drawLoad)(track, plot, recording, t);
  drawEvents(track, plot, recording, t);
  track.setColour("ink").drawLine([[plot.scaleX(t), plot.top], [plot.scaleX(t), plot.bottom]], 1.5);
  track.drawDot(plot.scaleX(t), plot.bottom, 0.3 * track.em);
}

/** @type {(track: Canvas, plot: Plot, recording: Recording) => void} */
function drawIncidents(track, { scaleX, top, bottom }, recording) {
  for (const { from_ms, to_ms, recovered_ms, replicas, stagger_ms } of recording.replay.services.flatMap((service) => service.incidents)) {
    const lastOffsetMs = (replicas - 1) * stagger_ms;
    track.setColour("shade", 0.45).context.fillRect(scaleX(from_ms), top, scaleX(recovered_ms + lastOffsetMs) - scaleX(from_ms), bottom - top);
    track.setColour("shade").context.fillRect(scaleX(from_ms), top, scaleX(to_ms + lastOffsetMs) - scaleX(from_ms), bottom - top);
  }
}

/** @type {(track: Canvas, plot: Plot, recording: Recording, t: number) => void} */
function drawEvents(track, { scaleX, top, bottom }, recording, t) {
  for (const at of recording.replay.changes_ms.map(scaleX)) track.setColour("ink").drawLine([[at, top], [at, bottom]], 1.5, [2, 3]);
  for (const { crashes = [] } of recording.timeline.services) {
    crashes.slice(0, recording.countStepsBefore(t)).forEach((n, step) => {
      const at = scaleX(step * recording.timeline.step_ms);
      if (n > 0) track.setColour("refused").drawLine([[at, top], [at, bottom]], 1.5, [2, 3]);
    });
  }
}

/** @type {(track: Canvas, plot: Plot, span: number) => void} */
function drawAxis(track, { scaleX, bottom }, span) {
  const timeUnit = selectTimeUnit(span);
  const step = roundUpToLeadingDigits(Math.max(1, span / timeUnit.ms / (track.width / (5 * track.em))), [1, 2, 5]);
  track.setColour("muted").drawLine([[scaleX(0), bottom], [scaleX(span), bottom]]);
  for (let tick = 0; tick * timeUnit.ms <= span; tick += step) {
    const at = scaleX(tick * timeUnit.ms);
    track.drawLine([[at, bottom], [at, bottom + 4]]);
    track.drawText(`${formatCount(tick)} ${timeUnit.unit}`, at, bottom + 0.9 * track.em, at > track.width - 2 * track.em ? "right" : "center");
  }
}

/** @type {(track: Canvas, plot: Plot, recording: Recording, t: number) => void} */
function drawLanes(track, { scaleX, top, bottom }, recording, t) {
  const height = (bottom - top) / recording.lanes.length;
  const radius = Math.min(0.42 * track.em, 0.35 * height);
  const simultaneous = recording.lanes
    .flatMap((lane) => lane.attempts)
    .filter((attempt) => attempt.sent_ms <= t && (attempt.together ?? 0) > 1)
    .sort((a, b) => a.sent_ms - b.sent_ms);
  let [shaded, lastLabelX] = [-Infinity, -Infinity];
  for (const attempt of simultaneous) {
    const at = scaleX(attempt.sent_ms);
    const from = Math.max(shaded, at - 1.6 * radius);
    shaded = at + 1.6 * radius;
    track.setColour("retry", 0.25).context.fillRect(from, top, shaded - from, bottom - top);
    if (at - lastLabelX < 1.6 * track.em) continue;
    lastLabelX = at;
    track.setColour("ink").drawText(`×${attempt.together}`, at, top / 2, "center");
  }
  recording.lanes.forEach((lane, i) => {
    const y = top + (i + 0.5) * height;
    track.setColour("muted", 0.3).drawLine([[scaleX(0), y], [scaleX(recording.span), y]]);
    for (const attempt of lane.attempts.filter(({ sent_ms }) => sent_ms <= t)) {
      const ended = attempt.ended_ms ?? Infinity;
      track.setColour(ended <= t ? attempt.outcome : "sky").drawLine([[scaleX(attempt.sent_ms), y], [scaleX(Math.min(ended, t)), y]], 0.6 * radius);
      track.setColour(attempt.retry ? "retry" : "first").drawDot(scaleX(attempt.sent_ms), y, radius);
      if (ended <= t && attempt.outcome === "success") track.setColour("success").drawDot(scaleX(ended), y, 0.75 * radius);
    }
    for (const end of (lane.gave_up ?? []).filter(({ at_ms }) => at_ms <= t)) {
      const at = scaleX(end.at_ms) + 2.6 * radius;
      for (const slope of [-0.7, 0.7]) {
        track.setColour("gave-up").drawLine([[at - 0.7 * radius, y - slope * radius], [at + 0.7 * radius, y + slope * radius]], 2);
      }
    }
  });
}

/** @type {(track: Canvas, plot: Plot, recording: Recording, t: number) => void} */
function drawLoad(track, { scaleX, top, bottom }, recording, t) {
  const { first, succeeded, services } = recording.timeline;
  const maxRate = roundUpToLeadingDigits(recording.scale.load, [1, 1.5, 2, 3, 4, 5, 6, 8]);
  const scaleY = (/** @type {number} */ rate) => bottom - Math.min(1, rate / maxRate) * (bottom - top);
  const past = recording.stops.filter((end) => end > 0 && end <= t);
  past.forEach((end, i) => {
    const [left, width] = [scaleX(recording.stops[i]), Math.max(1, scaleX(end) - scaleX(recording.stops[i]) - 1)];
    const [firstY, totalY] = [scaleY(recording.computeRate(first, end)), scaleY(recording.computeLoad(end))];
    track.setColour("first").context.fillRect(left, firstY, width, bottom - firstY);
    track.setColour("retry").context.fillRect(left, totalY, width, firstY - totalY);
    // Draw an axis break on a bar that exceeds maxRate.
    if (recording.computeLoad(end) > maxRate) track.setColour("paper").drawLine([[left - 1, top + 8], [left + width + 1, top + 5]], 2);
  });
  /** @type {(rate: (end: number) => number) => [number, number][]} */
  const computeCurve = (getRate) => past.map((end) => [scaleX(end - recording.intervalMs / 2), scaleY(getRate(end))]);
  const served = computeCurve((end) => recording.computeRate(succeeded, end));
  track.setColour("paper").drawLine(served, 4.5);
  track.setColour("success").drawLine(served, 2.5);

  const capacity = services[0].capacity ?? [];
  const inView = capacity.length > 0 && Math.max(...capacity) <= maxRate;
  if (inView) track.setColour("ink").drawLine(computeCurve((end) => recording.getGaugeValue(capacity, end)), 1.5, [5, 4]);
  track.setColour("grid").drawLine([[scaleX(0), top], [scaleX(recording.span), top]]);
  track.setColour("muted").drawText(`Attempts sent, 0 to ${formatRate(maxRate)}`, scaleX(0), top / 2);
  if (inView) track.drawText("- - capacity", scaleX(recording.span), top / 2, "right");
}

/**
 * Returns the smallest number >= `n` that is an element of `leading` times a power of ten.
 * @param {number} n
 * @param {number[]} leading
 */
function roundUpToLeadingDigits(n, leading) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * (leading.find((digits) => digits * power >= n) ?? 10);
}
