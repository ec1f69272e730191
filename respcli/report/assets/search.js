// Finds ids as people type them.

const MOST_MATCHES = 12;
const lookup = document.getElementById("lookup");
const offered = document.getElementById("matches");

// Letter case, spacing, punctuation and the zeros before a number do not count.
function bare(text) {
  return text.normalize("NFKC").toLowerCase().replace(/(?<!\d)0+(?=\d)/g, "").replace(/[^\p{L}\p{M}\p{N}]/gu, "");
}

// Returns how far an id is from what was typed, or nothing if it does not hold it.
function distance(id, key, typed, wanted) {
  if (id === typed) return -2;
  if (id.toLowerCase() === typed.toLowerCase()) return -1;
  const at = wanted ? key.indexOf(wanted) : -1;
  // In "17", a 7 is only part of another number.
  if (at >= 0) return key.length - wanted.length + (/\d\d/.test(key[at - 1] + wanted[0]) ? 100 : 0);
  // Zeros that no digit follows yet, as while an id is being typed.
  if (id.toLowerCase().includes(typed.toLowerCase())) return 150;
}

// Returns the ids that hold the text, the closest first. Leading words that no id holds are taken
// for the name of a column, as in "candidate 17" or "person_id=17".
function matches(text, skipped = "") {
  const typed = text.trim();
  const wanted = bare(typed);
  const found = [];
  for (const each of typed ? kinds.values() : []) {
    const { kind, ids, names } = each;
    each.keys ??= ids.map(bare);
    const elsewhere = bare(skipped).startsWith(bare(kind)) ? 0 : 1000;
    ids.forEach((id, i) => {
      const named = wanted && names.has(id) && bare(names.get(id)).includes(wanted) ? 200 : undefined;
      const far = distance(id, each.keys[i], typed, wanted) ?? named;
      if (far !== undefined) found.push({ kind, id, far: far + elsewhere, name: names.get(id) });
    });
  }
  const [, word, rest] = typed.match(/^(.+?[\s:=#]+)(.+)/) ?? typed.match(/^([^\d]+)(\d.*)/) ?? [];
  return found.length || !rest ? found.sort((a, b) => a.far - b.far || collator.compare(a.id, b.id)) : matches(rest, skipped + word);
}

function offer(most = MOST_MATCHES) {
  const found = matches(lookup.value);
  const links = found.slice(0, most).map(({ kind, id, name }) =>
    make("a", { href: address(kind, id) }, `${kind} ${id}`, name ? ` · ${name}` : ""),
  );
  if (found.length > most) {
    const more = make("button", { type: "button" }, `and ${(found.length - most).toLocaleString("en")} more`);
    more.addEventListener("click", (event) => {
      event.stopPropagation();
      offer(10 * most);
      offered.children[most].focus();
    });
    links.push(more);
  }
  if (!found.length && lookup.value.trim()) links.push(make("p", {}, "No id holds this text."));
  offered.replaceChildren(...links);
}

lookup?.addEventListener("input", () => offer());
lookup?.parentElement.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const entered = event.key === "Enter" && event.target === lookup;
  if (event.key === "Escape") {
    lookup.focus();
    offered.replaceChildren();
  }
  if (!step && !entered) return;
  event.preventDefault();
  if (!offered.children.length) offer();
  const stops = [lookup, ...offered.querySelectorAll("a, button")];
  if (entered) stops[1]?.click();
  else stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
});
// The box is left ready for the next id to be typed over this one.
offered?.addEventListener("click", () => {
  lookup.focus({ preventScroll: true });
  lookup.select();
});
