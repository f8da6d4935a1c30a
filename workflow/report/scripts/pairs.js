// Draw a pair: as a small tile, or in full with its verdict and the buttons to review it.

const dialog = one("#pair-dialog");

const clusterTitle = (cluster) => (state.names[cluster] ? `${cluster} · ${state.names[cluster]}` : `Cluster ${cluster}`);
const shownId = ({ id }) => (/^\d+$/.test(id) ? `id ${id}` : id);
const shownTrust = ({ trust }) => (trust === undefined ? "" : `trust ${trust < 0.001 ? "< 0.001" : trust.toFixed(3)}`);
const shownText = (pair) => (pair.isCut ? `${pair.text}… (cut short)` : pair.text);

// A text that was cut short cannot be taken, since the fix would lose its end.
function suggestedText(pair) {
  if (pair.correctedText) return pair.correctedText;
  const partner = pair.partnerIsText && pairs.get(pair.partner);
  return partner && !partner.isCut ? partner.text : "";
}

function shownReason({ reason }) {
  if (!reason) return "";
  const cluster = (number) => (state.names[number] ? `“${state.names[number]}”` : `cluster ${number}`);
  const named = reason.map((part) => (typeof part === "number" ? cluster(part) : part)).join("");
  return `${named[0].toUpperCase()}${named.slice(1)}.`;
}

function fillText(element, text, patterns = []) {
  element.replaceChildren(...marked(text ?? "", patterns));
  element.hidden = !text;
}

function fillImage(element, pair, side) {
  if (!pair.image) return element.remove();
  if (source.isServed) element.style.backgroundImage = `url("${source.imageOf(pair, side)}")`;
  else element.classList.add(pair.image === "shown" ? `p${pair.row}` : pair.image);
  element.title = pair.id;
}

function fillCommon(item, pair, side) {
  const patterns = searchPatterns(filters.words ?? "");
  Object.assign(item.dataset, { row: pair.row, cluster: pair.cluster });
  item.classList.toggle("is-flagged", Boolean(pair.isFlagged));
  fillImage(one(".thumbnail", item), pair, side);
  fillText(one(".id", item), shownId(pair), patterns);
  fillText(one(".label", item), pair.label && `labelled ${pair.label}`, patterns);
  fill(one(".trust", item), pair.isJunk ? "" : shownTrust(pair));
  one(".issues", item).replaceChildren(...(pair.issues ?? []).map((issue) => made("span", { textContent: issue.replaceAll("_", " ") })));
  fill(one(".score", item), pair.score === undefined ? "" : `similarity ${pair.score.toFixed(3)}`);
  one(".chip", item).value = pair.cluster;
  one(".chip", item).classList.add(`c${pair.cluster}`);
}

function pairTile(pair) {
  const tile = fromTemplate("tile");
  fillCommon(tile, pair, 256);
  if (pair.score === undefined) one("[data-cutoff]", tile).remove();
  else one("[data-cutoff]", tile).dataset.cutoff = pair.score.toFixed(3);
  return refreshed(tile);
}

function pairCard(pair) {
  const card = fromTemplate("pair");
  fillCommon(card, pair, 640);
  fillText(one(".text", card), shownText(pair), searchPatterns(filters.words ?? ""));
  one(".values", card).append(...verdictsOf(pair).map(valueLine));
  fillPartner(one(".partner", card), pair);
  one("[data-do=fix]", card).hidden = !suggestedText(pair);
  one("[data-do=edit]", card).hidden = !data.hasTexts;
  fill(one("[data-compare]", card), pair.groupSize && `Compare ${shown(pair.groupSize)}`);
  one("[data-like]", card).hidden = !source.isServed;
  Object.assign(one("a.original", card), source.isServed && pair.image ? { href: `original/${pair.row}` } : { hidden: true });
  showDraft(card);
  return refreshed(card);
}

