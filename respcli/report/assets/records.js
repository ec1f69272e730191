// Fills in a record's layout from the columns that the page stores.

const dialog = document.getElementById("record");
const kinds = new Map(
  records.map(({ kind, ids, sheets, names }) => [
    kind,
    { kind, ids, sheets: new Map(sheets), names: new Map(names), places: new Map(ids.map((id, i) => [id, i])) },
  ]),
);

// Users' text enters the page as text nodes, or as cells that were escaped when the page was made.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function address(kind, id) {
  return "#" + (kinds.get(kind)?.sheets.get(id) ?? new URLSearchParams([[kind, id]]));
}

function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpack({ width, codes, values }) {
  const bytes = new Uint8Array(await inflated(codes).arrayBuffer());
  const whole = new Uint32Array(bytes.length / width);
  bytes.forEach((byte, i) => (whole[i % whole.length] |= byte << (8 * Math.floor(i / whole.length))));
  return { codes: whole, values: await inflated(values).json() };
}

// Returns a record's rows, each a `code` and a `value` a column; null if the page had no room for them.
async function rowsOf(part, id) {
  part.unpacked ??= Promise.all([inflated(part.sizes).json(), ...part.columns.map(unpack)]);
  const [sizes, ...columns] = await part.unpacked;
  const place = kinds.get(part.kind).places.get(id);
  if (place >= sizes.length) return null;
  const start = sizes.slice(0, place).reduce((sum, size) => sum + size, 0);
  return Array.from({ length: sizes[place] }, (_, row) =>
    columns.map(({ codes, values }) => {
      const code = codes[start + row];
      return { code, value: values[code] };
    }),
  );
}

// Gives a figure a record's rows, and tells whether they leave it anything to draw.
async function showIn(element, kind, id) {
  const { follows, needs } = chartOf(element).figure;
  const followed = {};
  for (const part of parts.filter((each) => each.kind === kind && follows.includes(each.name))) {
    const named = (row) => Object.fromEntries(row.map(({ value }, i) => [part.fields[i], value]));
    followed[part.name] = ((await rowsOf(part, id)) ?? []).map(named);
  }
  await follow(element, followed);
  return Object.values(followed).flat().some((row) => needs.every((name) => row[name] != null));
}

// Shows a record in each figure of the page that can highlight one.
async function highlight(kind, id) {
  for (const line of document.querySelectorAll("main .highlighted")) {
    const element = line.closest("figure");
    if (chartOf(element).figure.marksAre[0] !== kind) continue;
    const [name, nothing] = line.children;
    nothing.hidden = await showIn(element, kind, id);
    name.replaceChildren(make("a", { className: "id", href: address(kind, id) }, id));
    line.hidden = false;
  }
}

// Fills in one part, without the columns that are blank for this record.
async function fill(element, id) {
  const rows = await rowsOf(parts[element.dataset.part], id);
  if (!rows) {
    element.querySelector(".tiles, .grid")?.remove();
    element.querySelector(".notice").hidden = false;
    return;
  }
  const used = (column) => rows.some((row) => row[column].value);
  if (!rows[0]?.some((_, column) => used(column))) return element.remove();
  const heads = [...element.querySelectorAll("th, .tiles > div")];
  for (const row of rows) {
    if (element.dataset.look === "text") element.insertAdjacentHTML("beforeend", row[0].value);
    if (element.dataset.look === "tiles") row.forEach(({ value }, i) => (heads[i].lastChild.innerHTML = value));
    const line = element.querySelector("tbody")?.insertRow();
    row.forEach(({ code, value }, i) => {
      if (!line || !used(i)) return;
      const cell = Object.assign(line.insertCell(), { className: heads[i].className, innerHTML: value });
      if (cell.matches(".right")) cell.dataset.key = code;
    });
  }
  heads.forEach((head, i) => used(i) || head.remove());
}

async function openRecord(kind, id) {
  const asked = location.hash;
  delete dialog.dataset.drawn;
  const layout = [...document.querySelectorAll("template")].find((each) => each.dataset.kind === kind);
  const record = document.importNode(layout.content, true);
  await Promise.all([...record.querySelectorAll("[data-part]")].map((part) => fill(part, id)));
  for (const element of record.querySelectorAll("figure")) {
    if (!(await showIn(element, kind, id))) element.remove();
  }
  if (location.hash !== asked) return;
  for (const element of dialog.querySelectorAll("figure")) chartOf(element).view?.finalize();
  dialog.querySelector("h2").textContent = `${kind} ${id}`;
  dialog.querySelector(":scope > div").replaceChildren(record);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  await layOut(dialog);
  await highlight(kind, id);
  dialog.dataset.drawn = "";
}
