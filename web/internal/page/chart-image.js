// Exports a rendered chart, with its title, legend and panels, as one SVG or PNG image.

import { createSVGElement } from "./dom.js";

/** The height of the scenario heading above the chart, in CSS pixels. */
const HEADING_HEIGHT = 28;
/** The number of PNG pixels per CSS pixel. */
const PIXEL_RATIO = 2;

/** @param {HTMLElement} chartElement */
export function renderSVG(chartElement) {
  const bounds = chartElement.getBoundingClientRect();
  const { backgroundColor, color, fontFamily, paddingLeft } = getComputedStyle(chartElement);
  const root = createSVGElement("svg", { width: bounds.width, height: bounds.height + HEADING_HEIGHT, role: "img", "font-family": fontFamily });
  root.append(createSVGElement("title", {}, chartElement.querySelector("[role=img]")?.ariaLabel ?? ""));
  root.append(createSVGElement("rect", { width: "100%", height: "100%", fill: backgroundColor }));
  const subject = chartElement.closest(".report")?.querySelector("h1")?.textContent ?? "";
  root.append(createSVGElement("text", { x: parseFloat(paddingLeft), y: HEADING_HEIGHT, fill: color, "font-size": 18, "font-weight": 700 }, subject));
  const page = root.appendChild(createSVGElement("g", { transform: `translate(${-bounds.x} ${HEADING_HEIGHT - bounds.y})` }));

  for (const drawing of chartElement.querySelectorAll("svg")) page.append(clonePositionedSVG(drawing));
  for (const element of chartElement.querySelectorAll("figcaption *, .legend li, .panel > p *")) {
    const style = getComputedStyle(element);
    const font = { fill: style.color, "font-size": style.fontSize, "font-weight": style.fontWeight, "dominant-baseline": "central" };
    for (const node of element.childNodes) {
      if (node instanceof Text) page.append(...measureTextLines(node).map(({ x, y, text }) => createSVGElement("text", { x, y, ...font }, text)));
    }
  }
  return new XMLSerializer().serializeToString(root);
}

/** @param {HTMLElement} chartElement */
export async function renderPNG(chartElement) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(renderSVG(chartElement))}` });
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PIXEL_RATIO, image.height * PIXEL_RATIO);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

/**
 * Clones `drawing` at its viewport position, with legend styles inlined so that it requires no style sheet.
 * @param {SVGSVGElement} drawing
 */
function clonePositionedSVG(drawing) {
  const { x, y, width, height } = drawing.getBoundingClientRect();
  const copy = createSVGElement("svg", { x, y, width, height, viewBox: drawing.getAttribute("viewBox") ?? `0 0 ${width} ${height}` });
  for (const part of drawing.children) {
    const { style } = copy.appendChild(/** @type {SVGElement} */ (part.cloneNode(true)));
    const { fill, stroke, strokeWidth, strokeDasharray } = getComputedStyle(part);
    if (drawing.closest(".legend")) Object.assign(style, { fill, stroke, strokeWidth, strokeDasharray });
  }
  return copy;
}

/**
 * Returns the text and position of each wrapped line of `node`.
 * @param {Text} node
 */
function measureTextLines(node) {
  /** @type {{x: number, y: number, text: string}[]} */
  const lines = [];
  const range = new Range();
  for (const { 0: word, index } of node.data.matchAll(/[^\s-]*-\s*|\S+\s*/g)) {
    range.setStart(node, index);
    range.setEnd(node, index + 1);
    const { x, y, height } = range.getBoundingClientRect();
    const line = lines.at(-1);
    if (line?.y === y + height / 2) line.text += word;
    else lines.push({ x, y: y + height / 2, text: word });
  }
  return lines;
}
