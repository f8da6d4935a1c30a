// The source of rows for `corregen review`: all of the folder's. offline.js says what each function gives.

// This tab's own steps, which the server holds by number.
const steps = recall("sessionStorage", `steps:${data.version}`) ?? { undo: [], redo: [] };

async function ask(path, question = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...question, version: data.version }) };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Error("The server does not answer, so nothing more is saved. Start corregen review again, and open its address.");
  });
  if (response.status === 409) location.reload();
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  for (const pair of answer.pairs ?? []) pairs.set(pair.row, pair);
  return answer;
}

async function takeBack(from, to) {
  const step = steps[from].at(-1);
  if (!step) return undefined;
  const { number } = await ask("revert", { number: step.number });
  steps[to].push({ ...steps[from].pop(), number });
  remember("sessionStorage", `steps:${data.version}`, steps);
  return step.note;
}

const source = {
  isServed: true,
  pictureOf: ({ row }, side) => `picture/${row}?side=${side}&version=${data.version}`,

  async find(list, filters, count, after) {
    const { rows, left } = await ask("find", { list, filters, count, after: after?.row });
    return { items: rows.map((row) => pairs.get(row)), left };
  },

  async state(rows) {
    return { ...(await ask("state", { rows })), canUndo: steps.undo.length > 0, canRedo: steps.redo.length > 0, unsaved: [], isExact: true };
  },

  async change(request, note) {
    const answer = await ask("change", request);
    steps.undo.push({ number: answer.number, note });
    steps.redo = [];
    remember("sessionStorage", `steps:${data.version}`, steps);
    return answer;
  },

  undo: () => takeBack("undo", "redo"),
  redo: () => takeBack("redo", "undo"),
};

// Another tab, or an editor, may have changed the decisions meanwhile.
addEventListener("focus", () => inTurn(showState));

one("#learn").addEventListener("click", () =>
  inTurn(async () => {
    say("Learning from your decisions…");
    const { said, version } = await ask("learn");
    if (version === data.version) return say(said);
    remember("sessionStorage", "greeting", said);
    remember("sessionStorage", "place", null);
    location.reload();
  }),
);

// Her own columns are read from her input, which is done only if she asks for them.
one("#more").addEventListener("toggle", () =>
  inTurn(async () => {
    if (one("#column").length > 1) return;
    const { columns } = await ask("columns");
    one("#column").append(...Object.keys(columns).map((name) => new Option(name, name)));
    const offer = () => one("#values").replaceChildren(...(columns[one("#column").value] ?? []).map((value) => new Option(value)));
    one("#column").addEventListener("change", offer);
    one("#column").value = filters.column ?? "";
    offer();
  }),
);
