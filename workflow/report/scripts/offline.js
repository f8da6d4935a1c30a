// The source of rows for report.html: those that the file holds. served.js has the same functions.

const byRows = (rows) => rows.map((row) => pairs.get(row));
const LISTED = {
  suspects: byRows(data.suspects),
  junk: [...new Set([...byRows(data.marked), ...data.pairs.filter((pair) => pair.issues)])],
  browse: data.pairs,
  map: data.pairs,
  skipped: data.skipped,
};
const exportedByDefault = exportedIds(new Map()).size;
let exported = exportedIds(decisions);

// Only an item's own words: not its folder, its reason, nor the text that is suggested for it.
const haystack = (item) =>
  (item.haystack ??= folded([`id ${item.id}`, item.file?.split(/[\\/]/).pop(), item.label, item.text].join(" | ")));

function matching(filters) {
  const patterns = searchPatterns(filters.words ?? "");
  const [low, high] = (filters.trust ?? "").split("-").map(Number);
  const kinds = { flagged: (item) => item.isFlagged && !item.isJunk && !item.isTwin, junk: (item) => item.isJunk };
  const fates = { none: (id) => !decisions.has(id), exported: (id) => exported.has(id), out: (id) => !exported.has(id) };
  const tests = {
    cluster: (item) => item.cluster === Number(filters.cluster),
    issue: kinds[filters.issue] ?? ((item) => item.issues?.includes(filters.issue)),
    trust: (item) => item.trust >= low && item.trust < high,
    decision: ({ id }) => fates[filters.decision]?.(id) ?? decisions.get(id)?.action === filters.decision,
    group: (item) => item.group === filters.group,
    words: (item) => hasAll(patterns, haystack(item)),
  };
  const asked = Object.keys(tests).filter((name) => filters[name]);
  return (item) => asked.every((name) => tests[name](item));
}

function takeBack(from, to) {
  const step = steps[from].pop();
  if (step) steps[to].push(apply(step));
  store();
  exported = exportedIds(decisions);
  return step?.note;
}

const source = {
  isServed: false,

  // Up to `count` items of a list, and how many it has from there on. They start after the item `after`.
  find(list, filters, count, after) {
    const items = LISTED[list].slice(LISTED[list].indexOf(after) + 1).filter(matching(filters));
    return { items: items.slice(0, count), left: items.length };
  },

  // All that decisions and names change. `fates` are of these rows.
  state(rows) {
    const tally = Object.fromEntries(Object.keys(DECIDED).map((action) => [action, 0]));
    for (const { action } of decisions.values()) tally[action]++;
    const isDropped = (ids) => ids.every((id) => decisions.has(id)) && ids.some((id) => decisions.get(id).action === "drop");
    const fateOf = ({ id }) => ({ ...decisions.get(id), isExported: exported.has(id) });
    const unsaved = [!isSaved.decisions && "decisions", !isSaved.names && "names"].filter(Boolean);
    return {
      tally,
      fates: Object.fromEntries(rows.map((row) => [row, fateOf(pairs.get(row))])),
      nExported: data.nExported + exported.size - exportedByDefault,
      isExact: [...decisions.keys()].every((id) => known.has(id)),
      names: data.names.map((name, cluster) => ownNames.get(cluster) ?? name),
      dropped: members.flatMap((ids, cluster) => (isDropped(ids) ? [cluster] : [])),
      canUndo: steps.undo.length > 0,
      canRedo: steps.redo.length > 0,
      unsaved,
      hasNames: ownNames.size > 0,
      warning: isRemembered ? "" : "This browser cannot remember your decisions. Save them before you leave.",
    };
  },

  // `note` says what was done, and comes back from `undo`. Returns how many things were set, and the lines passed over.
  change({ rows, filters, cluster, action, name, file }, note) {
    let [step, unfit] = [{}, []];
    if (rows) step.decisions = rows.map(([row, ...decision]) => decisionOn(pairs.get(row).id, ...decision));
    else if (filters) step.decisions = data.pairs.filter(matching(filters)).map(({ id }) => decisionOn(id, action));
    else if (name !== undefined) step.names = [[cluster, name && name !== data.names[cluster] ? name : null]];
    else if (cluster !== undefined) step = clusterStep(cluster, action);
    else [step, unfit] = fileStep(file);
    record({ ...step, note });
    exported = exportedIds(decisions);
    return { count: (step.decisions ?? step.names).length, isOfNames: Boolean(step.names), unfit };
  },

  undo: () => takeBack("undo", "redo"),
  redo: () => takeBack("redo", "undo"),

  save(kind) {
    const lines = [...decisions].map(([id, { action, text, on }]) => [id, action, text ?? "", known.get(id)?.digest ?? on ?? ""]);
    const names = [...ownNames].map(([cluster, name]) => [String(cluster), name]);
    if (kind === "names") downloadCsv("cluster_names.csv", [["cluster", "name"], ...names]);
    else downloadCsv("decisions.csv", [["id", "action", "text", "digest"], ...lines]);
    isSaved[kind] = true;
    store();
  },
};

// Another tab has the same report open, and this one would overwrite what was decided there.
addEventListener("storage", ({ key }) => key === `corregen:review:${location.pathname}` && location.reload());
