// Offline: what the user has changed in this browser, laid over what the folder held when the report was written.
//
// The browser never stores the folder's own decisions. It keeps a change until that has been saved and the report has
// been written again. From then on the folder alone says what is decided.

// A report that is written again is a new edition even if it says the same, as when all that was saved has been removed.
data.version += `:${Date.parse(document.lastModified)}`;

const NO_DECISION = { action: "", text: "", via: "" };
const inFolder = new Map(data.decided.map(([digest, action, text, via]) => [digest, { action, text, via }]));
// A value goes by its row's digest and its column's name.
const cellKey = (digest, column) => JSON.stringify([digest, column]);
const valuesInFolder = new Map(data.corrected.map(([digest, column, value]) => [cellKey(digest, column), value]));
const others = (data.others ?? []).map(([id, digest, cluster]) => ({ id, digest, cluster }));
// By digest, every row whose id the page has.
const known = new Map([...data.pairs, ...others].map((item) => [item.digest, item]));

// By digest: {id, action, text, via, seen, sent, savedIn}. `seen` is the folder's action at the time of the change, `sent`
// the actions in this browser's earlier files, and `savedIn` the edition of the report that saved it.
let changedRows = new Map();
// By cluster: {name, isSent, savedIn}.
let changedNames = new Map();
// By `cellKey`: {id, value, seen, sent, savedIn}. `seen` is the folder's value, and `sent` the last that was saved.
let changedValues = new Map();
let isRemembered = true;

const isSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);

// Each kind of thing that can be changed, by its key.
const RECORDS = {
  decisions: {
    get(digest) {
      const { action, text, via } = changedRows.get(digest) ?? inFolder.get(digest) ?? NO_DECISION;
      return { action, text, via };
    },
    set(digest, decision) {
      const earlier = changedRows.get(digest);
      const original = inFolder.get(digest) ?? NO_DECISION;
      const sent = earlier?.sent ?? [];
      const id = known.get(digest)?.id ?? earlier?.id;
      if (isSame(decision, original) && !sent.length) changedRows.delete(digest);
      else changedRows.set(digest, { ...decision, id, seen: original.action, sent });
    },
  },
  values: {
    get: (key) => changedValues.get(key)?.value ?? valuesInFolder.get(key) ?? "",
    set(key, value) {
      const earlier = changedValues.get(key);
      const seen = valuesInFolder.get(key) ?? "";
      const id = known.get(JSON.parse(key)[0])?.id ?? earlier?.id;
      if (value === seen && !earlier?.sent) changedValues.delete(key);
      else changedValues.set(key, { id, value, seen, sent: earlier?.sent });
    },
  },
  names: {
    get: (cluster) => changedNames.get(cluster)?.name || data.names[cluster],
    set(cluster, name) {
      const isSent = changedNames.get(cluster)?.isSent;
      if (name === data.names[cluster] && !isSent) changedNames.delete(cluster);
      else changedNames.set(cluster, { name, isSent });
    },
  },
};

// Another tab may have changed them.
function readChanges() {
  const stored = isRemembered && recall("localStorage", "changes");
  if (!stored) return;
  changedRows = new Map(stored.rows);
  changedValues = new Map(stored.values);
  // Another run may number its clusters otherwise.
  changedNames = new Map(stored.run === data.run ? stored.names : []);
}

function writeChanges() {
  const changes = { run: data.run, rows: [...changedRows], values: [...changedValues], names: [...changedNames] };
  isRemembered = remember("localStorage", "changes", changes);
}

// `wanted` has [key, value] for things of one kind. Returns the step, which has [key, before, after] for those that changed.
function applyChanges(kind, wanted) {
  const edits = wanted.map(([key, value]) => [key, RECORDS[kind].get(key), value]).filter(([, before, after]) => !isSame(before, after));
  for (const [key, , after] of edits) RECORDS[kind].set(key, after);
  writeChanges();
  return { kind, edits };
}

