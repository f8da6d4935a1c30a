// Draw a pair: as a small tile, or in full with its verdict and the buttons to review it.

const dialog = one("#pair-dialog");
const DECIDED = { keep: "Kept", drop: "Dropped", fix: "Fixed" };

const clusterTitle = (cluster) => (nameOf(cluster) ? `${cluster} · ${nameOf(cluster)}` : `Cluster ${cluster}`);
const shownId = ({ id }) => (/^\d+$/.test(id) ? `id ${id}` : id);
const shownTrust = ({ trust }) => (trust === undefined ? "" : `trust ${trust < 0.001 ? "< 0.001" : trust.toFixed(3)}`);
const shownText = (pair) => (pair.isCut ? `${pair.text}… (cut short)` : pair.text);
// A text that was cut short cannot be taken, since the fix would lose its end.
const suggestedText = (pair) => (pair.partnerIsText && !pairs.get(pair.partner).isCut ? pairs.get(pair.partner).text : "");

function shownReason({ reason }) {
  if (!reason) return "";
  const cluster = (number) => (nameOf(number) ? `“${nameOf(number)}”` : `cluster ${number}`);
  const named = reason.map((part) => (typeof part === "number" ? cluster(part) : part)).join("");
  return `${named[0].toUpperCase()}${named.slice(1)}.`;
}

function fill(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}

// A list without spaces may wrap at its commas.
function fillText(element, text) {
  const parts = (text ?? "").split(/(?<=,)(?=\S)/);
  element.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
  element.hidden = !text;
}

function fillPicture(element, pair) {
  if (!pair.picture) return element.remove();
  element.classList.add(pair.picture === "shown" ? `p${pair.row}` : pair.picture);
  element.title = pair.id;
}

function fillCommon(item, pair) {
  Object.assign(item.dataset, { row: pair.row, cluster: pair.cluster });
  item.classList.toggle("is-flagged", Boolean(pair.isFlagged));
  fillPicture(one(".picture", item), pair);
  fill(one(".id", item), shownId(pair));
  fill(one(".label", item), pair.label && `labelled ${pair.label}`);
  fill(one(".trust", item), pair.isJunk ? "" : shownTrust(pair));
  fill(one(".issues", item), pair.issues?.join(", ").replaceAll("_", " "));
  one(".chip", item).value = pair.cluster;
  one(".chip", item).classList.add(`c${pair.cluster}`);
}

function pairTile(pair) {
  const tile = fromTemplate("tile");
  fillCommon(tile, pair);
  fillText(one(".text", tile), pair.text?.slice(0, 200));
  return refreshed(tile);
}

function pairCard(pair) {
  const card = fromTemplate("pair");
  fillCommon(card, pair);
  fill(one(".rank", card), pair.rank && `#${pair.rank}`);
  fillText(one(".text", card), shownText(pair));
  const [other, box] = [pairs.get(pair.partner ?? pair.copyOf), one(".partner", card)];
  if (other) {
    const isText = pair.partner !== undefined && pair.partnerIsText;
    const twin = pair.issues?.some((issue) => issue.endsWith("duplicate")) ? "The best copy" : "The same picture";
    one("h4", box).textContent = pair.partner === undefined ? twin : isText ? "Suggested text" : "Suggested partner";
    fillText(one(".text", box), isText ? shownText(other) : "");
    fill(one(".id", box), isText ? `from ${shownId(other)}` : shownId(other));
    // Beside a suggested text, its own photo would mislead: that pair is flagged too.
    fillPicture(one(".picture", box), isText ? {} : other);
  } else box.remove();
  one("[data-do=fix]", card).hidden = !suggestedText(pair);
  one("[data-do=edit]", card).hidden = !data.hasTexts;
  return refreshed(card);
}

// Bring what depends on the user's decisions and names up to date.
function refreshed(item) {
  const pair = pairs.get(Number(item.dataset.row));
  const { action = "", text } = decisions.get(pair.id) ?? {};
  item.dataset.action = action;
  one(".chip", item).textContent = clusterTitle(pair.cluster);
  if (item.matches(".tile")) {
    fill(one(".fate", item), DECIDED[action] ?? (pair.isFlagged ? "flagged" : ""));
    return item;
  }
  const byDefault = pair.isFlagged || pair.isLeak ? "Left out by default" : pair.isSpare ? "A copy: left out" : "Not flagged";
  fill(one(".fate", item), DECIDED[action] ?? byDefault);
  fill(one(".reason", item), shownReason(pair));
  fillText(one(".fixed", item), text);
  const pressed = action === "fix" && text !== suggestedText(pair) ? "edit" : action;
  for (const button of all("[data-do]", item)) button.setAttribute("aria-pressed", button.dataset.do === pressed);
  return item;
}

function openPair(pair) {
  const card = pairCard(pair);
  one("ul", dialog).replaceChildren(card);
  dialog.showModal();
  card.focus();
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest(".tile[data-row], .mosaic [data-row]");
  if (opener && !target.closest(".chip")) openPair(pairs.get(Number(opener.dataset.row)));
  else if (target === dialog || target.closest("#close, dialog .chip")) dialog.close();
});
