// What the user has decided, and its history. It is kept in the browser under this file's path, so it outlives a rerun.

const ACTIONS = ["keep", "drop", "fix"];
const UNDO_STEPS = 100;

const known = [...data.pairs, ...data.skipped, ...(data.others ?? []).map(([id, digest, cluster]) => ({ id, digest, cluster }))];
const members = data.names.map(() => []);
for (const { id, cluster } of known) members[cluster]?.push(id);
const digests = new Map(known.map(({ id, digest }) => [id, digest]));
const idsByDigest = new Map(known.map(({ id, digest }) => [digest, id]));
const mayExist = (id) => !data.others || digests.has(id);

// The id that the content has now, if it may be in this run. Rows of equal content differ only after a dash.
function idOf(id, digest) {
  if (!digest) return mayExist(id) ? id : undefined;
  if (digests.get(id)?.split("-")[0] === digest.split("-")[0]) return id;
  return idsByDigest.get(digest) ?? (data.others || digests.has(id) ? undefined : id);
}

// A page of format version 2 noted the end of the file's name and the start of the text, in place of a digest.
function withDigest([id, made]) {
  if (!made.on?.includes("|")) return [id, made];
  const { file = "", text = "", digest } = pairsById.get(id) ?? {};
  return [id, { ...made, on: made.on === `${file.slice(-24)}|${text.slice(0, 24)}` ? digest : "gone" }];
}

const stored = recall("localStorage", "review") ?? {};
const isSameRun = stored.run === data.run;
const inFile = data.decided.map(([id, action, text, on]) => [id, { action, text: action === "fix" ? text : undefined, on }]);
const followed = (stored.decisions ?? []).map(withDigest).map(([id, made]) => [idOf(id, made.on), made]);
// By id: {action, text, on, withCluster}, where `on` is the digest of the content that it was made on.
const decisions = new Map([...(isSameRun ? [] : inFile), ...followed.filter(([id]) => id !== undefined)]);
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

const decision = (id, action, text, on) => [id, { action, text, on: digests.get(id) ?? on }];
const decide = (id, action, text) => change({ decisions: [decision(id, action, text)] });
const rename = (cluster, name) => change({ names: [[cluster, name && name !== data.names[cluster] ? name : null]] });

// A pair's own decision wins over its cluster's.
function dropOrRestore(cluster) {
  const ids = members[cluster].filter((id) => decisions.get(id)?.withCluster ?? !decisions.has(id));
  const value = isDropped(cluster) ? null : { action: "drop", withCluster: true };
  change({ decisions: ids.map((id) => [id, value && { ...value, on: digests.get(id) }]) });
}

function saveDecisions() {
  const rows = [...decisions].map(([id, { action, text, on }]) => [id, action, text ?? "", digests.get(id) ?? on ?? ""]);
  downloadCsv("decisions.csv", [["id", "action", "text", "digest"], ...rows]);
  store(true);
}

function saveNames() {
  const rows = [...ownNames].map(([cluster, name]) => [String(cluster), name]);
  downloadCsv("cluster_names.csv", [["cluster", "name"], ...rows]);
}

// Adds a file's decisions to those made here, or throws and adds none. Returns their number, and the lines that fit no row.
function loadDecisions(content) {
  const [header, ...rows] = parseCsv(content);
  const columns = ["id", "action", "text", "digest"].map((name) => header?.cells.findIndex((cell) => cell.trim().toLowerCase() === name));
  if (!(columns[0] >= 0 && columns[1] >= 0)) throw new Error("its first line must be id,action,text");
  const loaded = rows.map(({ line, cells }) => {
    const [given, written, text, noted] = columns.map((column) => cells[column] ?? "");
    const digest = noted.trim().toLowerCase();
    const id = idOf(given, digest);
    const action = written.trim().toLowerCase();
    if (cells.slice(header.cells.length).some(Boolean)) throw new Error(`line ${line} has too many cells; put its text in quotation marks`);
    if (id === undefined && !digest) throw new Error(`line ${line} has the id "${given}", which is not in this run`);
    if (!ACTIONS.includes(action)) throw new Error(`line ${line} has the action "${written}", not keep, drop or fix`);
    if (action === "fix" && !text.trim()) throw new Error(`line ${line} is a fix without a text`);
    if (action === "keep" && text.trim() && text.trim() !== pairsById.get(id)?.text) throw new Error(`line ${line} is a keep with a text; make it a fix, or clear the text`);
    return decision(id, action, action === "fix" ? text : undefined, digest);
  });
  const entries = new Map(loaded.filter(([id]) => id !== undefined));
  change({ decisions: [...entries] });
  return [entries.size, rows.filter((_, place) => loaded[place][0] === undefined).map(({ line }) => line)];
}
