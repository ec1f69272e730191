// Fits, sorts and unfolds tables and lists.

const collator = new Intl.Collator("en", { numeric: true });

function fitTable(frame) {
  frame.classList.remove("tight", "stacked");
  // A question's whole text as its name would otherwise be squeezed to a word a line.
  for (const cell of frame.querySelectorAll("td.left")) cell.classList.toggle("wordy", cell.textContent.length > 50);
  const fits = () => frame.scrollWidth <= frame.clientWidth + 1;
  if (fits()) return;
  frame.classList.add("tight");
  if (fits()) return;
  const headers = [...frame.querySelectorAll("th")].map((header) => header.textContent);
  for (const cell of frame.querySelectorAll("td")) cell.dataset.label = headers[cell.cellIndex];
  frame.classList.replace("tight", "stacked");
}

// Sorts the folded rows too. Blank cells come last either way.
function sortBy(header) {
  const table = header.closest("table");
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of table.querySelectorAll("th")) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...table.querySelectorAll("tbody tr")].map((row) => {
    const { textContent, dataset } = row.cells[header.cellIndex];
    return { row, blank: !textContent, key: dataset.key ?? textContent };
  });
  rows.sort((a, b) => a.blank - b.blank || sign * collator.compare(a.key, b.key));
  const sizes = [...table.tBodies].map((body) => body.rows.length);
  sizes.forEach((size, i) => table.tBodies[i].append(...rows.splice(0, size).map(({ row }) => row)));
}

// What a button unfolds stands just before it, or in the table that does.
function unfold(button) {
  const before = button.previousElementSibling;
  (before.querySelector("tbody[hidden]") ?? before).hidden = false;
  if (before.matches(".scroll")) fitTable(before);
  button.remove();
}
