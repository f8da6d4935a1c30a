// The audit: pairs drawn at random from those that will be exported, shown without our verdict.

const audit = one("#audit-dialog");
// The pair on the screen, until it is answered. So each answer is to a pair that was seen, and each pair gets one.
let questioned = null;

function showQuestion(pair, text) {
  questioned = pair;
  audit.dataset.row = pair?.row ?? "";
  one(".pair", audit).classList.toggle("waiting", !pair);
  for (const button of all("[data-answer]", audit)) button.ariaDisabled = !pair;
  if (!pair) return;
  const thumbnail = made("div", { className: "thumbnail", role: "img" });
  one(".thumbnail", audit)?.remove();
  one(".pair", audit).prepend(thumbnail);
  fillImage(thumbnail, pair, 640);
  one(".text", audit).textContent = text ?? `id ${pair.id}`;
}

// This follows whatever is queued, whether that works or not.
function askNext() {
  showQuestion(null);
  inTurn(async () => {
    const { next, text, sentence } = await ask("audit");
    // A step that is still queued will ask for another pair.
    if (!nSaving) showQuestion(pairs.get(next) ?? null, text);
    one(".pair", audit).hidden = next === null;
    one("#audit-result").textContent = `${sentence || "No answers yet."}${next === null ? " No pair is left to ask about." : ""}`;
    one("#audit-undo").disabled = !steps.undo.at(-1)?.isOfAudit;
  }, "Drawing a pair…");
}

function answerAudit(answer) {
  if (!questioned) return;
  const note = { what: `the audit's answer “${answer}” on ${shownId(questioned)}`, isOfAudit: true };
  const request = { row: questioned.row, answer };
  saveStep(() => ask("audit", request), note);
  askNext();
}

function undoAnswer() {
  if (nSaving || !steps.undo.at(-1)?.isOfAudit) return;
  stepBack("undo");
  askNext();
}

one("#audit").addEventListener("click", () => {
  say("");
  one(".panel", audit).append(one("#status"));
  audit.showModal();
  one("#audit-result").focus(); // and not a button, which the space bar would press
  askNext();
});
audit.addEventListener("close", () => audit.open || one("#review").prepend(one("#status")));
audit.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-answer]")) answerAudit(button.dataset.answer);
  else if (button?.matches("#audit-undo")) undoAnswer();
  else if (button?.matches("#audit-close")) audit.close();
});
// On the window, since the focus leaves the dialog when its button is disabled.
addEventListener(
  "keydown",
  (event) => {
    if (!audit.open) return;
    event.stopPropagation();
    if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const letter = letterOf(event);
    if (letter === "k") answerAudit("right");
    else if (letter === "w") answerAudit("wrong");
    else if (letter === "u") undoAnswer();
  },
  { capture: true },
);
