// Send a change to the source, and take it back. Each tab has its own steps, and Undo names the step that it reverts.

// Each entry has the source's `step`, `what` it did, and perhaps the `row` to show.
const storedSteps = recall("sessionStorage", "steps");
const steps = storedSteps?.version === data.version ? storedSteps : { version: data.version, undo: [], redo: [] };
const STEPS_KEPT = 1000;
// How many changes are queued.
let nSaving = 0;

function storeSteps() {
  // Older steps must not pass for the latest after a reload.
  if (!remember("sessionStorage", "steps", steps)) remember("sessionStorage", "steps", null);
  showSteps();
}

function showSteps() {
  one("#undo").disabled = !steps.undo.length && !nSaving;
  one("#redo").disabled = !steps.redo.length;
}

function markSaving(rows, difference) {
  for (const row of rows) saving.set(row, (saving.get(row) ?? 0) + difference);
  drawnPairs().filter((item) => rows.includes(pairOf(item).row)).forEach(refreshed);
}

function addStep(note, step) {
  steps.undo = [...steps.undo, { ...note, step }].slice(-STEPS_KEPT);
  steps.redo = [];
  storeSteps();
}

function replacedWork({ nReplaced, nFixesReplaced }, lookedUndecided) {
  if (nFixesReplaced) return `That replaced ${counted(nFixesReplaced, "fixed text")}, which Undo brings back.`;
  return nReplaced && lookedUndecided ? "That replaced a decision that was made elsewhere, which Undo brings back." : "";
}

// `send` asks the source. `describe` is called once that has worked, and may return a message.
function saveStep(send, { rows = [], ...note }, describe = () => "") {
  const lookedUndecided = rows.length === 1 && !state.fates[rows[0]]?.action && !saving.get(rows[0]);
  say("");
  nSaving += 1;
  markSaving(rows, 1);
  showSteps();
  inTurn(async () => {
    try {
      const answer = await send();
      if (answer.count || rows.length) addStep(note, answer.step);
      for (const row of rows) notSaved.delete(row);
      const message = `${describe(answer)} ${replacedWork(answer, lookedUndecided)}`.trim();
      if (message) say(message);
    } catch (error) {
      for (const row of rows) notSaved.add(row);
      say(`Not saved: ${note.what}. ${error.message}`);
      markSaving(rows, -1);
      return;
    } finally {
      nSaving -= 1;
    }
    await showState().finally(() => markSaving(rows, -1));
  }, "Saving…");
}

const change = (request, note, describe) => saveStep(() => source.change(request), note, describe);

// Returns the entry if its step was reverted.
async function revertLast(way) {
  const entry = steps[way].at(-1);
  if (!entry) return say(`There is nothing to ${way}.`);
  try {
    const { step, nSpared } = await source.revert(entry.step);
    steps[way].pop();
    steps[way === "undo" ? "redo" : "undo"].push({ ...entry, step });
    const spared = nSpared ? `, but for ${shown(nSpared)} that changed again since` : "";
    say(`${way === "undo" ? "Undid" : "Redid"} ${entry.what}${spared}.`);
    return entry;
  } catch (error) {
    if (error instanceof StaleStep) steps[way].pop();
    return say(`Could not ${way} ${entry.what}. ${error.message}`);
  } finally {
    storeSteps();
  }
}

// `way` is undo or redo.
function stepBack(way) {
  nSaving += 1;
  leadTo(async () => {
    const entry = await revertLast(way).finally(() => (nSaving -= 1));
    const card = one(`.suspect[data-row="${entry?.row}"]`, dialog.open ? dialog : one("main"));
    if (!card && pairs.has(entry?.row)) return fillDialog([pairs.get(entry.row)], false);
    await showState();
    return card;
  }, "Saving…");
}
