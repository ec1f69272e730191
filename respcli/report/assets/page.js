// Ties the figures, tables and records to what the reader does.

// The address ends in an anchor of the page, or in a record's kind and id.
function goToAddress() {
  const [[kind, id] = []] = new URLSearchParams(location.hash.slice(1));
  if (kinds.get(kind)?.places.has(id)) return openRecord(kind, id);
  dialog.close();
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

// So that a reload does not open the record again.
dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.includes("=")) history.replaceState(null, "", location.href.replace(/#.*/, "#"));
});
dialog.querySelector("button").addEventListener("click", () => dialog.close());
document.addEventListener("click", (event) => {
  const { target, clientX } = event;
  if (target !== lookup) offered?.replaceChildren();
  if (target === dialog) {
    const { left, right } = dialog.getBoundingClientRect();
    if (clientX < left || clientX > right) dialog.close();
  }
  if (target.matches("button.more")) unfold(target);
  if (target.matches("button.sort")) sortBy(target.parentElement);
  const link = target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey) return;
  // In a notebook's frame the browser would take the link for one to the notebook.
  event.preventDefault();
  if (link.hash === location.hash) goToAddress();
  else location.hash = link.hash;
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
  printing = true;
  const printed = dialog.open ? dialog : document.querySelector("main");
  for (const sheet of printed.querySelectorAll("details")) sheet.open = true;
  printed.querySelectorAll("figure").forEach(draw);
});
window.addEventListener("afterprint", () => {
  printing = false;
  layOut(document);
});

goToAddress();
layOut(document).then(() => (document.body.dataset.ready = ""));
