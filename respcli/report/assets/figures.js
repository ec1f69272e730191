// Draws the figures to fit the page.
"use strict";

const { theme, texts, stored, figures, records, parts } = JSON.parse(
  document.getElementById("charts").textContent,
);
// Down to this many pixels a figure is only scaled, and its text can still be read.
const SCALED_FROM = 700;
// A facet's axis takes about this many pixels, and its panels may shrink to this share.
const AXIS = 55;
const SHRINK = 0.8;
// For each figure's element: the `width` and `view` it is drawn with, and the rows it has `followed`.
const charts = new WeakMap();
let printing = false;

function chartOf(element) {
  if (!charts.has(element)) charts.set(element, { figure: figures[element.dataset.chart] });
  return charts.get(element);
}

// The columns named in `coded` hold places in `texts`.
function toRows({ columns, coded }) {
  const names = Object.keys(columns);
  const value = (name, row) => (coded.includes(name) ? texts[columns[name][row]] : columns[name][row]);
  return columns[names[0]].map((_, row) =>
    Object.fromEntries(names.map((name) => [name, value(name, row)])),
  );
}

function narrowed(spec, width) {
  spec = { ...spec, ...spec.usermeta?.narrow };
  const legend = { columns: 2, columnPadding: 10, labelLimit: width / 2 - 30, labelFontSize: 11.5 };
  const axis = { labelFontSize: 11, titleFontSize: 12 };
  spec.config = { legend, axis, ...spec.config };
  if (spec.concat) {
    const columns = width < 500 ? 1 : 2;
    const panel = (each) => ({ ...each, width: Math.floor(width / columns) - AXIS - 20 });
    return { ...spec, columns, concat: spec.concat.map(panel) };
  }
  if (!spec.facet) return { ...spec, width };
  const gap = spec.spacing?.column ?? spec.spacing ?? 20;
  const fit = Math.floor((width - AXIS + gap) / (SHRINK * spec.spec.width + gap));
  const columns = Math.max(1, Math.min(fit, spec.columns ?? fit));
  const panel = { ...spec.spec, width: Math.floor((width - AXIS + gap) / columns - gap) };
  return { ...spec, facet: spec.facet.column ?? spec.facet, columns, spec: panel };
}

async function render(element, chart) {
  const { spec, data, marksAre, follows } = chart.figure;
  const datasets = Object.fromEntries(
    Object.entries(data).map(([name, part]) => [name, toRows(stored[part])]),
  );
  Object.assign(datasets, structuredClone(chart.followed));
  const fitted = chart.width ? narrowed(stored[spec], chart.width) : stored[spec];
  // `ast` interprets Vega's expressions, so the page's policy can forbid eval.
  const options = { mode: "vega-lite", config: theme, renderer: "svg", ast: true, actions: false };
  chart.view?.finalize();
  const { view } = await vegaEmbed(element.querySelector(".chart"), { ...fitted, datasets }, options);
  chart.view = view;
  if (marksAre) {
    const [kind, field] = marksAre;
    view.addEventListener("click", (_, item) => {
      const id = item?.datum?.[field];
      if (id == null) return;
      if (follows.length) highlight(kind, id);
      else location.hash = address(kind, id);
    });
  }
  element.dataset.drawn = "";
}

// Draws a figure, unless it is drawn at this width already. Paper is wide, whatever the window.
function draw(element) {
  const chart = chartOf(element);
  const room = element.clientWidth;
  const width = !printing && room && room < SCALED_FROM ? room : null;
  if (!chart.drawn || chart.width !== width) {
    chart.width = width;
    chart.drawn = Promise.resolve(chart.drawn).then(() => render(element, chart));
  }
  return chart.drawn;
}

// Gives a figure the rows of another record.
async function follow(element, followed) {
  const chart = chartOf(element);
  chart.followed = followed;
  if (!chart.drawn) return;
  await chart.drawn;
  for (const [name, rows] of Object.entries(followed)) chart.view.data(name, structuredClone(rows));
  await chart.view.resize().runAsync();
}

// Figures come one at a time, so that the page answers the reader while the rest are drawn.
async function layOut(within) {
  const unfolded = (selector) =>
    [...within.querySelectorAll(selector)].filter(
      (element) => !element.closest("details:not([open]), dialog:not([open])"),
    );
  unfolded(".scroll").forEach(fitTable);
  for (const element of unfolded("figure")) {
    await draw(element);
    await new Promise((resume) => setTimeout(resume));
  }
}
