// What the user has decided, and its history. It is kept in the browser under this file's path, by id, so it outlives a rerun.

const ACTIONS = ["keep", "drop", "fix"];
const UNDO_STEPS = 100;

const members = data.names.map((_, cluster) => [...(data.otherIds?.[cluster] ?? [])]);
for (const pair of data.pairs) members[pair.cluster].push(pair.id);
const knownIds = new Set([...members.flat(), ...data.skipped.map(({ id }) => id)]);
const mayExist = (id) => !data.otherIds || knownIds.has(id);

// Another crawl may be written to this folder with the same ids, so a decision notes the pair that it was made on.
function fingerprint(id) {
  const pair = pairsById.get(id);
  return pair && `${(pair.file ?? "").slice(-24)}|${(pair.text ?? "").slice(0, 24)}`;
}
const stillApplies = ([id, { on }]) => mayExist(id) && (!on || !pairsById.has(id) || on === fingerprint(id));

const stored = recall("localStorage", "review") ?? {};
const isSameRun = stored.run === data.run;
// By id: {action, text, on, withCluster}.
const decisions = new Map((stored.decisions ?? []).filter(stillApplies));
// By cluster. Another run may number its clusters otherwise.
const ownNames = new Map(isSameRun ? stored.names : []);
const undoSteps = isSameRun ? stored.undoSteps : [];
let isSaved = stored.isSaved ?? true;
let isRemembered = true;

const nameOf = (cluster) => ownNames.get(cluster) ?? data.names[cluster];
const isDropped = (cluster) => members[cluster].some((id) => decisions.get(id)?.withCluster);

// A step has lists of [key, value]; null removes the key. Returns the step that undoes it.
function apply(step) {
  const set = (map, entries = []) =>
    entries.map(([key, value]) => {
      const before = [key, map.get(key) ?? null];
      if (value === null) map.delete(key);
      else map.set(key, value);
      return before;
    });
  return { decisions: set(decisions, step.decisions), names: set(ownNames, step.names) };
}

function store(saved) {
  isSaved = saved;
  const review = { run: data.run, decisions: [...decisions], names: [...ownNames], undoSteps, isSaved };
  isRemembered = remember("localStorage", "review", review);
  document.dispatchEvent(new Event("decided"));
}

function change(step) {
  undoSteps.push(apply(step));
  undoSteps.splice(0, undoSteps.length - UNDO_STEPS);
  store(false);
}

// Returns the id of the one pair that was changed, if there is one.
function undo() {
  const step = undoSteps.pop();
  if (!step) return undefined;
  apply(step);
  store(false);
  return step.decisions.length === 1 ? step.decisions[0][0] : undefined;
}

const decision = (id, action, text) => [id, { action, text, on: fingerprint(id) }];
const decide = (id, action, text) => change({ decisions: [decision(id, action, text)] });
const rename = (cluster, name) => change({ names: [[cluster, name && name !== data.names[cluster] ? name : null]] });

// A pair's own decision wins over its cluster's.
function dropOrRestore(cluster) {
  const ids = members[cluster].filter((id) => decisions.get(id)?.withCluster ?? !decisions.has(id));
  const value = isDropped(cluster) ? null : { action: "drop", withCluster: true };
  change({ decisions: ids.map((id) => [id, value && { ...value, on: fingerprint(id) }]) });
}

function saveDecisions() {
  const rows = [...decisions].map(([id, { action, text }]) => [id, action, text ?? ""]);
  downloadCsv("decisions.csv", [["id", "action", "text"], ...rows]);
  store(true);
}

function saveNames() {
  const rows = [...ownNames].map(([cluster, name]) => [String(cluster), name]);
  downloadCsv("cluster_names.csv", [["cluster", "name"], ...rows]);
}

// Adds a file's decisions to those made here, or throws and adds none. Returns their number.
function loadDecisions(content) {
  const [header, ...rows] = parseCsv(content);
  const columns = ["id", "action", "text"].map((name) => header?.cells.findIndex((cell) => cell.trim().toLowerCase() === name));
  if (!(columns[0] >= 0 && columns[1] >= 0)) throw new Error("its first line must be id,action,text");
  const loaded = rows.map(({ line, cells }) => {
    const [id, written, text] = columns.map((column) => cells[column] ?? "");
    const action = written.trim().toLowerCase();
    if (cells.slice(header.cells.length).some(Boolean)) throw new Error(`line ${line} has too many cells; put its text in quotation marks`);
    if (!mayExist(id)) throw new Error(`line ${line} has the id "${id}", which is not in this run`);
    if (!ACTIONS.includes(action)) throw new Error(`line ${line} has the action "${written}", not keep, drop or fix`);
    if (action === "fix" && !text.trim()) throw new Error(`line ${line} is a fix without a text`);
    return decision(id, action, action === "fix" ? text : undefined);
  });
  const entries = new Map(loaded);
  change({ decisions: [...entries] });
  return entries.size;
}
