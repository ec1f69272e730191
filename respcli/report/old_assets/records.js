// Finds a record by its id, and builds it from the columns that the page stores.

const MOST_MATCHES = 12;
const dialog = document.getElementById("record");
const kinds = new Map(
  records.map((each) => [
    each.kind,
    { ...each, sheets: new Map(each.sheets), places: new Map(each.ids.map((id, i) => [id, i])) },
  ]),
);

// Users' text enters the page only as text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function address(kind, id) {
  return "#" + (kinds.get(kind)?.sheets.get(id) ?? new URLSearchParams([[kind, id]]));
}

function linkTo(kind, id) {
  if (!kinds.get(kind)?.places.has(id)) return id;
  return make("a", { className: "id", href: address(kind, id) }, id);
}

function inflated(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpack(part) {
  const columns = [];
  for (const [name, { width, codes, values }] of Object.entries(part.columns)) {
    const Codes = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[width];
    const buffer = await inflated(codes).arrayBuffer();
    columns.push({ name, codes: new Codes(buffer), values: await inflated(values).json() });
  }
  return { starts: await inflated(part.starts).json(), columns };
}

// Returns a record's rows, as `values` and as `words`; null if the page had no room for them.
async function rowsOf(part, place) {
  const { starts, columns } = await (part.unpacked ??= unpack(part));
  if (place + 1 >= starts.length) return null;
  const rows = (pick) =>
    Array.from({ length: starts[place + 1] - starts[place] }, (_, row) =>
      Object.fromEntries(
        columns.map(({ name, codes, values }) => [name, pick(values[codes[starts[place] + row]])]),
      ),
    );
  return { values: rows(([value]) => value), words: rows(([value, text]) => `${text ?? value ?? ""}`) };
}

async function followedBy(figure, { parts, places }, id) {
  const followed = {};
  for (const part of parts.filter(({ name }) => figure.follows.includes(name))) {
    followed[part.name] = (await rowsOf(part, places.get(id)))?.values ?? [];
  }
  return followed;
}

const isEmpty = ({ needs }, followed) =>
  !Object.values(followed).flat().some((row) => needs.every((name) => row[name] != null));

// Shows a record in each figure of the page that can highlight one.
async function highlight(kind, id) {
  for (const [name, figure] of Object.entries(figures)) {
    if (!figure.follows.length || figure.marksAre[0] !== kind) continue;
    const element = document.getElementById(name);
    const followed = await followedBy(figure, kinds.get(kind), id);
    await follow(element, followed);
    const note = isEmpty(figure, followed) ? ", who has nothing to draw here" : "";
    element.querySelector(".highlighted span").replaceChildren(linkTo(kind, id), note);
  }
}

function shown({ look, title, fields }, words) {
  fields = fields.filter(({ column }) => words.some((row) => row[column]));
  if (!fields.length) return [];
  const cell = (row, { column, kind }) => linkTo(kind, row[column]);
  const each = (build) => words.flatMap((row) => fields.map((field) => build(field, cell(row, field))));
  const heading = title ? [make("h4", {}, title)] : [];
  if (look === "text") {
    const line = ({ header }, text) =>
      text && make("p", {}, make("strong", {}, header), header && " ", text);
    return [...heading, ...each(line)];
  }
  if (look === "tiles") {
    const tile = ({ header }, text) => make("div", {}, make("dt", {}, header), make("dd", {}, text));
    return [...heading, make("dl", { className: "tiles" }, ...each(tile))];
  }
  const line = (tag, content) =>
    make("tr", {}, ...fields.map((f) => make(tag, { className: f.number ? "r" : "l" }, content(f))));
  const body = make("tbody", {});
  for (const row of words) body.append(line("td", (field) => cell(row, field)));
  const table = make("table", {}, make("thead", {}, line("th", ({ header }) => header)), body);
  return [...heading, make("div", { className: "grid" }, make("div", { className: "scroll" }, table))];
}

async function built(part, owner, id) {
  if (!part.figure) {
    const rows = await rowsOf(part, owner.places.get(id));
    if (rows || !part.fields.length) return rows ? shown(part, rows.words) : [];
    const what = part.title ? `“${part.title}”` : "More";
    return [make("aside", { className: "notice" }, `${what} is left out: the page has no room for everyone's.`)];
  }
  const { figure } = part;
  const followed = await followedBy(figure, owner, id);
  if (isEmpty(figure, followed)) return [];
  const caption = make("figcaption", {}, make("h4", {}, figure.title), make("p", {}, figure.caption));
  const canvas = make("div", { className: "chart", role: "img", ariaLabel: figure.title });
  const element = make("figure", {}, caption, canvas);
  charts.set(element, { figure, followed });
  return [element];
}

async function openRecord(kind, id) {
  const owner = kinds.get(kind);
  const asked = location.hash;
  delete dialog.dataset.drawn;
  const blocks = await Promise.all(owner.parts.map((part) => built(part, owner, id)));
  if (location.hash !== asked) return;
  for (const element of dialog.querySelectorAll("figure")) charts.get(element).view?.finalize();
  dialog.querySelector("h2").textContent = `${kind} ${id}`;
  dialog.querySelector(":scope > div").replaceChildren(...blocks.flat());
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  await layOut(dialog);
  await highlight(kind, id);
  dialog.dataset.drawn = "";
}

// Returns links to the ids that hold the text, the closest first.
function matches(text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return [];
  const found = [];
  for (const { kind, ids } of kinds.values()) {
    for (const id of ids) {
      const at = id.toLowerCase().indexOf(wanted);
      if (at >= 0) found.push({ kind, id, distance: id === text ? -1 : id.length - wanted.length + at });
    }
  }
  const links = found
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MOST_MATCHES)
    .map(({ kind, id }) => make("a", { href: address(kind, id) }, `${kind} ${id}`));
  const more = found.length - links.length;
  if (more) links.push(make("p", { className: "note" }, `${more.toLocaleString("en")} more; type on.`));
  return links.length ? links : [make("p", {}, "No id holds this text.")];
}
