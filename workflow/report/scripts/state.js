// All that decisions and names change comes from `source.state`, and is drawn here.

let state = { names: data.names, fates: {}, dropped: [] };
// By row, how many of its decisions are on their way to the source.
const saving = new Map();
// The rows whose last decision did not arrive.
const notSaved = new Set();

const drawnPairs = () => all(".suspect, .tile[data-row]");

// `moreRows` are about to be drawn.
async function showState(moreRows = []) {
  const rows = new Set([...drawnPairs().map((item) => pairOf(item).row), ...moreRows]);
  state = await source.state([...rows]);
  drawnPairs().forEach(refreshed);
  showClusters();
  showCounts();
  showWarnings();
  showSteps();
}

function showClusters() {
  for (const { element, cluster } of clusterCards) {
    const isDropped = state.dropped.includes(cluster);
    element.dataset.action = isDropped ? "drop" : "";
    one("[data-drop]", element).textContent = isDropped ? "Restore" : "Drop all";
    one(".chip", element).textContent = clusterTitle(cluster);
  }
  for (const element of all("[data-title]")) element.textContent = clusterTitle(Number(element.dataset.title));
  placeNames();
}

function showCounts() {
  const { tally, nValues, nExported, leftOut, nUncounted, unsaved = [] } = state;
  const counts = Object.entries(DECIDED).filter(([action]) => tally[action]).map(([action, word]) => `${shown(tally[action])} ${word.toLowerCase()}`);
  if (nValues) counts.push(`${counted(nValues, "value")} set`);
  const reminder = unsaved.length ? ` · ${unsaved.join(" and ")} not saved yet` : "";
  const before = nUncounted ? `before your ${counted(nUncounted, "change")} here` : "";
  one("#tally").textContent = `${counts.join(", ") || "No decisions yet"}${reminder}`;
  one("#count").textContent = `${shown(nExported)} of ${shown(data.nRows)} ${before ? `to export ${before}` : "will be exported"}`;
  one(".to-export b").textContent = shown(nExported);
  one(".to-export small").textContent = before || "with your decisions";
  const causes = `Left out of the export${before ? `, ${before}` : ""}: ${leftOut.join(", ") || "nothing"}.`;
  one("#left-out").textContent = before ? `${causes} Once you have saved, corregen export gives the new counts.` : causes;
  if (source.isServed) return;
  one("#save").disabled = !state.hasDecisions;
  one("#save-names").hidden = !state.hasNames;
}

function showWarnings() {
  const [first, ...rest] = state.warnings;
  one("#warnings").hidden = !first;
  one("#warnings summary").textContent = rest.length ? `${state.warnings.length} warnings. ${first}` : (first ?? "");
  one("#warnings ul").replaceChildren(...rest.map((warning) => made("li", { textContent: warning })));
}
