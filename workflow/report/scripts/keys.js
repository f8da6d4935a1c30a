// Review by keys. No key acts on a pair that is out of sight.

const ON_A_PAIR = { k: "keep", d: "drop", w: "wrong", f: "fix", c: "clear" };
const PAIRS_TO_REVIEW = "#suspects .suspect, #junk .suspect";
const VALUES_TO_REVIEW = "#values .suspect";
const ARROWS = ["arrowleft", "arrowright"];
// More cards are fetched when so few are left, so that there is seldom a wait.
const CARDS_AHEAD = 4;

// On a keyboard without Latin letters, a key counts by its place.
function letterOf({ key, code }) {
  const isByPlace = /^[^\0-\x7f]/u.test(key) || ["Dead", "Process"].includes(key);
  return (isByPlace ? code.replace(/^Key/, "").replace("Slash", "/") : key).toLowerCase();
}

function isInSight(card) {
  const { top, bottom } = card.getBoundingClientRect();
  const from = dialog.open ? 0 : one("nav").getBoundingClientRect().bottom;
  const to = one("#review").getBoundingClientRect().top;
  return Math.min(bottom, to) - Math.max(top, from) > 0.5 * Math.min(bottom - top, to - from);
}

const following = async (card) => card.nextElementSibling ?? (await listOf(card)?.showMore());

// After the last pair the focus leaves the list, or the next key would overwrite the last decision.
function endOf(list) {
  say(`That was the last of ${shown(list.total)}. Press ← to go back.`);
  return list.pager;
}

function moveOn(card) {
  const list = listOf(card);
  const isNearEnd = () => [...list.element.children].slice(-CARDS_AHEAD).includes(card);
  if (card.nextElementSibling) {
    focusOn(card.nextElementSibling);
    if (list?.hasMore && isNearEnd()) inTurn(() => isNearEnd() && list.showMore());
  } else if (list?.hasMore) leadTo(async () => (await following(card)) ?? endOf(list));
  else if (list) focusOn(endOf(list));
}

const isDecided = (card) => card.dataset.action || saving.get(pairOf(card).row) || (isOfValues(card) && areValuesDecided(card));

// The review goes on with the values if the focus is among them, or if the run has no pairs that could be wrong.
function cardsToReview() {
  const isAboutValues = isOfValues(document.activeElement) || !one("#suspects");
  return isAboutValues && one(VALUES_TO_REVIEW) ? VALUES_TO_REVIEW : PAIRS_TO_REVIEW;
}

async function firstUndecided(cards = cardsToReview()) {
  await showState();
  let card = one(cards);
  while (card && isDecided(card)) {
    const next = await following(card);
    if (!next) return endOf(listOf(card));
    card = next;
  }
  return card;
}

function startReviewing(cards = cardsToReview()) {
  const list = listOf(one(cards));
  const undecided = [...(list?.element.children ?? [])].find((card) => !isDecided(card));
  if (undecided) focusOn(undecided);
  else leadTo(() => firstUndecided(cards));
}

function pressOnPair(letter) {
  const card = document.activeElement.closest(".suspect");
  const pager = document.activeElement.closest(".pager");
  if (nMoves) say("That key did nothing, since the next pair was still loading.");
  else if (pager && letter === "arrowleft") focusOn(pager.previousElementSibling.lastElementChild);
  else if (!card) say(ON_A_PAIR[letter] ? "No pair is outlined. Click one, or press N." : "");
  else if (!isInSight(card)) focusOn(card);
  else if (letter === "arrowleft") focusOn(card.previousElementSibling);
  else if (letter === "arrowright") moveOn(card);
  else if (pressOnValues(card, letter)) return;
  else if (act(card, ON_A_PAIR[letter]) && letter !== "c") moveOn(card);
}

// What is typed next is text, so it must have a box to go to even if there is no pair yet.
function pressEdit() {
  const card = document.activeElement.closest(".suspect");
  if (isOfValues(document.activeElement) || (!data.hasTexts && data.columns.length)) return pressValue();
  if (!data.hasTexts) return say("These pairs have no texts to edit.");
  if (card && !nMoves) return openEditor(card);
  openSpareEditor();
  if (!nMoves) handOverTyping(null);
}

function pressValue() {
  const card = document.activeElement.closest(".suspect");
  if (!data.columns.length) say("No column was checked, so there is no value to correct.");
  else if (card && !nMoves) typeFirstValue(card);
  else {
    // What is typed next must not be taken for commands.
    openSpareEditor({ isStray: true });
    say("No row is outlined, so there is no value to type. Escape closes this box.");
  }
}

const ANYWHERE = {
  v: pressValue,
  e: pressEdit,
  u: () => stepBack("undo"),
  r: () => stepBack("redo"),
  s: () => (source.isServed ? say("Each decision is saved as you make it.") : save(state.unsaved.join() === "names" ? "names" : "decisions")),
  n: () => dialog.open || (nMoves ? leadTo(firstUndecided) : startReviewing()),
  "/": () => {
    dialog.close();
    search.focus({ preventScroll: true });
    search.select();
  },
  a: () => nMoves || one("#audit")?.click(),
  l: () => nMoves || one("#learn")?.click(),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const letter = letterOf(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.form && key === "Escape") cancelEditor(target.form);
  else if (target.name === "text" && key === "Enter" && !event.shiftKey) target.form.requestSubmit();
  else if (target.matches("input, textarea, select")) return;
  else if (key === "Enter" && target.matches(".tile")) openPair(pairOf(target));
  else if (ARROWS.includes(letter) && target.closest(".suspect, .pager")) pressOnPair(letter);
  else if (!Object.hasOwn(ON_A_PAIR, letter) && !Object.hasOwn(ANYWHERE, letter)) return;
  else if (!event.repeat) (ANYWHERE[letter] ?? pressOnPair)(letter);
  event.preventDefault();
});
