// Interactive curves, from the data of chart_data.py. Labels are only ever text nodes.
const axisFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 6 });
const valueFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const LINE_WIDTH = 1.8;

function appendElement(parent, tag, attributes = {}, namespace = parent.namespaceURI) {
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

function formatTick(tick) {
  const isTiny = tick !== 0 && Math.abs(tick) < 0.001;
  return isTiny ? Number(tick.toPrecision(3)).toExponential() : axisFormat.format(tick);
}

function decodeChartData(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function computeMean(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

// Return the centered moving average of `values`. The window shrinks symmetrically at both ends,
// so that the first and last values stay as they are.
function smoothCurve(values, radius) {
  return values.map((value, index) => {
    const reach = Math.min(radius, index, values.length - 1 - index);
    const neighbors = values.slice(index - reach, index + reach + 1);
    return value === null ? null : computeMean(neighbors.filter((neighbor) => neighbor !== null));
  });
}

// Return the mean of `curves` and the bounds of Student's interval, or null where a curve has no value.
function computeMeanBand(curves, quantile) {
  const band = { mean: [], low: [], high: [] };
  for (const index of curves[0].keys()) {
    const values = curves.map((curve) => curve[index]);
    const mean = values.includes(null) ? null : computeMean(values);
    const variance = computeMean(values.map((value) => (value - mean) ** 2));
    const margin = quantile * Math.sqrt(variance / (values.length - 1));
    band.mean.push(mean);
    band.low.push(mean === null ? null : mean - margin);
    band.high.push(mean === null ? null : mean + margin);
  }
  return band;
}

// Return the lines of one method on one task. As in the figures, a method with a failed run has no
// mean, and an incomplete run is a dotted line that the mean omits.
function buildLines({ label, color, dashes }, { runs, quantile }, options) {
  const smoothedRuns = runs.map((run) => ({ ...run, values: smoothCurve(run.values, options.radius) }));
  const lines = smoothedRuns
    .filter((run) => options.seeds || run.status === "incomplete")
    .map(({ seed, status, values }) => ({
      label: `${label}, seed ${seed} (${status})`,
      values,
      stroke: `${color}99`,
      width: 0.9,
      dash: status === "incomplete" ? [2, 4] : [],
    }));
  const curves = smoothedRuns.filter((run) => run.status !== "incomplete").map((run) => run.values);
  if (!curves.length || runs.some((run) => run.status === "failed")) return lines;
  const { mean, low, high } = computeMeanBand(curves, quantile);
  const dash = dashes.map((length) => length * LINE_WIDTH * devicePixelRatio);
  lines.push({ label, values: mean, stroke: color, width: LINE_WIDTH, dash });
  if (options.intervals && quantile) {
    // A band from few seeds can be far wider than the curves, so it does not set the axis limits.
    const bound = { stroke: color, width: 0, auto: false };
    lines.push({ ...bound, label: `${label}, upper bound`, values: high, bandColor: color });
    lines.push({ ...bound, label: `${label}, lower bound`, values: low });
  }
  return lines;
}

function drawPanel(figure, data, lines, yScale = {}) {
  const readout = figure.querySelector(".readout");
  const hasValues = lines.some((line) => line.values.some((value) => value !== null));
  const idleText = hasValues ? "" : "No curve to show";
  readout.textContent = idleText;
  const { pointCount } = data;
  const positions = Array.from({ length: pointCount }, (_, index) => (data.amount * (index + 1)) / pointCount);
  const bandLines = lines.filter((line) => line.bandColor);
  const bandOpacity = Math.round(255 * Math.min(0.15, 0.7 / bandLines.length)).toString(16).padStart(2, "0");
  const axis = {
    font: "11px system-ui",
    labelFont: "11px system-ui",
    grid: { stroke: "#e9e9e9", width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => (tick === null ? null : formatTick(tick))),
  };
  let focusedIndex = null;
  const updateReadout = ({ cursor, series }) => {
    const value = lines[focusedIndex - 1]?.values[cursor.idx] ?? null;
    readout.textContent = value === null ? idleText
      : `${series[focusedIndex].label}: ${valueFormat.format(value)} at ${axisFormat.format(positions[cursor.idx])} ${data.unit}`;
  };
  const options = {
    width: figure.clientWidth,
    height: Math.min(Math.round(0.8 * figure.clientWidth), 340),
    padding: [8, 14, 0, 0],
    legend: { show: false },
    focus: { alpha: 0.3 },
    cursor: { y: false, points: { show: false }, focus: { prox: 20 }, drag: { x: true, y: true, uni: 30 } },
    scales: { x: { time: false }, y: { ...yScale } },
    axes: [{ ...axis, label: data.unit, labelSize: 16, size: 22 }, { ...axis, size: 46 }],
    series: [{}, ...lines.map(({ values, ...line }) => ({ ...line, points: { show: pointCount === 1 }, pxAlign: 0 }))],
    bands: bandLines.map((line) => ({
      series: [lines.indexOf(line) + 1, lines.indexOf(line) + 2],
      fill: line.bandColor + bandOpacity,
    })),
    hooks: {
      setSeries: [(plot, index) => { focusedIndex = index; updateReadout(plot); }],
      setCursor: [(plot) => { if (focusedIndex !== null) updateReadout(plot); }],
    },
  };
  figure.plot?.destroy();
  figure.plot = new uPlot(options, [positions, ...lines.map((line) => line.values)], figure.querySelector(".plot"));
}

function appendMethodCheckbox(parent, { label, color, dashes }) {
  const row = appendElement(parent, "label");
  const checkbox = appendElement(row, "input", { type: "checkbox", checked: "" });
  const swatch = appendElement(row, "svg", {}, "http://www.w3.org/2000/svg");
  const dashArray = dashes.map((length) => length * LINE_WIDTH).join(" ");
  appendElement(swatch, "path", { d: "M0 2H28", stroke: color, "stroke-width": 3, "stroke-dasharray": dashArray });
  row.append(label);
  return checkbox;
}

// Fill the chart's `container`, and return a function that draws it if its width has changed.
async function createChart(container) {
  const data = await decodeChartData(container.dataset.curves);
  const getControl = (name) => container.querySelector(`[name=${name}]`);
  getControl("radius").value = Math.floor(data.pointCount / 50);
  const checkboxes = data.methods.map((method) => appendMethodCheckbox(container.querySelector(".methods"), method));
  const figures = data.panels.map(({ title }) => {
    const figure = appendElement(container.querySelector(".panels"), "figure");
    appendElement(figure, "figcaption").textContent = title;
    appendElement(figure, "div", { class: "plot", role: "img", "aria-label": `Curves of ${title}` });
    appendElement(figure, "div", { class: "readout" });
    return figure;
  });

  function drawChart() {
    const options = {
      seeds: getControl("seeds")?.checked,
      intervals: getControl("intervals")?.checked,
      radius: getControl("radius").valueAsNumber,
    };
    container.parentElement.querySelector("output").textContent =
      (options.intervals ? " with Student's 95% interval" : "") +
      (options.radius ? `, smoothed over up to ${2 * options.radius + 1} points` : "");
    data.panels.forEach(({ groups, scale }, panelIndex) => {
      const lines = data.methods.flatMap((method, index) =>
        checkboxes[index].checked ? buildLines(method, groups[index], options) : [],
      );
      drawPanel(figures[panelIndex], data, lines, scale);
    });
  }

  container.addEventListener("input", drawChart);
  for (const name of ["all", "none"]) {
    getControl(name).addEventListener("click", () => {
      for (const checkbox of checkboxes) checkbox.checked = name === "all";
      drawChart();
    });
  }
  return () => {
    if (container.checkVisibility() && figures[0].plot?.width !== figures[0].clientWidth) drawChart();
  };
}
