// Progressive enhancement only: every page works without this script.

// A key clicks the control whose aria-keyshortcuts matches. Keys are ignored while the next page loads,
// so that a second press cannot label a frame that nobody has seen.
let isNavigating = false;
addEventListener("pageshow", () => (isNavigating = false));
addEventListener("keydown", (event) => {
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (isNavigating || hasModifier || event.repeat || event.target.matches("input, select")) return;
  const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`);
  if (control) {
    isNavigating = true;
    control.click();
  }
});

for (const thumbnail of document.querySelectorAll(".thumbnails [data-centre]")) {
  const container = thumbnail.parentElement;
  container.scrollLeft = thumbnail.offsetLeft - (container.clientWidth - thumbnail.clientWidth) / 2;
}
