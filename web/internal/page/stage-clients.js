// The player's client panel: one row per client, or a dot grid of requests if there are many clients.

import { Canvas } from "./canvas.js";
import { setChildren, createElement, setText } from "./dom.js";
import { formatCount, formatTime } from "./format.js";
import { getClientState } from "./recording.js";

/** @import {Recording} from "./recording.js" */

const MAX_DOTS = 1000;
/** The maximum client count at which a row is tall enough to show the fallback text. */
const MAX_CLIENTS_WITH_FALLBACK = 4;
/** Maps the labels of dot states that the player's legend omits to their CSS classes. */
const LEGEND = { calling: "calling", waiting: "waiting", later: "later roomy" };

/** @param {() => void} redrawCanvas */
export function createClientsView(redrawCanvas) {
  const clientList = createElement("ul", { className: "people" });
  const field = new Canvas(redrawCanvas);
  const scale = createElement("p", { className: "scale" });
  const key = createElement("p", { className: "key" }, ...Object.entries(LEGEND).map(([labels, className]) => createElement("span", { className }, labels)));
  const dotGrid = createElement("div", { className: "crowd" }, scale, createElement("div", {}, field.element), key);
  return {
    element: createElement("div", { className: "clients" }, clientList, dotGrid),
    /** @type {(recording: Recording, t: number) => void} */
    drawFrame(recording, t) {
      clientList.hidden = !recording.hasLanes;
      dotGrid.hidden = recording.hasLanes;
      if (recording.hasLanes) drawClientList(clientList, recording, t);
      else drawDotGrid(field, scale, recording, t);
    },
  };
}

/** @type {(list: HTMLElement, recording: Recording, t: number) => void} */
function drawClientList(list, recording, t) {
  if (list.children.length !== recording.lanes.length) {
    setChildren(list, ...recording.lanes.map((_, i) => createElement("li", {}, createElement("span"), createElement("b", {}, String(i + 1)))));
  }
  recording.lanes.forEach((lane, i) => {
    const row = /** @type {HTMLElement} */ (list.children[i]);
    const { state, waited = 1, waitMs = Infinity } = getClientState(lane, t);
    const labels = {
      idle: "not started",
      calling: "calling",
      waiting: Number.isFinite(waitMs) ? `waits ${formatTime(waitMs, waitMs)}` : "waits",
      served: "served",
      "gave-up": recording.replay.fallback && recording.lanes.length <= MAX_CLIENTS_WITH_FALLBACK ? `gave up: ${recording.replay.fallback}` : "gave up",
    };
    row.className = state;
    row.style.setProperty("--waited", `${waited}turn`);
    setText(row.children[0], labels[state]);
  });
}

/** @type {(field: Canvas, scale: HTMLElement, recording: Recording, t: number) => void} */
function drawDotGrid(field, scale, recording, t) {
  const requests = recording.getCounterValue(recording.timeline.requests, recording.span);
  const requestsPerDot = Math.max(1, Math.ceil(requests / MAX_DOTS));
  setText(scale, requestsPerDot === 1 ? "1 dot: 1 request" : `1 dot: ${formatCount(requestsPerDot)} requests`);
  if (!field.resetContext() || requests === 0) return;

  const { served, gaveUp } = recording.computeCounters(t);
  /** @type {[string, number][]} each state's colour and cumulative request count */
  const bands = [
    ["success", served],
    ["gave-up", served + gaveUp],
    ["retry", served + gaveUp + (t < recording.span ? recording.getGaugeValue(recording.timeline.waiting, t) : 0)],
    ["sky", recording.getCounterValue(recording.timeline.requests, t)],
    ["grid", requests],
  ];
  const dots = Math.ceil(requests / requestsPerDot);
  const columns = Math.ceil(Math.sqrt((dots * field.width) / field.height));
  const [dx, dy] = [field.width / columns, field.height / Math.ceil(dots / columns)];
  let i = 0;
  for (const [colour, upTo] of bands) {
    field.setColour(colour);
    for (; i < Math.round((upTo / requests) * dots); i++) {
      field.drawDot(((i % columns) + 0.5) * dx, (Math.floor(i / columns) + 0.5) * dy, 0.4 * Math.min(dx, dy));
    }
  }
}
