// What each button does. Each takes its rows from the screen as it is at the click.

const DOING = { keep: "keeping", drop: "dropping", wrong: "calling wrong", fix: "fixing", "": "clearing" };

function decide(pair, action, text, describe) {
  const note = { what: `${DOING[action]} ${shownId(pair)}`, row: pair.row, rows: [pair.row] };
  change({ rows: [[pair.row, action, text]] }, note, describe);
}

// Returns whether the pair was decided.
function act(card, action) {
  const pair = pairOf(card);
  // The pair stays outlined even if the button that was clicked goes, as Clear does.
  card.focus({ preventScroll: true });
  if (action === "edit") {
    openEditor(card);
    return false;
  }
  if (action === "fix" && !suggestedText(pair)) {
    const hints = [data.hasTexts && "Press E to type one.", data.columns.length && "Press V to type a value."];
    say(["No text is suggested for this pair.", ...hints.filter(Boolean)].join(" "));
    return false;
  }
  decide(pair, action === "clear" ? "" : action, action === "fix" ? suggestedText(pair) : undefined);
  return true;
}

// A fix keeps its pair and `wrong` leaves it out already, and each says more than the plain decision would.
function keepOnly(pair) {
  const rows = all("li", dialog).map((card) => pairOf(card).row);
  const decisions = rows.map((row) => {
    const { action, text } = state.fates[row];
    if (row === pair.row) return action === "fix" ? [row, action, text] : [row, "keep"];
    return [row, action === "wrong" ? action : "drop"];
  });
  change({ rows: decisions }, { what: `keeping only ${shownId(pair)} of its group`, row: pair.row, rows });
}

function describeBulk(verb, { count, nSpared, nLeaksSpared }) {
  const done = count ? `${verb} ${counted(count, "pair")}. One Undo takes that back.` : "Nothing was changed.";
  const spared = `Your earlier decisions on ${counted(nSpared ?? 0, "pair")} stay. To change those at once, filter by that decision.`;
  const leaks = `Did not keep ${counted(nLeaksSpared ?? 0, "leak")}. To keep leaks at once, filter by that issue.`;
  return [done, nSpared && spared, nLeaksSpared && leaks].filter(Boolean).join(" ");
}

function dropOrRestore(card) {
  const cluster = Number(card.dataset.cluster);
  const action = card.dataset.action ? "" : "drop";
  const note = { what: `${action ? "dropping" : "restoring"} cluster ${cluster}` };
  change({ cluster, action }, note, (answer) => describeBulk(action ? "Dropped" : "Restored", answer));
}

function decideOnResults(action) {
  const { filters, seen } = browseList;
  const verb = { ...DECIDED, wrong: "Called wrong", "": "Cleared" }[action];
  change({ filters, seen, action }, { what: `${DOING[action]} all the results` }, (answer) => describeBulk(verb, answer));
}

const BUTTONS = {
  "[data-do]": (button, card) => act(card, button.dataset.do),
  "[data-only]": (_, card) => keepOnly(pairOf(card)),
  "[data-cancel]": (button) => cancelEditor(button.form),
  "[data-drop]": (_, card) => dropOrRestore(card),
  "[data-rename]": (_, card) => openEditor(card),
  "[data-all]": (button) => decideOnResults(button.dataset.all),
  "#start": () => startReviewing(PAIRS_TO_REVIEW),
  "[data-start]": () => startReviewing(VALUES_TO_REVIEW),
  "#undo, #redo": (button) => stepBack(button.id),
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  for (const [selector, handle] of Object.entries(BUTTONS)) if (button?.matches(selector)) handle(button, button.closest("li"));
});
