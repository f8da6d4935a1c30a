// Type a pair's text or a cluster's name. What is typed is never lost, and never taken for commands.
//
// While the card that is being typed for is not on the page, as after a reload, the spare editor in the bar takes the keys.

const spareEditor = one("#spare-editor");
// By `draftKey`, the texts that are begun and not saved.
const drafts = recall("sessionStorage", "drafts") ?? {};
// What the spare editor is standing in for: {key, section, isEntered}. Without a key, it is the next pair to be outlined.
let awaited = {};

const draftKey = (card) => (card.matches(".card") ? `${data.run}:${card.dataset.cluster}` : pairOf(card).digest);
const fieldOf = (form) => form.elements.text;

function setDraft(key, text) {
  if (text === undefined) delete drafts[key];
  else drafts[key] = text;
  remember("sessionStorage", "drafts", drafts);
}

function currentText(card) {
  if (card.matches(".card")) return state.names[card.dataset.cluster];
  const pair = pairOf(card);
  // A fix that began with a text that was cut short would lose its end.
  return state.fates[pair.row]?.text || (pair.isCut ? "" : (pair.text ?? ""));
}

function showDraft(card) {
  const form = one("form", card);
  form.hidden = !(draftKey(card) in drafts);
  fieldOf(form).value = drafts[draftKey(card)] ?? "";
}

function startTyping(form, text, selection) {
  form.hidden = false;
  fieldOf(form).value = text;
  fieldOf(form).focus({ preventScroll: true });
  fieldOf(form).setSelectionRange(...selection);
}

function openEditor(card, text = drafts[draftKey(card)] ?? currentText(card), selection = [0, text.length]) {
  startTyping(one("form", card), text, selection);
  one("form", card).scrollIntoView({ block: "nearest" });
}

// Where the user is typing, if in an editor.
function typingPlace() {
  const field = document.activeElement;
  if (field.name !== "text") return null;
  const card = field.closest("li");
  const target = card ? { key: draftKey(card), section: card.closest("section, dialog").id } : awaited;
  return { ...target, text: field.value, selection: [field.selectionStart, field.selectionEnd] };
}

function openSpareEditor({ text = "", selection = [0, 0], ...target } = {}) {
  awaited = target;
  fieldOf(spareEditor).readOnly = Boolean(target.isEntered);
  startTyping(spareEditor, text, selection);
}

// Move the typing to the card that it is for. `outlined` is where the focus would have gone.
function handOverTyping(outlined) {
  const { key, section, isEntered, isStray } = awaited;
  // It was meant as a value, and must not become a pair's text.
  if (isStray) return;
  const cards = all(".suspect, .card", dialog.open ? dialog : one("main")).filter((card) => draftKey(card) === key);
  const card = key ? (cards.find((found) => found.closest(`#${section}`)) ?? cards[0]) : outlined?.closest(".suspect");
  const field = fieldOf(spareEditor);
  if (!card) {
    field.readOnly = false;
    field.focus();
    return say(key ? "That pair is not shown now. Your text stays as its draft; Escape closes this box." : "No pair is outlined, so there is none to edit. Escape closes this box.");
  }
  spareEditor.hidden = true;
  if (!key && !field.value) return openEditor(card);
  setDraft(draftKey(card), field.value);
  openEditor(card, field.value, [field.selectionStart, field.selectionEnd]);
  if (isEntered) submitEditor(one("form", card));
}

function closeEditor(form) {
  form.hidden = true;
  form.closest("li")?.focus({ preventScroll: true });
}

function cancelEditor(form) {
  if (form !== spareEditor) setDraft(draftKey(form.closest("li")), undefined);
  closeEditor(form);
}

function submitEditor(form) {
  if (form === spareEditor) {
    // A text for a pair that has not been shown yet waits for another Enter.
    awaited.isEntered = Boolean(awaited.key && nMoves);
    fieldOf(form).readOnly = awaited.isEntered;
    return;
  }
  const card = form.closest("li");
  const key = draftKey(card);
  const typed = fieldOf(form).value;
  const forgetDraft = () => {
    if (drafts[key] === typed) setDraft(key, undefined);
    return "";
  };
  if (card.matches(".card")) {
    const cluster = Number(card.dataset.cluster);
    change({ cluster, name: typed.trim() }, { what: `renaming cluster ${cluster}` }, forgetDraft);
    closeEditor(form);
  } else if (typed.trim()) {
    decide(pairOf(card), "fix", typed.trim(), forgetDraft);
    closeEditor(form);
    moveOn(card);
  }
}

document.addEventListener("input", ({ target }) => {
  const key = target.name === "text" && typingPlace()?.key;
  if (key) setDraft(key, target.value);
});
document.addEventListener("submit", (event) => {
  event.preventDefault();
  submitEditor(event.target);
});
