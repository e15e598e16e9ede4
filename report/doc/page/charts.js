// Draws the charts of a report. Each .plot element is followed by its ECharts option as JSON.
// This script adds the option values that JSON cannot encode: computed colours and sizes, and formatter functions.

/** @typedef {{unit: string, ticks: {at: number, label: string}[] | null}} AxisMetadata */
/** @typedef {{option: any, x: AxisMetadata, y: AxisMetadata, margin: number, edges?: number[]}} Spec */

var retrystorm = (() => {
  /** @type {Map<HTMLElement, import("echarts").EChartsType>} */
  const instances = new Map();
  const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

  /** @param {number} value @param {string} unit */
  function formatValue(value, unit) {
    if (unit === "share") return `${digits.format(100 * value)}%`;
    if (unit === "per second") return `${digits.format(value)}/s`;
    if (unit !== "ms") return digits.format(value);
    return value < 1000 ? `${digits.format(value)} ms` : `${digits.format(value / 1000)} s`;
  }

  /**
   * Builds a tooltip for title and rows from text nodes, because ECharts would parse a string as HTML.
   * @param {string} title
   * @param {{text: string, color?: string}[]} rows
   */
  function buildTooltip(title, rows) {
    const tip = Object.assign(document.createElement("div"), { className: "tip" });
    tip.appendChild(document.createElement("strong")).append(title);
    for (const { text, color } of rows) {
      const row = tip.appendChild(document.createElement("div"));
      if (color) {
        const dot = row.appendChild(document.createElement("span"));
        dot.append("● ");
        dot.style.color = color;
      }
      row.append(text);
    }
    return tip;
  }

  /** @param {AxisMetadata} metadata @param {any} axis @param {number} value */
  const formatPosition = (metadata, axis, value) => axis.data?.[value] ?? formatValue(value, metadata.unit);

  /** @param {Spec} spec @param {number} from @param {number} to */
  const formatRange = (spec, from, to) => `${formatValue(from, spec.x.unit)} to ${formatValue(to, spec.x.unit)}`;

  /** Builds a tooltip with the value of each line series of spec at the X position of hovered. @param {Spec} spec @param {any} hovered */
  function buildLinesTooltip(spec, hovered) {
    const { series, xAxis } = spec.option;
    const x = xAxis[0].data ? hovered.value[0] : hovered.axisValue;
    const rows = [];
    const next = spec.edges?.findIndex((edge) => edge > x) ?? -1;
    const title = spec.edges && next > 0 ? formatRange(spec, spec.edges[next - 1], spec.edges[next]) : formatPosition(spec.x, xAxis[0], x);
    for (const line of series) {
      if (!line.id) continue;
      const row = line.data.findLast((/** @type {number[]} */ p) => (line.step ? p[0] <= x : p[0] === x));
      if (!row || row[1] === null) continue;
      const value = formatValue(row[2] ?? row[1], spec.y.unit);
      rows.push({ color: line.itemStyle.color, text: line.name ? `${line.name}: ${value}` : value });
    }
    return buildTooltip(title, rows);
  }

  /** @param {Spec} spec @param {any} item */
  function buildItemTooltip(spec, item) {
    const { series, xAxis, yAxis } = spec.option;
    if (item.seriesType === "custom") {
      const [from, row, to] = item.data;
      return buildTooltip(item.seriesName, [{ text: `${yAxis[0].data[row]}, ${formatRange(spec, from, to)}` }]);
    }
    const [x, , y] = item.data.value;
    const where = `${formatPosition(spec.y, yAxis[0], y)}, ${formatPosition(spec.x, xAxis[0], x)}`;
    return buildTooltip(series[item.seriesIndex].name ?? "", [{ text: item.data.name ?? where }]);
  }

  /**
   * Sets the ticks of axis from metadata.ticks, and downsamples them evenly if the labels exceed width.
   * @param {any} axis
   * @param {AxisMetadata} metadata
   * @param {number} size font size in pixels
   * @param {number} width length of a horizontal axis in pixels
   */
  function configureAxis(axis, metadata, size, width = Infinity) {
    axis.axisLabel.fontSize = size;
    axis.nameTextStyle = { color: axis.axisLabel.color, fontSize: size };
    axis.axisTick = { show: axis.axisLine.show };
    if (axis.data) {
      axis.axisLabel.formatter = (/** @type {string} */ name) => name;
      return;
    }
    const ticks = metadata.ticks ?? [];
    const widest = Math.max(...ticks.map((tick) => 0.55 * tick.label.length + 0.7)) * size;
    const stride = Math.max(1, Math.ceil(((ticks.length - 1) * widest) / width));
    const labels = new Map(ticks.filter((_, i) => i % stride === 0).map((tick) => [tick.at, tick.label]));
    axis.axisLabel.customValues = axis.axisTick.customValues = [...labels.keys()];
    axis.axisLabel.formatter = (/** @type {number} */ at) => labels.get(at) ?? "";
  }

  /**
   * Renders a strip from a data item of start, row, end and thickness.
   * @param {unknown} _
   * @param {any} api the ECharts renderItem API
   */
  function renderStrip(_, api) {
    const [left, middle] = api.coord([api.value(0), api.value(1)]);
    const [right] = api.coord([api.value(2), api.value(1)]);
    const height = api.value(3) * api.size([0, 1])[1];
    const shape = { x: left, y: middle - height / 2, width: right - left + 0.6, height };
    return { type: "rect", shape, style: { fill: api.visual("color") }, emphasisDisabled: true };
  }

  /**
   * Adds an invisible series to option that triggers the tooltip, with a point just inside both edges of each step.
   * Otherwise ECharts selects the data point nearest to the pointer, which may belong to the next step.
   * @param {any} option
   * @param {number[]} edges
   */
  function addStepTooltipSeries(option, edges) {
    const floor = option.yAxis[0].min;
    const data = edges.slice(1).flatMap((to, i) => {
      const inset = (to - edges[i]) / 1000;
      return [[edges[i] + inset, floor], [to - inset, floor]];
    });
    for (const series of option.series) series.tooltip = { show: false };
    option.series.push({ type: "line", data, symbol: "none", lineStyle: { opacity: 0 }, emphasis: { disabled: true } });
  }

  /**
   * Sets the z-order (spans below data, links below markers) and sizes of series, and disables pointer events on annotations.
   * @param {any} series
   * @param {number} size font size in pixels
   * @param {number} scale marker size multiplier
   */
  function configureSeries(series, size, scale) {
    series.emphasis = { disabled: true };
    series.progressive = 0;
    if (series.symbolSize) series.symbolSize *= scale;
    if (series.type === "custom") Object.assign(series, { renderItem: renderStrip, encode: { x: [0, 2], y: 1 } });
    if (series.type === "scatter") series.z = 6;
    if (series.markArea) Object.assign(series.markArea, { silent: true, z: -1 });
    if (series.markLine) Object.assign(series.markLine, { silent: true, z: 5, label: { show: false } });
    if (series.markPoint) Object.assign(series.markPoint, { silent: true, z: 7 });
    for (const { name, label } of series.markPoint?.data ?? []) {
      const padding = label.borderWidth ? [4, 7] : 1;
      Object.assign(label, { fontSize: size, lineHeight: 1.2 * size, padding, formatter: () => name });
    }
  }

  /** @param {HTMLElement} plot */
  function buildOption(plot) {
    const style = getComputedStyle(plot);
    /** @type {Spec} */
    const spec = JSON.parse(plot.nextElementSibling?.textContent ?? "", (key, value) =>
      /color$/i.test(key) && value.startsWith?.("var(") ? style.getPropertyValue(value.slice(4, -1)).trim() : value,
    );
    const { option } = spec;
    const [x] = option.xAxis;
    const [y] = option.yAxis;
    const scale = parseFloat(style.fontSize) / 16;
    const size = Math.max(11.5, 12.5 * scale);
    configureAxis(x, spec.x, size, Math.max(plot.clientWidth * (y.data ? 0.7 : 0.8) - spec.margin * scale, 1));
    configureAxis(y, spec.y, size);
    if (x.axisLine.show) x.z = 3;
    x.nameGap = 2.1 * size;
    Object.assign(y, { nameLocation: "middle", nameGap: 1.5 * size, nameMoveOverlap: true });
    if (y.data) Object.assign(y.axisLabel, { width: plot.clientWidth * 0.36, overflow: "truncate" });
    if (y.inverse) y.axisLabel.interval = Math.floor((1.15 * size * y.data.length) / Math.max(plot.clientHeight - 3 * size, 1));
    for (const series of option.series ?? []) configureSeries(series, size, scale);
    if (spec.edges) addStepTooltipSeries(option, spec.edges);

    const stepped = option.series?.some((/** @type {any} */ series) => series.step);
    Object.assign(option.tooltip, {
      confine: true,
      axisPointer: { snap: !stepped },
      formatter: (/** @type {any} */ at) => (Array.isArray(at) ? buildLinesTooltip(spec, at[0]) : buildItemTooltip(spec, at)),
    });
    option.textStyle = { fontFamily: style.fontFamily };
    // ECharts shrinks the grid until the axis labels fit within outerBounds.
    const edges = { left: 2, right: 2, top: 2, bottom: 4 };
    option.grid = { ...edges, top: size, right: size + spec.margin * scale, outerBounds: edges };
    return option;
  }

  /** @param {HTMLElement} plot */
  function renderPlot(plot) {
    if (!plot.isConnected || plot.clientWidth === 0) return;
    const chart = instances.get(plot) ?? echarts.init(plot, null, { renderer: "svg" });
    if (instances.has(plot)) chart.resize();
    instances.set(plot, chart);
    chart.setOption(buildOption(plot), true);
  }

  /** Renders the elements of plots in the viewport synchronously, and each other element in a separate task. @param {HTMLElement[]} plots */
  async function renderPlots(plots) {
    const inView = plots.filter((plot) => {
      if (plot.closest("details:not([open])")) return false;
      const { top, bottom } = plot.getBoundingClientRect();
      return bottom > 0 && top < innerHeight;
    });
    inView.forEach(renderPlot);
    for (const plot of plots.filter((other) => !inView.includes(other))) {
      await new Promise((resolve) => setTimeout(resolve));
      renderPlot(plot);
    }
  }

  /** @type {Map<HTMLElement, number>} the last rendered width of each plot */
  const widths = new Map();
  const resizes = new ResizeObserver(() => {
    const changed = [...widths.keys()].filter((plot) => widths.get(plot) !== plot.clientWidth);
    for (const plot of changed) widths.set(plot, plot.clientWidth);
    renderPlots(changed);
  });
  const renderAllPlots = () => renderPlots([...widths.keys()]);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", renderAllPlots);
  new MutationObserver(renderAllPlots).observe(document.documentElement, { attributeFilter: ["data-theme"] });

  // Printing requires the light theme, but screen media queries still apply when beforeprint fires.
  const page = document.documentElement;
  /** @type {string | null} */
  let screenTheme = null;
  addEventListener("beforeprint", () => {
    screenTheme = page.getAttribute("data-theme");
    page.setAttribute("data-theme", "light");
    [...widths.keys()].forEach(renderPlot);
  });
  addEventListener("afterprint", () => {
    if (screenTheme === null) page.removeAttribute("data-theme");
    else page.setAttribute("data-theme", screenTheme);
  });
  matchMedia("print").addEventListener("change", () => [...widths.keys()].forEach(renderPlot));

  /**
   * Draws the charts under root, redraws them when their width or the
   * colour scheme changes, and disposes of charts that were removed from the DOM.
   * @param {Element} root
   * @returns {Promise<void>} resolves when all charts are rendered
   */
  function drawCharts(root) {
    for (const plot of widths.keys()) {
      if (plot.isConnected) continue;
      resizes.unobserve(plot);
      instances.get(plot)?.dispose();
      instances.delete(plot);
      widths.delete(plot);
    }
    const plots = /** @type {HTMLElement[]} */ ([...root.querySelectorAll(".report .plot")]);
    for (const plot of plots) {
      widths.set(plot, plot.clientWidth);
      resizes.observe(plot);
    }
    return renderPlots(plots);
  }

  return { draw: drawCharts };
})();
