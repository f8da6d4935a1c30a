// The audit: pairs drawn at random from those that will be exported, shown without our verdict.

const audit = one("#audit-dialog");
const audited = [];

async function showAudit(answer) {
  const { next, text, sentence } = await ask("audit", answer);
  audit.dataset.row = next ?? "";
  one(".pair", audit).hidden = next === null;
  for (const button of all("[data-answer]", audit)) button.disabled = next === null;
  if (next !== null) {
    const picture = made("div", { className: "picture", role: "img" });
    one(".picture", audit)?.remove();
    one(".pair", audit).prepend(picture);
    fillPicture(picture, pairs.get(next), 640);
    one(".text", audit).textContent = text ?? `id ${pairs.get(next).id}`;
  }
  one("#audit-undo").disabled = !audited.length;
  one("#audit-result").textContent = `${sentence || "No answers yet."}${next === null ? " No pair is left to ask about." : ""}`;
  await showState();
}

// An empty answer takes back the last one.
function answerAudit(answer) {
  inTurn(async () => {
    const row = answer ? audit.dataset.row : audited.at(-1);
    if (!row) return;
    if (answer) audited.push(row);
    else audited.pop();
    await showAudit({ row: Number(row), answer }).catch((error) => (one("#audit-result").textContent = error.message));
  });
}

one("#audit").addEventListener("click", () => inTurn(() => showAudit().then(() => audit.showModal())));
audit.addEventListener("click", ({ target }) => {
  if (target.matches("[data-answer], #audit-undo")) answerAudit(target.dataset.answer ?? "");
  else if (target.matches("#audit-close")) audit.close();
});
audit.addEventListener("keydown", (event) => {
  const answer = { k: "right", w: "wrong", u: "" }[letterOf(event)];
  event.stopPropagation();
  // An answer must be to a pair that she has seen.
  if (answer !== undefined && !event.repeat && !nTasks && !(event.ctrlKey || event.metaKey || event.altKey)) answerAudit(answer);
});
