// The source of rows for `corregen review`: all of the folder's. offline.js says what each function gives.

let isReloading = false;

// The queue stops for good, since a row's number may mean another row in the new results.
function reloadWith(greeting) {
  remember("sessionStorage", "greeting", greeting);
  isReloading = true;
  location.reload();
  return new Promise(() => {});
}

async function ask(path, question = {}) {
  const body = JSON.stringify({ ...question, version: data.version });
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    answer = await response.json();
  } catch {
    throw new Error("The server does not answer. If it has stopped, start corregen review again, and open its address.");
  }
  if (response.status === 409) await reloadWith(`The results were written again.${nSaving ? " Your last step was not saved." : ""}`);
  if (response.status === 410) throw new StaleStep(answer.error);
  if (!response.ok) throw new Error(answer.error);
  for (const pair of answer.pairs ?? []) pairs.set(pair.row, pair);
  // The server holds the steps, by number.
  return { ...answer, step: answer.number };
}

const source = {
  isServed: true,
  imageOf: ({ row }, side) => `thumbnail/${row}?side=${side}&version=${data.version}`,

  async find(list, filters, count, after) {
    const { rows, scores, left, seen } = await ask("find", { list, filters, count, after: after?.row });
    return { items: rows.map((row, place) => ({ ...pairs.get(row), score: scores?.[place] })), left, seen };
  },

  state: (rows) => ask("state", { rows }),
  change: (request) => ask("change", request),
  revert: (number) => ask("revert", { number }),
};

// Another tab, or an editor, may have changed the decisions meanwhile.
addEventListener("focus", () => inTurn(showState));
addEventListener("beforeunload", (event) => nSaving && !isReloading && event.preventDefault());

one("#learn").addEventListener("click", () => {
  // A decision that was queued behind this would be lost with the reload.
  const frozen = all("main, #pair-dialog ul, #review button");
  for (const part of frozen) part.inert = true;
  leadTo(async () => {
    try {
      const { said, version } = await ask("learn");
      if (version !== data.version) await reloadWith(said);
      say(said);
    } finally {
      for (const part of frozen) part.inert = false;
    }
  }, "Learning from your decisions…");
});

function describeLoading({ count, isOfNames, nSpared, notes }) {
  const spared = nSpared ? [`${shown(nSpared)} in the file differ from yours, and yours stay. To take those, clear yours and load it again.`] : [];
  return [`Loaded ${counted(count, isOfNames ? "name" : "decision")}.`, ...spared, ...notes].join(" ");
}

one("#load").addEventListener("click", () => one("#file").click());
one("#file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  const bytes = await file.arrayBuffer();
  target.value = "";
  let content;
  try {
    content = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return say(`${file.name} was not loaded: save it as UTF-8.`);
  }
  change({ file: content }, { what: `loading ${file.name}` }, describeLoading);
});

// The input's other columns are read only when they are asked for.
async function offerColumns() {
  const choice = one("#column");
  if (choice.length > 1) return;
  const { columns } = await ask("columns");
  const offerValues = () => one("#column-values").replaceChildren(...(columns[choice.value] ?? []).map((value) => new Option(value)));
  choice.append(...Object.keys(columns).map((name) => new Option(name, name)));
  choice.addEventListener("change", offerValues);
  choice.value = filters.column ?? "";
  offerValues();
}

one("#more").addEventListener("toggle", () => inTurn(offerColumns, "Reading your columns…"));
