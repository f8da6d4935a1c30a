// The source of rows for report.html: those that the file holds. served.js has the same functions.
//
// It records decisions, and does not work out what they do to the export. Every count and cause is the one that the
// policy gave when the report was written.

const byRows = (rows) => rows.map((row) => pairs.get(row));
const isValueIssue = (issue) => data.columns.some(({ name }) => issue === `wrong_${name}`);
const LISTED = {
  values: byRows(data.doubtful),
  suspects: byRows(data.suspects),
  junk: [...new Set([...byRows(data.marked), ...data.pairs.filter((pair) => pair.issues?.some((issue) => !isValueIssue(issue)))])],
  browse: data.pairs,
  map: data.pairs,
  skipped: data.skipped,
};
const members = data.names.map(() => []);
for (const item of known.values()) members[item.cluster].push(item);

readChanges();
migrateChanges();
const nMissing = forgetSettledChanges();

const decisionOf = ({ digest }) => RECORDS.decisions.get(digest);
const valueOf = ({ digest }, column) => RECORDS.values.get(cellKey(digest, column));
const valuesOf = (item) => Object.fromEntries(data.columns.map(({ name }) => [name, valueOf(item, name)]).filter(([, value]) => value));
const columnNumber = (name) => data.columns.findIndex((column) => column.name === name);
const isUndecided = (item) => !decisionOf(item).action;
const wasDroppedWithCluster = (item) => decisionOf(item).action === "drop" && decisionOf(item).via === "cluster";

// Only an item's own words: not its folder, its reason, nor the text that is suggested for it.
function haystack(item) {
  const words = (text) => folded([`id ${item.id}`, item.file?.split(/[\\/]/).pop(), item.label, text].join(" | "));
  const fixedText = decisionOf(item).text;
  if (fixedText) return words(fixedText);
  item.haystack ??= words(item.text);
  return item.haystack;
}

function matching(filters) {
  const patterns = searchPatterns(filters.words ?? "");
  const [low, high] = (filters.trust ?? "").split("-").map(Number);
  const kinds = { flagged: (item) => item.isFlagged && !item.isJunk && !item.isTwin, junk: (item) => item.isJunk };
  const fates = { none: isUndecided, exported: (item) => !item.cause && !item.fault, out: (item) => item.cause || item.fault };
  const [column, value] = JSON.parse(filters.checked ?? "[]");
  const tests = {
    checked: (item) => item.values?.[columnNumber(column)][0] === value,
    cluster: (item) => item.cluster === Number(filters.cluster),
    issue: kinds[filters.issue] ?? ((item) => item.issues?.includes(filters.issue)),
    trust: (item) => item.trust >= low && item.trust < high,
    decision: fates[filters.decision] ?? ((item) => decisionOf(item).action === filters.decision),
    group: (item) => item.group === filters.group,
    words: (item) => hasAll(patterns, haystack(item)),
  };
  const asked = Object.keys(tests).filter((name) => filters[name]);
  return (item) => asked.every((name) => tests[name](item));
}

function decideOn(wanted, nSpared = 0) {
  const step = applyChanges("decisions", wanted.map(([{ digest }, action, text = "", via = ""]) => [digest, { action, text, via }]));
  const nFixesReplaced = step.edits.filter(([, before, after]) => before.action === "fix" && before.text !== after.text).length;
  const nReplaced = step.edits.filter(([, before]) => before.action).length;
  return { step, count: step.edits.length, nSpared, nReplaced, nFixesReplaced };
}

// Decisions stay, unless the filter asks for them. Clearing takes back any but a fix.
// Leaks are kept only if the filter asks for those.
function decideOnAll(items, action, { decision: filtered, issue }) {
  const byDefault = action ? [""] : ["keep", "drop", "wrong"];
  const replaceable = Object.hasOwn(DECIDED, filtered ?? "") ? [filtered] : byDefault;
  // Keeping the duplicate of a wrong or a fixed pair would export the rejected text.
  const isRejected = ({ action }) => action === "wrong" || action === "fix";
  const rejected = new Set(data.pairs.filter((item) => item.duplicateSet && isRejected(decisionOf(item))).map((item) => item.duplicateSet));
  const isCovered = (item) => action === "keep" && isUndecided(item) && (item.isCovered || rejected.has(item.duplicateSet));
  const isChosen = (item) => replaceable.includes(decisionOf(item).action) && !isCovered(item);
  const spared = items.filter((item) => !isChosen(item) && decisionOf(item).action !== action);
  const isSparedLeak = (item) => action === "keep" && issue !== "leak" && item.isLeak && decisionOf(item).action !== "keep";
  const chosen = items.filter(isChosen);
  const nLeaksSpared = chosen.filter(isSparedLeak).length;
  const wanted = chosen.filter((item) => !isSparedLeak(item)).map((item) => [item, action]);
  return { ...decideOn(wanted, spared.length), nLeaksSpared };
}

