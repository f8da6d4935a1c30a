// Draw a pair: as a small tile, or in full with its verdict and the buttons to review it.

const dialog = one("#pair-dialog");
// The latest from `source.state`.
let state = { names: data.names, fates: {}, dropped: [] };
// By digest, the texts that she has begun to type.
const drafts = recall("sessionStorage", "drafts") ?? {};

const clusterTitle = (cluster) => (state.names[cluster] ? `${cluster} · ${state.names[cluster]}` : `Cluster ${cluster}`);
const shownId = ({ id }) => (/^\d+$/.test(id) ? `id ${id}` : id);
const shownTrust = ({ trust }) => (trust === undefined ? "" : `trust ${trust < 0.001 ? "< 0.001" : trust.toFixed(3)}`);
const shownText = (pair) => (pair.isCut ? `${pair.text}… (cut short)` : pair.text);

// A text that was cut short cannot be taken, since the fix would lose its end.
function suggestedText(pair) {
  if (pair.mended) return pair.mended;
  return pair.partnerIsText && !pairs.get(pair.partner).isCut ? pairs.get(pair.partner).text : "";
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

function fillPicture(element, pair, side) {
  if (!pair.picture) return element.remove();
  if (source.isServed) element.style.backgroundImage = `url("${source.pictureOf(pair, side)}")`;
  else element.classList.add(pair.picture === "shown" ? `p${pair.row}` : pair.picture);
  element.title = pair.id;
}

function fillCommon(item, pair, text, side) {
  const patterns = searchPatterns(filters.words ?? "");
  Object.assign(item.dataset, { row: pair.row, cluster: pair.cluster });
  item.classList.toggle("is-flagged", Boolean(pair.isFlagged));
  fillPicture(one(".picture", item), pair, side);
  fillText(one(".text", item), text, patterns);
  fillText(one(".id", item), shownId(pair), patterns);
  fillText(one(".label", item), pair.label && `labelled ${pair.label}`, patterns);
  fill(one(".trust", item), pair.isJunk ? "" : shownTrust(pair));
  fill(one(".issues", item), pair.issues?.join(", ").replaceAll("_", " "));
  one(".chip", item).value = pair.cluster;
  one(".chip", item).classList.add(`c${pair.cluster}`);
}

function pairTile(pair) {
  const tile = fromTemplate("tile");
  fillCommon(tile, pair, pair.text?.length > 200 ? `${pair.text.slice(0, 200)}…` : pair.text, 256);
  return refreshed(tile);
}

function pairCard(pair) {
  const card = fromTemplate("pair");
  fillCommon(card, pair, shownText(pair), 640);
  fillPartner(one(".partner", card), pair);
  one("[data-do=fix]", card).hidden = !suggestedText(pair);
  one("[data-do=edit]", card).hidden = !data.hasTexts;
  fill(one("[data-compare]", card), pair.groupSize && `Compare ${shown(pair.groupSize)}`);
  one("[data-like]", card).hidden = !source.isServed;
  Object.assign(one("a.original", card), source.isServed && pair.picture ? { href: `original/${pair.row}` } : { hidden: true });
  if (pair.digest in drafts) Object.assign(one("form", card), { hidden: false }).elements.text.value = drafts[pair.digest];
  return refreshed(card);
}

function fillPartner(box, pair) {
  const other = pairs.get(pair.partner ?? pair.copyOf);
  if (!other && !pair.mended) return box.remove();
  const isText = pair.mended || (pair.partner !== undefined && pair.partnerIsText);
  const twin = pair.issues?.some((issue) => issue.endsWith("duplicate")) ? "The best copy" : "The same picture";
  one("h4", box).textContent = isText ? "Suggested text" : pair.partner === undefined ? twin : "Suggested partner";
  fillText(one(".text", box), pair.mended ?? (isText ? shownText(other) : ""));
  fill(one(".id", box), pair.mended ? "" : isText ? `from ${shownId(other)}` : shownId(other));
  // Beside a suggested text, its own photo would mislead: that pair is flagged too.
  fillPicture(one(".picture", box), isText ? {} : other, 256);
}

// Bring what depends on the user's decisions and names up to date.
function refreshed(item) {
  const pair = pairOf(item);
  const { action = "", text, isExported } = state.fates[pair.row] ?? {};
  item.dataset.action = action;
  one(".chip", item).textContent = clusterTitle(pair.cluster);
  if (item.matches(".tile")) {
    fill(one(".fate", item), DECIDED[action] ?? (pair.isFlagged ? "flagged" : isExported === false ? "left out" : ""));
    return item;
  }
  fill(one(".fate", item), DECIDED[action] ?? (isExported ? "Will be exported" : pair.isOut ? "Left out by default" : "A copy: left out"));
  fill(one(".reason", item), shownReason(pair));
  fillText(one(".fixed", item), text);
  one("[data-do=clear]", item).hidden = !action;
  const pressed = action === "fix" && text !== suggestedText(pair) ? "edit" : action;
  for (const button of all("[data-do]", item)) button.setAttribute("aria-pressed", button.dataset.do === pressed);
  return item;
}

async function openPairs(shownPairs, isGroup) {
  const cards = shownPairs.map(pairCard);
  dialog.classList.toggle("group", isGroup);
  one("ul", dialog).replaceChildren(...cards);
  await showState();
  if (!dialog.open) dialog.showModal();
  cards[0].focus();
}

async function openGroup({ group, groupSize }) {
  const { items } = await source.find("browse", { group }, 100);
  await openPairs(items, true);
  say(items.length < groupSize ? `These are ${items.length} of the ${shown(groupSize)} pairs in the group.` : "");
}

// A drag that starts inside the dialog and ends outside is also a click on its backdrop.
let pressedOn;
document.addEventListener("pointerdown", ({ target }) => (pressedOn = target));
document.addEventListener("click", ({ target }) => {
  const opener = target.closest(".tile[data-row], .mosaic [data-row]");
  if (opener && !target.closest(".chip")) inTurn(() => openPairs([pairOf(opener)], false));
  else if (target.matches("[data-compare]")) inTurn(() => openGroup(pairOf(target.closest("li"))));
  else if ((target === dialog && pressedOn === dialog) || target.closest("#close, dialog .chip, dialog [data-like]")) dialog.close();
});
// The bar goes where she can reach it: a dialog makes the rest of the page inert.
new MutationObserver(() => (dialog.open ? dialog : document.body).append(one("#review"))).observe(dialog, { attributeFilter: ["open"] });
if (source.isServed) for (const picture of all(".mosaic [data-row]")) fillPicture(picture, pairOf(picture), 256);
