// The checked columns of a row: each value with its trust and its suggestion, and the ways to correct it.

const LEAST_TRUST = 0.5;

const shownValue = ({ names }, value) => (Object.hasOwn(names, value) ? `${value} (${names[value]})` : value);
const shownShare = (share) => (share < 0.01 ? "under 1%" : `${Math.min(Math.floor(100 * share + 1e-6), 99)}%`);
const isOfValues = (card) => Boolean(card?.closest("#values"));

// What the run found in each checked column of the row, and what the user has set it to.
function verdictsOf(pair) {
  const set = state.fates[pair.row]?.values ?? {};
  return (pair.values ?? []).map(([value, trust, suggested, confidence], number) => {
    const column = data.columns[number];
    const isDoubtful = trust === null ? suggested !== null : trust < LEAST_TRUST;
    return { column, number, value, trust, suggested, confidence, isDoubtful, set: Object.hasOwn(set, column.name) ? set[column.name] : "" };
  });
}

const doubtsOf = (card) => verdictsOf(pairOf(card)).filter(({ isDoubtful }) => isDoubtful);
const areValuesDecided = (card) => doubtsOf(card).every(({ set }) => set);

function valueLine({ column, number, value, trust, suggested, confidence, isDoubtful }) {
  const line = fromTemplate("value");
  line.dataset.column = number;
  line.classList.toggle("is-doubtful", isDoubtful);
  one(".column", line).textContent = `${column.name}:`;
  one(".given", line).textContent = value === null ? (trust === null ? "empty" : "") : shownValue(column, value);
  fill(one(".value-trust", line), trust === null ? value !== null && "not judged" : shownTrust({ trust }));
  one(".suggestion", line).hidden = suggested === null;
  one(".suggestion b", line).textContent = suggested === null ? "" : shownValue(column, suggested);
  one(".suggestion small", line).textContent = confidence === null ? "" : `probability ${shownShare(confidence)}`;
  one("[data-value=accept]", line).hidden = suggested === null;
  one("[data-value=confirm]", line).hidden = !canConfirm(value);
  one("input", line).setAttribute("list", `values-${number}`);
  one("input", line).ariaLabel = `The right ${column.name}`;
  return line;
}

// A value that may have been cut short cannot be written back.
const canConfirm = (value) => value !== null && [...value].length < data.longestValue;

function refreshValues(card) {
  for (const { column, number, value, suggested, set } of verdictsOf(pairOf(card))) {
    const line = one(`.value[data-column="${number}"]`, card);
    line.classList.toggle("is-set", Boolean(set));
    line.classList.toggle("is-replaced", Boolean(set) && set !== value);
    fill(one(".outcome", line), set && (set === value ? "is right" : `→ ${shownValue(column, set)}`));
    one("[data-value=accept]", line).ariaPressed = Boolean(set) && set === suggested;
    one("[data-value=confirm]", line).ariaPressed = Boolean(set) && set === value;
    one("[data-value=clear]", line).hidden = !set;
  }
}

// By what a button or a key does, the value that it sets. An empty one withdraws a correction, and null does nothing.
const NEW_VALUE = {
  accept: ({ suggested }) => suggested,
  confirm: ({ value }) => (canConfirm(value) ? value : null),
  clear: ({ set }) => (set ? "" : null),
};

// Returns whether there was anything to set.
function setValues(card, verdicts, newValue) {
  const pair = pairOf(card);
  const values = verdicts.map((verdict) => [pair.row, verdict.column.name, newValue(verdict)]).filter(([, , value]) => value !== null);
  card.focus({ preventScroll: true });
  if (!values.length) return false;
  const what = `setting the ${values.map(([, name]) => name).join(" and ")} of ${shownId(pair)}`;
  change({ values }, { what, row: pair.row, rows: [pair.row] });
  return true;
}