// Reports of format versions 2 and 3 stored all the decisions by id. Those that were never saved are nowhere else.
function migrateChanges() {
  const stored = recall("localStorage", "review");
  if (!stored) return;
  const byId = new Map([...known.values()].map((item) => [item.id, item]));
  for (const [id, { action, text = "", on, withCluster }] of stored.isSaved ? [] : (stored.decisions ?? [])) {
    const item = byId.get(id);
    // Version 2 noted the end of the file's name and the start of the text, in place of a digest.
    const excerpt = `${(item?.file ?? "").slice(-24)}|${(item?.text ?? "").slice(0, 24)}`;
    const digest = !on || on === excerpt ? item?.digest : on;
    if (!digest || digest.includes("|")) continue;
    changedRows.set(digest, { id, action, text, via: withCluster ? "cluster" : "", seen: "", sent: [] });
  }
  if (stored.run === data.run && !stored.areNamesSaved) for (const [cluster, name] of stored.names ?? []) RECORDS.names.set(cluster, name);
  writeChanges();
  if (isRemembered) remember("localStorage", "review", null);
}

// Returns how many saved decisions the folder turned out not to have.
function forgetSettledChanges() {
  const isOutdated = ({ savedIn }) => savedIn && savedIn !== data.version;
  let nMissing = 0;
  for (const [digest, change] of changedRows) {
    const { action, text } = inFolder.get(digest) ?? NO_DECISION;
    const isInFolder = action === change.action && text === change.text;
    if (isOutdated(change) && !isInFolder) nMissing += 1;
    if (isOutdated(change) || (isInFolder && !change.sent.length)) changedRows.delete(digest);
  }
  for (const [key, change] of changedValues) {
    const isInFolder = (valuesInFolder.get(key) ?? "") === change.value;
    if (isOutdated(change) && !isInFolder) nMissing += 1;
    if (isOutdated(change) || (isInFolder && !change.sent)) changedValues.delete(key);
  }
  for (const [cluster, change] of changedNames) if (isOutdated(change)) changedNames.delete(cluster);
  writeChanges();
  return nMissing;
}

// A line that withdraws a value names the value that goes.
function valueLineToSave(key, { id, value, seen, sent }, columns) {
  const [digest, column] = JSON.parse(key);
  const cells = columns.map((name) => (name === column ? value || seen || sent : ""));
  return [known.get(digest)?.id ?? id, value ? "fix" : "clear", "", digest, seen || sent ? "fix" : "", "", ...cells];
}

// Each file holds all of this browser's changes, so the latest is enough. Returns its name.
function saveChanges(kind) {
  const lines = [];
  if (kind === "names") {
    lines.push(["cluster", "name"]);
    for (const [cluster, change] of changedNames) {
      lines.push([String(cluster), change.name]);
      Object.assign(change, { isSent: true, savedIn: data.version });
    }
  } else {
    const columns = [...new Set([...changedValues.keys()].map((key) => JSON.parse(key)[1]))];
    const headingOf = (name) => data.columns.find((column) => column.name === name)?.heading ?? name;
    lines.push(["id", "action", "text", "digest", "replaces", "via", ...columns.map(headingOf)]);
    for (const [digest, change] of changedRows) {
      const action = change.action || "clear";
      const replaces = new Set([change.seen, ...change.sent].filter(Boolean));
      lines.push([known.get(digest)?.id ?? change.id, action, change.text, digest, [...replaces].join(" "), change.via, ...columns.map(() => "")]);
      Object.assign(change, { sent: [...new Set([...change.sent, action])], savedIn: data.version });
    }
    for (const [key, change] of changedValues) {
      lines.push(valueLineToSave(key, change, columns));
      Object.assign(change, { sent: change.value || change.seen || change.sent, savedIn: data.version });
    }
  }
  writeChanges();
  return downloadCsv(kind === "names" ? "cluster_names" : "decisions", lines);
}
