// Review by keys, and keep her place. No key acts on a pair that she cannot see.

const ON_A_PAIR = { k: "keep", d: "drop", w: "wrong", f: "fix", e: "edit", c: "clear" };

// On a keyboard without Latin letters, a key counts by its place.
function letterOf({ key, code }) {
  return /^[^\0-\x7f]/u.test(key) || ["Dead", "Process"].includes(key) ? code.replace(/^Key/, "").replace("Slash", "/").toLowerCase() : key.toLowerCase();
}

function focusOn(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "nearest" });
}

function isInSight(card) {
  const { top, bottom } = card.getBoundingClientRect();
  const [from, to] = [dialog.open ? 0 : one("nav").getBoundingClientRect().bottom, one("#review").getBoundingClientRect().top];
  return Math.min(bottom, to) - Math.max(top, from) > 0.5 * Math.min(bottom - top, to - from);
}

const following = async (card) => card.nextElementSibling ?? (await listOf(card)?.showMore());

// After the last pair the focus leaves the list, or the next key would overwrite the last decision.
async function moveOn(card) {
  const [next, list] = [await following(card), listOf(card)];
  if (next) return focusOn(next);
  if (!list) return undefined;
  say(`That was the last of ${shown(list.total)}. Press ← to go back.`);
  return focusOn(list.pager);
}

async function startReviewing() {
  await showState();
  let card = one("#suspects .suspect, #junk .suspect");
  for (let next = card; next; next = card.dataset.action && (await following(card))) card = next;
  if (card?.dataset.action) await moveOn(card);
  else focusOn(card);
}

async function pressOnPair(letter) {
  const [card, pager] = [".suspect", ".pager"].map((selector) => document.activeElement.closest(selector));
  if (pager && letter === "arrowleft") focusOn(pager.previousElementSibling.lastElementChild);
  else if (!card) say(ON_A_PAIR[letter] ? "No pair is outlined. Click one, or press N." : "");
  else if (!isInSight(card)) focusOn(card);
  else if (letter === "arrowleft") focusOn(card.previousElementSibling);
  else if (letter === "arrowright" || ((await act(card, ON_A_PAIR[letter])) && letter !== "c")) await moveOn(card);
}

const ANYWHERE = {
  u: () => stepBack("undo"),
  r: () => stepBack("redo"),
  s: () => save(state.unsaved.join() === "names" ? "names" : "decisions"),
  n: () => !dialog.open && startReviewing(),
  "/": () => {
    dialog.close();
    search.focus({ preventScroll: true });
    search.select();
  },
  a: () => one("#audit")?.click(),
  l: () => one("#learn")?.click(),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const letter = letterOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.form && key === "Escape") closeEditor(target.form);
  else if (target.name === "text" && key === "Enter" && !event.shiftKey) target.form.requestSubmit();
  else if (target.matches("input, textarea, select")) return;
  else if (key === "Enter" && target.matches(".tile")) inTurn(() => openPairs([pairOf(target)], false));
  else if (["arrowleft", "arrowright"].includes(letter) && target.closest(".suspect, .pager")) inTurn(() => pressOnPair(letter));
  else if (!Object.hasOwn(ON_A_PAIR, letter) && !Object.hasOwn(ANYWHERE, letter)) return;
  // What she types after these two is text, so they cannot wait their turn.
  else if (letter === "/") ANYWHERE[letter]();
  else if (letter === "e" && target.matches(".suspect") && isInSight(target) && !nTasks) act(target, "edit");
  else if (!event.repeat) inTurn(ANYWHERE[letter] ?? (() => pressOnPair(letter)));
  event.preventDefault();
});

// The two bars cover the page's edges, so whatever is scrolled into view must clear them.
const bars = new ResizeObserver(() => {
  for (const [name, bar] of Object.entries({ top: "nav", bottom: "#review" })) document.body.style.setProperty(`--${name}-bar`, `${one(bar).offsetHeight}px`);
});
for (const bar of all("nav, #review")) bars.observe(bar);

addEventListener("pagehide", () => {
  const counts = Object.fromEntries(lists.map(({ name, items }) => [name, Math.min(items.length, 2000)]));
  const card = document.activeElement.closest("main li[data-row]");
  remember("sessionStorage", "place", { version: data.version, counts, y: scrollY, list: listOf(card)?.name, row: card?.dataset.row });
});

history.scrollRestoration = "manual";
inTurn(async () => {
  const [kept, greeting] = [recall("sessionStorage", "place"), recall("sessionStorage", "greeting")];
  const place = kept?.version === data.version ? kept : { y: 0 };
  restoreFilters();
  await showState();
  await showFound(place.counts);
  if (place.y) scrollTo(0, place.y);
  one(`#${place.list} li[data-row="${place.row}"]`)?.focus({ preventScroll: true });
  if (greeting) await startReviewing().then(() => say(greeting));
  remember("sessionStorage", "greeting", null);
});
