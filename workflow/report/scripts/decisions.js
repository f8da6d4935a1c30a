// Offline: what the user has decided. It is kept in the browser under this file's path, so it outlives a rerun.

const UNDO_STEPS = 100;

const others = (data.others ?? []).map(([id, digest, cluster, isOut]) => ({ id, digest, cluster, isOut }));
const known = new Map([...data.pairs, ...data.skipped, ...others].map((item) => [item.id, item]));
const members = data.names.map(() => []);
for (const { id, cluster } of known.values()) members[cluster]?.push(id);
const idsByDigest = new Map([...known.values()].map(({ id, digest }) => [digest, id]));

// The id that the content has now, if it may be in this run. Rows of equal content differ only after a dash.
function idOf(id, digest) {
  if (!digest) return !data.others || known.has(id) ? id : undefined;
  if (known.get(id)?.digest.split("-")[0] === digest.split("-")[0]) return id;
  return idsByDigest.get(digest) ?? (data.others || known.has(id) ? undefined : id);
}

// A page of format version 2 noted the end of the file's name and the start of the text, in place of a digest.
function withDigest([id, decision]) {
  if (!decision.on?.includes("|")) return [id, decision];
  const { file = "", text = "", digest } = known.get(id) ?? {};
  return [id, { ...decision, on: decision.on === `${file.slice(-24)}|${text.slice(0, 24)}` ? digest : "gone" }];
}

const decisionOn = (id, action, text, on) => [id, action ? { action, text: action === "fix" ? text : undefined, on: known.get(id)?.digest ?? on } : null];
const stored = recall("localStorage", "review") ?? {};
const isSameRun = stored.run === data.run;
const inFile = data.decided.map((line) => decisionOn(...line));
const inBrowser = (stored.decisions ?? []).map(withDigest).map(([id, own]) => [idOf(id, own.on), own]).filter(([id]) => id !== undefined);
// By id: {action, text, on, withCluster}, where `on` is the digest of the content that it was made on.
// Where the folder's file has changed, it is the newer, unless the browser has decisions that were never saved.
const decisions = new Map(isSameRun && stored.file === data.file ? inBrowser : stored.isSaved ? [...inBrowser, ...inFile] : [...inFile, ...inBrowser]);
// By cluster. Another run may number its clusters otherwise.
const ownNames = new Map(isSameRun ? stored.names : []);
// Each step says how to take something back, and what that was.
const steps = (isSameRun && stored.steps) || { undo: [], redo: [] };
const isSaved = { decisions: stored.isSaved ?? true, names: !isSameRun || (stored.areNamesSaved ?? !ownNames.size) };
let isRemembered = true;

function store() {
  const review = { run: data.run, file: data.file, decisions: [...decisions], names: [...ownNames], steps };
  isRemembered = remember("localStorage", "review", { ...review, isSaved: isSaved.decisions, areNamesSaved: isSaved.names });
}

// A step has lists of [key, value]; null removes the key. Returns the step that undoes it.
function apply(step) {
  const set = (map, kind) =>
    (step[kind] ?? []).map(([key, value]) => {
      const before = [key, map.get(key) ?? null];
      if (value === null) map.delete(key);
      else map.set(key, value);
      isSaved[kind] = false;
      return before;
    });
  return { ...step, decisions: set(decisions, "decisions"), names: set(ownNames, "names") };
}

function record(step) {
  steps.undo = [...steps.undo, apply(step)].slice(-UNDO_STEPS);
  steps.redo = [];
  store();
}

// The ids that the export would write. corregen/checks/policy.py is the rule, and a test holds the two together.
function exportedIds(decided) {
  const isOut = (id, byDefault) => (decided.has(id) ? ["drop", "wrong"].includes(decided.get(id).action) : byDefault);
  const ids = new Set([...known.values()].filter((item) => item.cluster !== undefined && !isOut(item.id, item.isOut)).map(({ id }) => id));
  // Of a set of copies, the best that can stay does so. The others stay only by a decision.
  for (const copies of data.copies) {
    const [best, ...spare] = copies.filter(([id, byDefault]) => !isOut(id, byDefault) && decided.get(id)?.action !== "fix");
    for (const [id] of copies) if (!known.has(id) && (id === best?.[0] || (decided.has(id) && !isOut(id)))) ids.add(id);
    for (const [id] of spare) if (!decided.has(id)) ids.delete(id);
  }
  return ids;
}

// A pair's own decision wins over its cluster's.
function clusterStep(cluster, action) {
  const withCluster = members[cluster].filter((id) => decisions.get(id)?.withCluster);
  const dropped = withCluster.length ? withCluster : members[cluster].filter((id) => decisions.get(id)?.action === "drop");
  if (!action) return { decisions: dropped.map((id) => [id, null]) };
  return { decisions: members[cluster].filter((id) => !decisions.has(id)).map((id) => [id, { ...decisionOn(id, action)[1], withCluster: true }]) };
}

// What a file of decisions or of names adds, and the lines that fit no row. It throws if a line is at fault.
function fileStep(content) {
  const [rows, names] = [readTable(content, ["id", "action"]), readTable(content, ["cluster", "name"])];
  if (!rows && !names) throw new Error("its first line must be id,action,text or cluster,name");
  const [entries, unfit] = [new Map(), []];
  for (const row of rows ?? names) {
    const entry = rows ? decisionIn(row) : nameIn(row);
    if (!entry) unfit.push(row.line);
    else if (entry[1] === "") continue;
    else if (entries.has(entry[0]) && JSON.stringify(entries.get(entry[0])) !== JSON.stringify(entry[1]))
      throw new Error(`line ${row.line} contradicts an earlier line on "${entry[0]}"; keep one`);
    else entries.set(...entry);
  }
  return [{ [rows ? "decisions" : "names"]: [...entries] }, unfit];
}

function decisionIn({ id: given, action: written, text = "", digest: noted = "", line }) {
  const [digest, action] = [noted, written].map((cell) => cell.trim().toLowerCase());
  const id = idOf(known.has(given) ? given : given.trim(), digest);
  if (!Object.hasOwn(DECIDED, action)) throw new Error(`line ${line} has the action "${written}", not keep, drop, wrong or fix`);
  if (action === "fix" && !text.trim()) throw new Error(`line ${line} is a fix without a text`);
  if (id === undefined && digest) return null;
  if (id === undefined) throw new Error(`line ${line} has the id "${given}", which is not in this run`);
  const item = known.get(id);
  if (item && item.cluster === undefined && ["keep", "fix"].includes(action)) throw new Error(`line ${line} keeps "${id}", which could not be read`);
  if (action === "keep" && text.trim() && item?.row !== undefined && !item.isCut && text.trim() !== item.text?.trim())
    throw new Error(`line ${line} is a keep with a text; make it a fix, or clear the text`);
  return decisionOn(id, action, text, digest);
}

function nameIn({ cluster, name, line }) {
  if (!/^\d+$/.test(cluster.trim())) throw new Error(`line ${line} has "${cluster}", which is not a cluster's number`);
  return [Number(cluster), name.trim()];
}
