// Make decisions and take them back, and the bar that counts them.

const PAST = { keep: "keeping", drop: "dropping", wrong: "calling wrong", fix: "fixing", "": "clearing" };

async function showState() {
  const items = all(".suspect, .tile[data-row]");
  state = await source.state([...new Set(items.map((item) => pairOf(item).row))]);
  items.forEach(refreshed);
  for (const { element, cluster } of clusterCards) {
    element.dataset.action = state.dropped.includes(cluster) ? "drop" : "";
    one("[data-drop]", element).textContent = element.dataset.action ? "Restore" : "Drop all";
    one(".chip", element).textContent = clusterTitle(cluster);
  }
  for (const element of all("[data-title]")) element.textContent = clusterTitle(Number(element.dataset.title));
  const counts = Object.keys(DECIDED).filter((action) => state.tally[action]).map((action) => `${shown(state.tally[action])} ${DECIDED[action].toLowerCase()}`);
  one("#tally").textContent = `${counts.join(", ") || "No decisions yet"}${state.unsaved.length ? ` · ${state.unsaved.join(" and ")} not saved yet` : ""}`;
  one("#count").textContent = `${state.isExact ? "" : "About "}${shown(state.nExported)} of ${shown(data.nRows)} will be exported`;
  one(".to-export b").textContent = shown(state.nExported);
  one("#left-out")?.toggleAttribute("hidden", state.nExported !== data.nExportedThen);
  [one("#undo").disabled, one("#redo").disabled] = [!state.canUndo, !state.canRedo];
  if (!source.isServed) [one("#save").disabled, one("#save-names").hidden] = [!counts.length && !state.unsaved.includes("decisions"), !state.hasNames];
  if (state.warning) say(state.warning);
  placeNames();
}

// `what` is how Undo will name it, and `row` the pair that Undo will show.
async function change(request, what, row) {
  const answer = await source.change(request, { what, row });
  say("");
  await showState();
  return answer;
}

const decide = (pair, action, text) => change({ rows: [[pair.row, action, text]] }, `${PAST[action]} ${shownId(pair)}`, pair.row);

function keepOnly(pair) {
  const rows = all("li", dialog).map((card) => [pairOf(card).row, pairOf(card).row === pair.row ? "keep" : "drop"]);
  return change({ rows }, `keeping only ${shownId(pair)} of its group`, pair.row);
}

async function stepBack(way) {
  const note = await source[way]();
  await showState();
  const [card, pair] = [one(`.suspect[data-row="${note?.row}"]`, dialog.open ? dialog : one("main")), pairs.get(note?.row)];
  say(note ? `${way === "undo" ? "Undid" : "Redid"} ${note.what}.` : `There is nothing to ${way}.`);
  if (card) focusOn(card);
  else if (pair) await openPairs([pair], false);
}

function openEditor(card, text) {
  const form = one("form", card);
  if (form.hidden) form.elements.text.value = text;
  form.hidden = false;
  form.elements.text.focus({ preventScroll: true });
  form.elements.text.select();
  form.scrollIntoView({ block: "nearest" });
}

function setDraft(card, text) {
  if (!card.matches(".suspect")) return;
  if (text === undefined) delete drafts[pairOf(card).digest];
  else drafts[pairOf(card).digest] = text;
  remember("sessionStorage", "drafts", drafts);
}

function closeEditor(form) {
  form.hidden = true;
  setDraft(form.closest("li"));
  form.closest("li").focus({ preventScroll: true });
}

// Returns whether the pair was decided.
async function act(card, action) {
  const pair = pairOf(card);
  if (action === "edit" && data.hasTexts) openEditor(card, state.fates[pair.row]?.text ?? (pair.isCut ? "" : (pair.text ?? "")));
  else if (action === "edit") say("These pairs have no texts to edit.");
  else if (action === "fix" && !suggestedText(pair)) say(`No text is suggested for this pair.${data.hasTexts ? " Press E to type one." : ""}`);
  else return Boolean(await decide(pair, action === "clear" ? "" : action, action === "fix" ? suggestedText(pair) : undefined));
  return false;
}

async function submit(form) {
  const [card, text] = [form.closest("li"), form.elements.text.value.trim()];
  const cluster = Number(card.dataset.cluster);
  if (card.matches(".card")) await change({ cluster, name: text }, `renaming cluster ${cluster}`);
  else if (text) await decide(pairOf(card), "fix", text);
  else return;
  closeEditor(form);
  if (card.matches(".suspect")) await moveOn(card);
}

async function dropOrRestore(card) {
  const [cluster, action] = [Number(card.dataset.cluster), card.dataset.action ? "" : "drop"];
  const { count } = await change({ cluster, action }, `${action ? "dropping" : "restoring"} cluster ${cluster}`);
  say(`${action ? "Dropped" : "Restored"} ${counted(count, "pair")}.`);
}

async function decideOnResults(action) {
  const { count } = await change({ filters, action }, `${PAST[action]} all the results`);
  say(`${DECIDED[action] ?? "Cleared"}: ${counted(count, "pair")}. One Undo takes that back.`);
}

async function load(file) {
  try {
    const content = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
    const { count, isOfNames, unfit } = await change({ file: content }, `loading ${file.name}`);
    const passedOver = unfit.length ? ` No row has the picture and text of ${counted(unfit.length, "more", "more")}, such as line ${unfit[0]}.` : "";
    say(`Loaded ${counted(count, isOfNames ? "name" : "decision")}.${passedOver}`);
  } catch (error) {
    say(`${file.name} was not loaded: ${error instanceof TypeError ? "save it as UTF-8" : error.message}.`);
  }
}

async function save(kind) {
  if (source.isServed) return say("Each decision is saved as you make it.");
  source.save(kind);
  await showState();
  if (kind === "names") say("Move cluster_names.csv from your downloads into this report's folder. The next run keeps those names.");
  else say("Move decisions.csv from your downloads into this report's folder, then run corregen export on that folder.");
}

const BUTTONS = {
  "[data-do]": (button, card) => act(card, button.dataset.do),
  "[data-only]": (_, card) => keepOnly(pairOf(card)),
  "[data-cancel]": (button) => closeEditor(button.form),
  "[data-drop]": (_, card) => dropOrRestore(card),
  "[data-rename]": (_, card) => openEditor(card, state.names[card.dataset.cluster]),
  "[data-all]": (button) => decideOnResults(button.dataset.all),
  "#start": () => startReviewing(),
  "#undo, #redo": (button) => stepBack(button.id),
  "#save": () => save("decisions"),
  "#save-names": () => save("names"),
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  for (const [selector, task] of Object.entries(BUTTONS)) if (button?.matches(selector)) inTurn(() => task(button, button.closest("li")));
});
document.addEventListener("input", ({ target }) => target.name === "text" && setDraft(target.closest("li"), target.value));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  inTurn(() => submit(event.target));
});
one("#load").addEventListener("click", () => one("#file").click());
one("#file").addEventListener("change", ({ target }) => inTurn(() => load(target.files[0]).then(() => (target.value = ""))));
