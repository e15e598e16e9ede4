// A canvas that tracks its element size, the device pixel ratio and the colour scheme.

import { createElement } from "./dom.js";

/** Draws in CSS pixels, with colours from CSS custom properties. */
export class Canvas {
  element = createElement("canvas", { ariaHidden: "true" });
  context = /** @type {CanvasRenderingContext2D} */ (this.element.getContext("2d"));
  width = 0;
  height = 0;
  /** The element's font size in CSS pixels, used as the unit of scale. */
  em = 16;
  /** @type {Map<string, string>} */
  #colours = new Map();

  /** @param {() => void} redrawCanvas called after a resize or a colour scheme change */
  constructor(redrawCanvas) {
    const refreshMetrics = () => {
      this.#colours.clear();
      this.width = this.element.clientWidth;
      this.height = this.element.clientHeight;
      this.em = parseFloat(getComputedStyle(this.element).fontSize);
      redrawCanvas();
    };
    new ResizeObserver(refreshMetrics).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refreshMetrics);
  }

  /** Clears the canvas and returns whether its width is nonzero. */
  resetContext() {
    this.element.width = this.width * devicePixelRatio;
    this.element.height = this.height * devicePixelRatio;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = `${this.em * 0.75}px system-ui, sans-serif`;
    this.context.textBaseline = "middle";
    return this.width > 0;
  }

  /** @param {string} name a CSS custom property name, without the "--" prefix */
  setColour(name, alpha = 1) {
    const colour = this.#colours.get(name) ?? getComputedStyle(this.element).getPropertyValue(`--${name}`);
    this.#colours.set(name, colour);
    this.context.fillStyle = this.context.strokeStyle = colour;
    this.context.globalAlpha = alpha;
    return this;
  }

  /** @type {(x: number, y: number, radius: number) => void} */
  drawDot(x, y, radius) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  /** @type {(points: [number, number][], width?: number, dashes?: number[]) => void} */
  drawLine(points, width = 1, dashes = []) {
    this.context.beginPath();
    this.context.lineWidth = width;
    this.context.setLineDash(dashes);
    for (const [x, y] of points) this.context.lineTo(x, y);
    this.context.stroke();
  }

  /** @type {(text: string, x: number, y: number, align?: CanvasTextAlign) => void} */
  drawText(text, x, y, align = "left") {
    this.context.textAlign = align;
    this.context.fillText(text, x, y, this.width); // maxWidth condenses text that is wider than the canvas
  }
}
