// Ties the figures and the records to what the reader does.

const lookup = document.getElementById("lookup");
const offered = document.getElementById("matches");

// The address ends in an anchor of the page, or in a record's kind and id.
function goToAddress() {
  offered?.replaceChildren();
  const [[kind, id] = []] = new URLSearchParams(location.hash.slice(1));
  if (kinds.get(kind)?.places.has(id)) return openRecord(kind, id);
  dialog.close();
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

lookup?.addEventListener("input", () => offered.replaceChildren(...matches(lookup.value)));
lookup?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const [closest] = matches(lookup.value);
  if (closest?.href) location.hash = closest.hash;
});
// So that the same link opens the record again.
dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.includes("=")) history.replaceState(null, "", "#");
});
dialog.querySelector("button").addEventListener("click", () => dialog.close());
document.addEventListener("click", ({ target, clientX }) => {
  if (target !== lookup) offered?.replaceChildren();
  if (target === dialog) {
    const { left, right } = dialog.getBoundingClientRect();
    if (clientX < left || clientX > right) dialog.close();
  } else if (target.matches("button.more")) {
    target.parentElement.querySelector("tbody[hidden]").hidden = false;
    fitTable(target.parentElement.querySelector(".scroll"));
    target.remove();
  }
});
document.addEventListener("toggle", ({ target }) => target.matches("details") && layOut(target), true);
window.addEventListener("hashchange", goToAddress);
let resizing;
window.addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => layOut(document), 200);
});
// Vega draws in microtasks, which all finish before the browser lays out the printed pages.
window.addEventListener("beforeprint", () => {
  if (dialog.open) return;
  for (const sheet of document.querySelectorAll("details")) sheet.open = true;
  document.querySelectorAll("main figure").forEach(draw);
});

goToAddress();
layOut(document).then(() => (document.body.dataset.ready = ""));
