// Draws the figures, and keeps the highlighted student the same in all of them.
"use strict";

const { theme, texts, parts, figures } = JSON.parse(document.getElementById("charts").textContent);
const picker = document.getElementById("student");
const drawn = new Map();

// The columns named in `coded` hold places in `texts`.
function toRows({ columns, coded }) {
  const names = Object.keys(columns);
  const value = (name, row) => (coded.includes(name) ? texts[columns[name][row]] : columns[name][row]);
  return columns[names[0]].map((_, row) =>
    Object.fromEntries(names.map((name) => [name, value(name, row)])),
  );
}

async function render(element) {
  const { spec, data } = figures[element.id];
  const datasets = Object.fromEntries(
    Object.entries(data).map(([name, part]) => [name, toRows(parts[part])]),
  );
  // `ast` interprets Vega's expressions, so the page's policy can forbid eval.
  const options = { config: theme, renderer: "svg", ast: true, actions: false };
  const chart = element.querySelector(".chart");
  const { view } = await vegaEmbed(chart, { ...parts[spec], datasets }, options);
  if (parts[spec].params?.some((param) => param.name === "student")) {
    view.addEventListener("click", (_, item) => item?.datum?.student && choose(item.datum.student));
    const follow = () => view.signal("student", chosen).runAsync();
    document.addEventListener("studentchosen", follow);
    await follow();
  }
  element.dataset.drawn = "";
}

function draw(element) {
  if (!drawn.has(element)) drawn.set(element, render(element));
  return drawn.get(element);
}

// One at a time, so that the page answers the reader while the rest are drawn.
async function drawUnfolded(within) {
  for (const element of within.querySelectorAll("figure")) {
    if (element.closest("details:not([open])")) continue;
    await draw(element);
    await new Promise((resume) => setTimeout(resume));
  }
}

const students = new Set([...document.querySelectorAll("#student-ids option")].map((o) => o.value));
let chosen = picker?.getAttribute("value");

function choose(student) {
  chosen = student;
  if (picker.value !== student) picker.value = student;
  document.getElementById("student-status").textContent =
    student === "" || students.has(student) ? "" : "No student with this id is drawn.";
  document.dispatchEvent(new Event("studentchosen"));
}

function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

picker?.addEventListener("input", () => choose(picker.value));
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.student")) {
    choose(target.textContent);
    picker.closest("section").scrollIntoView();
  } else if (target.matches("button.more")) {
    target.parentElement.querySelector("tbody[hidden]").hidden = false;
    target.remove();
  }
});
document.addEventListener("toggle", ({ target }) => drawUnfolded(target), true);
window.addEventListener("hashchange", unfoldTarget);
// Vega draws in microtasks, which all finish before the browser lays out the printed pages.
window.addEventListener("beforeprint", () => {
  for (const sheet of document.querySelectorAll("details")) sheet.open = true;
  document.querySelectorAll("figure").forEach(draw);
});

unfoldTarget();
drawUnfolded(document).then(() => (document.body.dataset.ready = ""));