function fillPartner(box, pair) {
  const other = pairs.get(pair.partner ?? pair.duplicateOf);
  if (!other && !pair.correctedText) return box.remove();
  const isText = pair.correctedText || (pair.partner !== undefined && pair.partnerIsText);
  const twin = pair.issues?.some((issue) => issue.endsWith("duplicate")) ? "The best duplicate" : "The same image";
  one("h4", box).textContent = isText ? "Suggested text" : pair.partner === undefined ? twin : "Suggested partner";
  fillText(one(".text", box), pair.correctedText ?? (isText ? shownText(other) : ""));
  fill(one(".id", box), pair.correctedText ? "" : isText ? `from ${shownId(other)}` : shownId(other));
  // Beside a suggested text, its own photo would mislead: that pair is flagged too.
  fillImage(one(".thumbnail", box), isText ? {} : other, 256);
}

function shownFate(pair, isBrief) {
  const { action, cause, isUnknown } = state.fates[pair.row] ?? { isUnknown: true };
  if (saving.get(pair.row)) return "Saving…";
  if (notSaved.has(pair.row)) return "Not saved";
  if (action === "fix" && cause && !isUnknown) return isBrief ? "Fixed, left out" : `Fixed, but left out: ${cause}`;
  if (action) return DECIDED[action];
  if (isBrief && verdictsOf(pair).some(({ set, value }) => set && set !== value)) return "Corrected";
  if (isBrief) return pair.isFlagged ? "flagged" : cause && !isUnknown ? "left out" : "";
  if (isUnknown) return "Undecided";
  if (state.nUncounted) return cause ? `Was left out: ${cause}` : "Undecided";
  return cause ? `Left out: ${cause}` : "Will be exported";
}

// Bring what depends on the user's decisions and names up to date.
function refreshed(item) {
  const pair = pairOf(item);
  const isTile = item.matches(".tile");
  const { action = "", text } = state.fates[pair.row] ?? {};
  const patterns = searchPatterns(filters.words ?? "");
  item.dataset.action = action;
  item.classList.toggle("is-fixed", Boolean(text));
  item.classList.toggle("not-saved", notSaved.has(pair.row));
  one(".chip", item).textContent = clusterTitle(pair.cluster);
  fill(one(".fate", item), shownFate(pair, isTile));
  if (isTile) {
    const caption = text || pair.text;
    fillText(one(".text", item), caption?.length > 200 ? `${caption.slice(0, 200)}…` : caption, patterns);
    return item;
  }
  refreshValues(item);
  fill(one(".reason", item), shownReason(pair));
  fillText(one(".fixed", item), text, patterns);
  one("[data-do=clear]", item).hidden = !action;
  const pressed = action === "fix" && text !== suggestedText(pair) ? "edit" : action;
  for (const button of all("[data-do]", item)) button.setAttribute("aria-pressed", button.dataset.do === pressed);
  return item;
}

// Returns the first card. Going to it opens the dialog.
async function fillDialog(shownPairs, isGroup) {
  await showState(shownPairs.map(({ row }) => row));
  const cards = shownPairs.map(pairCard);
  dialog.classList.toggle("group", isGroup);
  one("ul", dialog).replaceChildren(...cards);
  return cards[0];
}

const openPair = (pair) => leadTo(() => fillDialog([pair], false));

function openGroup({ group, groupSize }) {
  leadTo(async () => {
    const { items } = await source.find("browse", { group }, 100);
    say(items.length < groupSize ? `These are ${items.length} of the ${shown(groupSize)} pairs in the group.` : "");
    return fillDialog(items, true);
  });
}

// A drag that starts inside the dialog and ends outside is also a click on its backdrop.
let pressedOn;
document.addEventListener("pointerdown", ({ target }) => (pressedOn = target));
document.addEventListener("click", ({ target }) => {
  const opener = target.closest(".tile[data-row], .mosaic [data-row]");
  if (opener && !target.closest(".chip, [data-cutoff]")) openPair(pairOf(opener));
  else if (target.matches("[data-compare]")) openGroup(pairOf(target.closest("li")));
  else if ((target === dialog && pressedOn === dialog) || target.closest("#close, dialog .chip, dialog [data-like]")) dialog.close();
});
// The bar goes where it can be reached: a dialog makes the rest of the page inert.
function moveBar() {
  const typing = spareEditor.contains(document.activeElement) && typingPlace();
  (dialog.open ? dialog : document.body).append(one("#review"));
  if (typing) openSpareEditor(typing);
}

new MutationObserver(moveBar).observe(dialog, { attributeFilter: ["open"] });
if (source.isServed) for (const button of all(".mosaic [data-row]")) fillImage(button, pairOf(button), 256);
