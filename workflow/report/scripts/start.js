// Draw the page, with the user's place as it was before a reload.

// The two bars cover the page's edges, so whatever is scrolled into view must clear them.
const bars = new ResizeObserver(() => {
  document.body.style.setProperty("--top-bar", `${one("nav").offsetHeight}px`);
  document.body.style.setProperty("--bottom-bar", `${one("#review").offsetHeight}px`);
});
for (const bar of all("nav, #review")) bars.observe(bar);

const MOST_RESTORED = 2000;
// It stays as it was stored until the page has been drawn, in case of another reload.
let isDrawn = false;
const place = recall("sessionStorage", "place") ?? {};

function currentPlace() {
  const card = document.activeElement.closest("li[data-row]");
  return {
    version: data.version,
    counts: Object.fromEntries(lists.map(({ name, items }) => [name, Math.min(items.length, MOST_RESTORED)])),
    y: scrollY,
    list: listOf(card)?.name,
    pair: card && pairOf(card),
    isInDialog: dialog.open,
  };
}

addEventListener("pagehide", () => {
  const searched = document.activeElement === search ? search.value : null;
  remember("sessionStorage", "place", { ...(isDrawn ? currentPlace() : place), typing: typingPlace(), searched });
});

async function drawPage() {
  const greeting = recall("sessionStorage", "greeting");
  const { counts, y, list, pair, isInDialog } = place.version === data.version ? place : {};
  remember("sessionStorage", "greeting", null);
  await showState();
  await showFound(counts);
  isDrawn = true;
  if (y) scrollTo(0, y);
  if (greeting) {
    const card = await firstUndecided();
    say(greeting);
    return card;
  }
  const card = one(`#${list} li[data-row="${pair?.row}"]`);
  // The pair that was being edited may no longer match the filters.
  if (pair && (isInDialog || (place.typing && !card))) {
    pairs.set(pair.row, pair);
    return fillDialog([pair], false);
  }
  // Going to it would scroll the page from where it was.
  if (spareEditor.hidden && document.activeElement === document.body) card?.focus({ preventScroll: true });
  return spareEditor.hidden ? null : card;
}

history.scrollRestoration = "manual";
restoreFilters();
for (const { element } of clusterCards) showDraft(element);
if (place.typing) openSpareEditor(place.typing);
else if (typeof place.searched === "string") {
  search.value = place.searched;
  search.focus({ preventScroll: true });
}
leadTo(drawPage, searchLabel());