// What a key does to a row's doubtful values. Returns whether it was about them.
function pressOnValues(card, letter) {
  if (letter === "c") return isOfValues(card) && setValues(card, verdictsOf(pairOf(card)), NEW_VALUE.clear);
  const accepts = letter === "f" && (isOfValues(card) || !suggestedText(pairOf(card)));
  if (accepts && setValues(card, doubtsOf(card), NEW_VALUE.accept)) moveOn(card);
  else if (!isOfValues(card) || !"fk".includes(letter)) return false;
  else if (letter === "k" && setValues(card, doubtsOf(card), NEW_VALUE.confirm)) moveOn(card);
  else say("There is no value to take. Press E to type one.");
  return true;
}

function typeValue(line) {
  line.classList.add("is-open");
  one("input", line).focus();
}

function typeFirstValue(card) {
  typeValue(one(".value.is-doubtful:not(.is-set)", card) ?? one(".value.is-doubtful", card) ?? one(".value", card));
}

function useTypedValue(card, verdict, field) {
  const typed = field.value.trim();
  if (!typed) return field.focus();
  // A value that the column has is given in its usual spelling, and a class's name stands for its number.
  const { names, values } = verdict.column;
  const isTyped = (text) => text.toLowerCase() === typed.toLowerCase();
  const numberOf = (isName) => Object.keys(names).find((number) => isName(names[number]));
  // The list offers the names, and those may be digits, or differ only in case.
  const known = numberOf((name) => name === typed) ?? numberOf(isTyped) ?? values.find(isTyped);
  setValues(card, [verdict], () => known ?? typed);
  field.value = "";
  if (!known) say(`“${typed}” is a new value of ${verdict.column.name}.`);
  const hasOtherDoubts = doubtsOf(card).some(({ number, set }) => number !== verdict.number && !set);
  if (isOfValues(card) && !hasOtherDoubts) moveOn(card);
}

function actOnValue(control, action) {
  const card = control.closest(".suspect");
  const line = control.closest(".value");
  const verdict = verdictsOf(pairOf(card))[line.dataset.column];
  if (action === "open") typeValue(line);
  else if (action === "use") useTypedValue(card, verdict, one("input", line));
  else setValues(card, [verdict], NEW_VALUE[action]);
}

function acceptAll(panel) {
  const { name } = data.columns[panel.dataset.column];
  const level = Number(one("select", panel).value);
  change({ column: name, level }, { what: `accepting the suggestions for ${name}` }, ({ count, nSpared, nAbsent }) => {
    const done = count ? `Accepted ${counted(count, "suggestion")}. One Undo takes that back.` : "Nothing was changed.";
    const spared = nSpared ? `Your earlier decisions on ${counted(nSpared, "row")} stay.` : "";
    const absent = nAbsent ? `${shown(nAbsent)} more are not in this file; corregen export --relabel ${level} takes those too.` : "";
    return [done, spared, absent].filter(Boolean).join(" ");
  });
}

function showOnlyClass(button) {
  const { name } = data.columns[button.closest(".checked").dataset.column];
  const section = one("#values .suspects") && button.closest("tr").querySelector(".alert") ? one("#values .keys") : one("#browse");
  filterBy({ ...noFilters(), checked: JSON.stringify([name, button.dataset.class]) }, { section, byLink: true });
}

const VALUE_BUTTONS = {
  "[data-value]": (button) => actOnValue(button, button.dataset.value),
  "[data-accept-all]": (button) => acceptAll(button.closest(".checked")),
  "[data-class]": showOnlyClass,
  "[data-outlier]": (button) => openPair(pairs.get(Number(button.dataset.outlier))),
};

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  for (const [selector, handle] of Object.entries(VALUE_BUTTONS)) if (button?.matches(selector)) handle(button);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!target.matches(".value input") || event.isComposing || !["Enter", "Escape"].includes(key)) return;
  event.preventDefault();
  if (key === "Enter") actOnValue(target, "use");
  else target.closest(".suspect").focus({ preventScroll: true });
});

for (const [number, { names, values }] of data.columns.entries()) {
  const offered = made("datalist", { id: `values-${number}` });
  offered.append(...values.map((value) => new Option("", Object.hasOwn(names, value) ? names[value] : value)));
  document.body.append(offered);
}
