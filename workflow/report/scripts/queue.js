// One queue for all that may have to wait for the source of rows.
//
// A key or a click is interpreted at once, against what is on the screen. Only the request that it makes is queued, with
// its rows already chosen. So a slow server delays a decision, but cannot send it to another pair.

let lastTask = Promise.resolve();
let nTasks = 0;
// Of those tasks, how many will move the focus. Until they have, no pair can be decided on.
let nMoves = 0;

// `label` is shown if the task takes long.
function inTurn(task, label = "Loading…") {
  nTasks += 1;
  document.body.ariaBusy = true;
  lastTask = lastTask.then(async () => {
    one("#working").textContent = label;
    try {
      await task();
    } catch (error) {
      say(error.message);
    }
    nTasks -= 1;
    document.body.ariaBusy = nTasks > 0;
  });
}

// Queue a task that returns the element to go to. The focus is never taken from a field that is being typed in.
function leadTo(task, label) {
  const startedIn = document.activeElement;
  const startedWith = startedIn.value;
  nMoves += 1;
  inTurn(async () => {
    let target;
    try {
      target = await task();
    } finally {
      nMoves -= 1;
      const field = document.activeElement;
      const isTyping = field.matches("input, textarea") && (field !== startedIn || field.value !== startedWith);
      if (!isTyping || spareEditor.contains(field)) arriveAt(target);
    }
  }, label);
}

function arriveAt(target) {
  const isTypingAhead = spareEditor.contains(document.activeElement);
  // The typing is for the end of the last move.
  if (isTypingAhead && nMoves) return;
  if (dialog.contains(target ?? null) && !dialog.open) dialog.showModal();
  if (isTypingAhead) handOverTyping(target);
  else focusOn(target);
}

function focusOn(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "nearest" });
}

// The second half of a double click would land on whatever the first has put under the pointer, or take the focus from the
// editor that the first has opened. On plain text it still selects a word, and Undo may be clicked at any speed.
let wasOnControl = false;

function ignoreSecondClick(event) {
  if (event.detail < 2) wasOnControl = Boolean(event.target.closest("button:not(#undo, #redo), a, .tile, .atlas"));
  else if (wasOnControl) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}

for (const type of ["mousedown", "click"]) addEventListener(type, ignoreSecondClick, { capture: true });
