// An element with data-refresh="SECONDS" is periodically fetched again and replaced. Between refreshes its ages keep
// counting, and a banner appears whenever it is out of date. Only elapsed time is taken from the browser's clock.

const TICK_INTERVAL_MS = 500;
const FETCH_TIMEOUT_MS = 20_000;
const DECODE_TIMEOUT_MS = 2_000;
const RESPONSE_GRACE_MS = 8_000; // a refresh that is later than this marks the page as stale
const MAX_SELECTION_DELAY_MS = 30_000; // replacing an element clears a text selection in it
const AGE_UNITS = [["years", 31_557_600], ["days", 86_400], ["h", 3600], ["min", 60]];
const STALE_REASONS = {
  offline: "The station does not answer, so this page is out of date.",
  paused: "Updates are paused while text is selected.",
  late: "This page is out of date.",
};

const banner = document.getElementById("stale");
const [navigation] = performance.getEntriesByType("navigation");
const regions = [...document.querySelectorAll("[data-refresh]")].map((element) => {
  const updatedAt = Date.now() - performance.now() + (navigation?.responseStart ?? 0);
  const isFromCache = navigation?.type === "back_forward";
  return { element, updatedAt, attemptedAt: isFromCache ? 0 : updatedAt, isFetching: false, hasFailed: false };
});

// Mirrors format_age in filters.py.
function formatAge(ageS) {
  if (ageS < -60) return "dated in the future";
  const [unit, unitS] = AGE_UNITS.find(([, seconds]) => ageS >= 2 * seconds) ?? ["s", 1];
  return `${Math.max(0, Math.floor(ageS / unitS))} ${unit} ago`;
}

// Edits the existing text node, which keeps a selection that spans it.
function setText(element, text) {
  if (!element.firstChild) element.append(text);
  else if (element.firstChild.data !== text) element.firstChild.data = text;
}

function getElapsedMs(timestamp) {
  return Math.abs(Date.now() - timestamp); // the clock may have been set back
}

// Infinite once a response no longer has data-refresh.
function getIntervalMs(region) {
  return 1000 * (region.element.dataset.refresh ?? Infinity);
}

function isPaused(region) {
  const selection = getSelection();
  const hasSelection = !selection.isCollapsed && selection.containsNode(region.element, true);
  return hasSelection && getElapsedMs(region.updatedAt) < getIntervalMs(region) + MAX_SELECTION_DELAY_MS;
}

function getStaleReason(region) {
  const delayMs = getElapsedMs(region.updatedAt) - getIntervalMs(region);
  if (region.hasFailed) return STALE_REASONS.offline;
  if (delayMs > 0 && isPaused(region)) return STALE_REASONS.paused;
  return delayMs > RESPONSE_GRACE_MS ? STALE_REASONS.late : null;
}

function renderFreshness() {
  for (const { element, updatedAt } of regions) {
    for (const time of element.querySelectorAll("[data-age-s]")) {
      setText(time, formatAge(Number(time.dataset.ageS) + getElapsedMs(updatedAt) / 1000));
    }
  }
  const staleRegion = regions.find(getStaleReason);
  banner.hidden = !staleRegion;
  document.body.classList.toggle("stale", Boolean(staleRegion));
  if (staleRegion) {
    setText(banner.firstElementChild, getStaleReason(staleRegion));
    setText(banner.lastElementChild, `Last updated ${formatAge(getElapsedMs(staleRegion.updatedAt) / 1000)}.`);
  }
}

async function refreshRegion(region) {
  region.isFetching = true;
  const replacement = await fetchElement(region.element.id).catch(() => null);
  const receivedAt = Date.now();
  if (replacement && !replacement.isEqualNode(region.element)) {
    await replaceElement(region.element, replacement);
    region.element = replacement;
  }
  if (replacement) region.updatedAt = receivedAt;
  Object.assign(region, { attemptedAt: receivedAt, isFetching: false, hasFailed: !replacement });
  renderFreshness();
}

async function fetchElement(id) {
  // Built from parts, because fetch rejects a URL that contains credentials.
  const url = location.origin + location.pathname + location.search;
  const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_TIMEOUT_MS) });
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
}

// Decodes the new images that replace loaded ones first, to avoid flicker, and restores keyboard focus.
async function replaceElement(element, replacement) {
  document.adoptNode(replacement);
  const oldImages = element.querySelectorAll("img");
  const images = [...replacement.querySelectorAll("img")].filter((_, index) => oldImages[index]?.complete);
  for (const image of images) image.loading = "eager";
  const timeout = new Promise((resolve) => setTimeout(resolve, DECODE_TIMEOUT_MS));
  await Promise.race([Promise.allSettled(images.map((image) => image.decode())), timeout]);
  const focusedIndex = [...element.querySelectorAll("a")].indexOf(document.activeElement);
  element.replaceWith(replacement);
  replacement.querySelectorAll("a")[focusedIndex]?.focus({ preventScroll: true });
}

function handleTick() {
  for (const region of regions) {
    const isDue = getElapsedMs(region.attemptedAt) >= getIntervalMs(region);
    if (isDue && !region.isFetching && !document.hidden && !isPaused(region)) refreshRegion(region);
  }
  renderFreshness();
}

if (regions.length) {
  setInterval(handleTick, TICK_INTERVAL_MS);
  document.addEventListener("visibilitychange", handleTick);
  handleTick();
}
