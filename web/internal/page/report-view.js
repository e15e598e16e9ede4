// Embeds a report in the page, with its own charts and styles, and exports the report or a chart.

import { createButton, createElement } from "./dom.js";
import { downloadFile } from "./files.js";
import { renderPNG, renderSVG } from "./chart-image.js";

/** The placeholder for the ECharts script in the engine's report HTML. */
const ECHARTS_PLACEHOLDER = "<script></script>";

/** @param {Element} details */
const getSummaryText = (details) => details.querySelector("summary")?.textContent;

export class ReportView {
  element = createElement("div", { className: "report-view" });
  page = "";

  /**
   * Renders `page`. Charts in the viewport are drawn synchronously.
   * @param {string} page the complete report HTML, in which the engine has escaped all user input
   * @param {HTMLElement} [actions] buttons to insert below the headline
   */
  renderPage(page, actions) {
    if (page === this.page) return;
    this.page = page;
    const report = createElement("template", { innerHTML: page }).content.querySelector(".report");
    for (const chartElement of report?.querySelectorAll("figure") ?? []) chartElement.append(createSaveButtons(chartElement));
    if (actions) (report?.querySelector(".answer") ?? report?.querySelector("h1"))?.after(actions);
    // Preserve the open state of details elements across renders.
    const openSummaries = [...this.element.querySelectorAll("details[open]")].map(getSummaryText);
    for (const details of report?.querySelectorAll("details") ?? []) details.open ||= openSummaries.includes(getSummaryText(details));
    this.element.replaceChildren(report ?? "");
    retrystorm.draw(this.element);
  }
}

/**
 * Downloads the report `page` with ECharts inlined, so that the file is self-contained.
 * @param {string} name
 * @param {string} page
 */
export async function saveReport(name, page) {
  const { src } = /** @type {HTMLScriptElement} */ (document.getElementById("echarts"));
  const echarts = await (await fetch(src)).text();
  downloadFile(name, page.replace(ECHARTS_PLACEHOLDER, () => `<script>${echarts}</script>`));
}

/** @param {HTMLElement} chartElement */
function createSaveButtons(chartElement) {
  const name = chartElement.dataset.chart;
  const svg = createButton("SVG", () => downloadFile(`${name}.svg`, renderSVG(chartElement)));
  const png = createButton("PNG", async () => downloadFile(`${name}.png`, await renderPNG(chartElement)));
  for (const each of [svg, png]) each.ariaLabel = `Save the ${name} chart as ${each.textContent}`;
  return createElement("div", { className: "save-chart" }, "Save as", svg, png);
}
