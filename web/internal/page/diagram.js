// The call graph diagram, with clients above the services that they call. Clicking a node selects its settings.

import { createButton, createElement, setChildren, createSVGElement } from "./dom.js";

/** @import {Box} from "./types.js" */

const MAX_BOXES_PER_ROW = 3;
const MAX_REPLICAS_DRAWN = 12;
/** The box height as a fraction of the row height. It must match playground.css. */
const BOX_HEIGHT = 0.72;

/** @param {(key: string) => void} onselect */
export function createDiagramView(onselect) {
  const drawing = createElement("div");
  let drawn = "";
  return {
    element: createElement("div", { className: "diagram", role: "group", ariaLabel: "The system" }, drawing),
    /** @type {(boxes: Box[], selected: string) => void} */
    updateView(boxes, selected) {
      if (drawn !== JSON.stringify(boxes)) {
        drawn = JSON.stringify(boxes);
        const rows = groupIntoRows(boxes);
        setChildren(drawing, drawArrows(rows), ...rows.map((row) => createElement("div", { className: "tier" }, ...row.map((box) => createElement("div", {}, createNodeView(box, onselect))))));
      }
      for (const each of drawing.querySelectorAll("button")) each.ariaPressed = String(each.value === selected);
    },
  };
}

/** @param {Box[]} boxes */
function groupIntoRows(boxes) {
  /** @type {Box[][]} */
  const rows = [];
  for (const box of boxes.toSorted((a, b) => a.depth - b.depth)) {
    const row = rows.at(-1);
    if (row?.[0].depth === box.depth && row.length < MAX_BOXES_PER_ROW) row.push(box);
    else rows.push([box]);
  }
  return rows;
}

/** @type {(box: Box, onselect: (key: string) => void) => HTMLElement} */
function createNodeView({ key, label, detail, replicas, incident }, onselect) {
  const element = createButton(createElement("b", {}, label, incident && createElement("span", { className: "incident", title: "It has an incident", role: "img", ariaLabel: "with an incident" }, " !")), () => onselect(key));
  const copies = replicas > 1 ? Array.from({ length: Math.min(replicas, MAX_REPLICAS_DRAWN) }, () => createElement("i")) : [];
  element.append(createElement("small", {}, detail), createElement("span", { className: "copies" }, ...copies));
  element.value = key;
  element.title = `${label}: ${detail}`;
  element.className = replicas === 0 ? "callers" : "";
  return element;
}

/**
 * Returns an SVG of the call edges. Its viewBox is one unit wide and one unit high per row.
 * @param {Box[][]} rows
 */
function drawArrows(rows) {
  const positions = new Map(rows.flatMap((row, y) => row.map((box, i) => [box.key, { x: (i + 0.5) / row.length, y }])));
  const drawing = createSVGElement("svg", { viewBox: `0 0 1 ${rows.length - 1 + BOX_HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  for (const { key, calls } of rows.flat()) {
    for (const [from, to] of calls.map((called) => [positions.get(key), positions.get(called)])) {
      if (!from || !to) continue;
      const top = from.y + BOX_HEIGHT;
      // An edge that spans more than one row curves around the intermediate boxes.
      const side = to.x < 0.5 ? -0.12 : 1.12;
      const bend = to.y - from.y > 1 ? `C ${side} ${top} ${side} ${to.y}` : "L";
      drawing.append(createSVGElement("path", { d: `M ${from.x} ${top} ${bend} ${to.x} ${to.y}` }), createSVGElement("path", { class: "tip", d: `M ${to.x} ${to.y - 0.01} v 0.01` }));
    }
  }
  return drawing;
}
