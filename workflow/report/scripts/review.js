// Review by mouse and by keys, and the bar that counts and saves the decisions.

const KEYS = { k: "keep", d: "drop", f: "fix", e: "edit", u: "undo", arrowright: "next", arrowleft: "previous" };
const pairOf = (card) => pairs.get(Number(card.dataset.row));
const say = (message) => fill(one("#message"), message);

function focusOn(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: "nearest" });
}

const following = (card) => card.nextElementSibling ?? listOf(card)?.showMore();

function firstUndecided() {
  let card = one("#suspects .suspect, #junk .suspect");
  for (let next = card; next?.dataset.action; next = following(next)) card = following(next) ?? next;
  return card;
}

// Returns whether the pair was decided.
function act(card, action) {
  const pair = pairOf(card);
  if (one(`[data-do=${action}]`, card).hidden) return false;
  if (action === "edit") {
    const form = one("form", card);
    form.hidden = false;
    form.elements.text.value = decisions.get(pair.id)?.text ?? (pair.isCut ? "" : (pair.text ?? ""));
    form.elements.text.focus();
    form.elements.text.select();
    return false;
  }
  decide(pair.id, action, action === "fix" ? suggestedText(pair) : undefined);
  return true;
}

function closeEditor(form) {
  form.hidden = true;
  form.closest("li").focus({ preventScroll: true });
}

function undoAndShow() {
  const pair = pairsById.get(undo());
  if (pair && !dialog.open) focusOn(one(`.suspect[data-row="${pair.row}"]`, one("main")));
}

function showDecisions() {
  for (const item of all(".suspect, .tile[data-row]")) refreshed(item);
  for (const { element, cluster } of clusterCards) {
    element.dataset.action = isDropped(cluster) ? "drop" : "";
    one("[data-drop]", element).textContent = isDropped(cluster) ? "Restore" : "Drop all";
    one(".chip", element).textContent = clusterTitle(cluster);
  }
  for (const element of all("[data-title]")) element.textContent = clusterTitle(Number(element.dataset.title));
  const actions = [...decisions.values()].map(({ action }) => action);
  const counts = ACTIONS.map((action) => `${actions.filter((own) => own === action).length.toLocaleString("en")} ${DECIDED[action].toLowerCase()}`);
  one("#tally").textContent = actions.length ? `${counts.join(", ")}${isSaved ? "" : " · not saved yet"}` : "No decisions yet";
  one("#undo").disabled = !undoSteps.length;
  one("#save").disabled = isSaved && !decisions.size;
  one("#save-names").hidden = !ownNames.size;
  say(isRemembered ? "" : "This browser cannot remember your decisions. Save them before you leave.");
  placeNames();
}

document.addEventListener("decided", showDecisions);
document.addEventListener("click", ({ target }) => {
  const [button, card] = [target.closest("button"), target.closest("li")];
  if (button?.dataset.do) act(card, button.dataset.do);
  else if (button?.matches("[data-cancel]")) closeEditor(button.form);
  else if (button?.matches("[data-drop]")) dropOrRestore(Number(card.dataset.cluster));
  else if (button?.matches("[data-rename]")) {
    const form = one("form", card);
    form.hidden = false;
    form.elements.text.value = nameOf(Number(card.dataset.cluster));
    form.elements.text.focus();
    form.elements.text.select();
  }
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  const [form, card] = [event.target, event.target.closest("li")];
  const text = form.elements.text.value.trim();
  if (card.matches(".card")) rename(Number(card.dataset.cluster), text);
  else if (text) decide(pairOf(card).id, "fix", text);
  else return;
  closeEditor(form);
  if (card.matches(".suspect")) focusOn(following(card));
});
document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.form && (key === "Escape" || (key === "Enter" && !event.shiftKey && target.name === "text"))) {
    event.preventDefault();
    if (key === "Enter") target.form.requestSubmit();
    else closeEditor(target.form);
    return;
  }
  if (key === "Enter" && target.matches(".tile")) return openPair(pairOf(target));
  const [action, card] = [KEYS[key.toLowerCase()], target.closest(".suspect")];
  if (!action || target.matches("input, textarea, select")) return;
  if (action === "undo") undoAndShow();
  else if (!card) return;
  else if (action === "previous") focusOn(card.previousElementSibling);
  else if (action === "next" || (!event.repeat && act(card, action))) focusOn(following(card));
  event.preventDefault();
});
one("#start")?.addEventListener("click", () => focusOn(firstUndecided()));
one("#undo").addEventListener("click", undoAndShow);
one("#save").addEventListener("click", () => {
  saveDecisions();
  say("Move decisions.csv from your downloads into this report's folder, then run corregen export on that folder.");
});
one("#save-names").addEventListener("click", () => {
  saveNames();
  say("Move cluster_names.csv from your downloads into this report's folder. The next run keeps those names.");
});
one("#load").addEventListener("click", () => one("#file").click());
one("#file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  try {
    const content = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    const [count, unfit] = loadDecisions(content);
    const passedOver = unfit.length ? ` No row has the picture and text of ${counted(unfit.length, "more", "more")}, such as line ${unfit[0]}.` : "";
    say(`Loaded ${counted(count, "decision")}.${passedOver}`);
  } catch (error) {
    say(`${file.name} was not loaded: ${error instanceof TypeError ? "save it as UTF-8" : error.message}.`);
  }
  target.value = "";
});
// Another tab has the same report open, and this one would overwrite what was decided there.
addEventListener("storage", ({ key }) => key === `corregen:review:${location.pathname}` && location.reload());

showDecisions();
restoreFilters();