function decideOnCluster(cluster, action) {
  const isChosen = action ? isUndecided : wasDroppedWithCluster;
  const spared = members[cluster].filter((item) => !isChosen(item) && decisionOf(item).action !== action);
  return decideOn(members[cluster].filter(isChosen).map((item) => [item, action, "", action && "cluster"]), spared.length);
}

function setCells(cells) {
  const step = applyChanges("values", cells.map(([{ digest }, column, value]) => [cellKey(digest, column), value]));
  return { step, count: step.edits.length };
}

// A row or a value with a decision stays as it is.
function acceptSuggestions(column, level) {
  const number = columnNumber(column);
  const confident = data.pairs.filter(({ values }) => values?.[number][2] && values[number][3] >= level);
  const open = confident.filter((item) => isUndecided(item) && !valueOf(item, column));
  const nAbsent = data.columns[number].counts[level] - confident.length;
  return { ...setCells(open.map((item) => [item, column, item.values[number][2]])), nSpared: confident.length - open.length, nAbsent };
}

function warnings() {
  const lines = [];
  if (!isRemembered) lines.push("This browser cannot remember your decisions. Save them before you leave.");
  if (nMissing) {
    lines.push(
      `The folder lacked ${counted(nMissing, "decision")} that you saved from an earlier report, so this one does not show that. ` +
        "If you did not mean to remove any, put the file that you saved into the folder.",
    );
  }
  return lines;
}

const source = {
  isServed: false,

  // Up to `count` items of a list, and how many it has from there on. They start after the item `after`.
  // `seen` stands for all of them, in a later `change`.
  find(list, filters, count, after) {
    const items = LISTED[list].slice(LISTED[list].indexOf(after) + 1).filter(matching(filters));
    return { items: items.slice(0, count), left: items.length, seen: items };
  },

  // All that decisions and names change. `fates` are of these rows.
  state(rows) {
    const tally = {};
    for (const { action } of new Map([...inFolder, ...changedRows]).values()) tally[action] = (tally[action] ?? 0) + 1;
    const fateOf = (pair) => ({ ...decisionOf(pair), values: valuesOf(pair), cause: pair.cause, isUnknown: changedRows.has(pair.digest) });
    const isDropped = (items) => !items.some(isUndecided) && items.some(wasDroppedWithCluster);
    const changes = { decisions: [...changedRows.values(), ...changedValues.values()], names: [...changedNames.values()] };
    return {
      tally,
      nValues: [...new Set([...valuesInFolder.keys(), ...changedValues.keys()])].filter(RECORDS.values.get).length,
      fates: Object.fromEntries(rows.map((row) => [row, fateOf(pairs.get(row))])),
      nExported: data.nExported,
      leftOut: data.leftOut,
      names: data.names.map((_, cluster) => RECORDS.names.get(cluster)),
      dropped: [...members.keys()].filter((cluster) => isDropped(members[cluster])),
      warnings: warnings(),
      // Only this source has the rest.
      nUncounted: changedRows.size,
      hasDecisions: changes.decisions.length > 0,
      hasNames: changedNames.size > 0,
      unsaved: Object.keys(changes).filter((kind) => changes[kind].some(({ savedIn }) => !savedIn)),
    };
  },

  // Returns the `step` for `revert`, the `count` of things changed, and how many rows were spared or had a decision replaced.
  change({ rows, filters, seen, cluster, action, name, values, column, level }) {
    readChanges();
    if (values) return setCells(values.map(([row, ...cell]) => [pairs.get(row), ...cell]));
    if (column !== undefined) return acceptSuggestions(column, level);
    if (rows) return decideOn(rows.map(([row, ...decision]) => [pairs.get(row), ...decision]));
    if (filters) return decideOnAll(seen, action, filters);
    if (name === undefined) return decideOnCluster(cluster, action);
    const step = applyChanges("names", [[cluster, name || data.names[cluster]]]);
    return { step, count: step.edits.length };
  },

  // What has been changed again since is spared. Returns the step that reverts this one in turn.
  revert({ kind, edits }) {
    readChanges();
    const intact = edits.filter(([key, , after]) => isSame(RECORDS[kind].get(key), after));
    if (!intact.length) throw new StaleStep(edits.length ? "It has been changed again since." : "It changed nothing.");
    return { step: applyChanges(kind, intact.map(([key, before]) => [key, before])), nSpared: edits.length - intact.length };
  },
};

function save(kind) {
  inTurn(async () => {
    readChanges();
    const nChanges = kind === "names" ? changedNames.size : changedRows.size + changedValues.size;
    if (!nChanges) return say("You have changed nothing here, so there is nothing to save.");
    say(`Put ${saveChanges(kind)} from your downloads into the results folder, or send it to whoever has that. It adds to what is there.`);
    await showState();
  });
}

one("#save").addEventListener("click", () => save("decisions"));
one("#save-names").addEventListener("click", () => save("names"));
addEventListener("storage", ({ key }) => {
  if (key !== storageKey("changes")) return;
  readChanges();
  inTurn(showState);
});
