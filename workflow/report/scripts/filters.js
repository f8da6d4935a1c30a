// The search box and the other filters. They survive a reload.

const search = one("#search");
const controls = all("[data-filter]");
// By name, those that are set. The box gives `words` or `meaning`, and `like` is a row.
let filters = {};

const isFiltered = () => Object.keys(filters).some((name) => name !== "column");

function setFilters(changes) {
  filters = Object.fromEntries(Object.entries({ ...filters, ...changes }).filter(([, value]) => value));
  for (const control of controls) control.value = filters[control.dataset.filter] ?? "";
  if ((filters.words ?? filters.meaning ?? "") !== search.value.trim()) search.value = filters.words ?? filters.meaning ?? "";
  for (const button of all("[data-issue]")) button.setAttribute("aria-pressed", button.dataset.issue === filters.issue);
  remember("sessionStorage", "filters", { run: data.run, filters });
}

const noFilters = () => Object.fromEntries(Object.keys(filters).map((name) => [name, ""]));

// `counts` says, by list, how many items to show at least.
async function showFound(counts = {}) {
  const asked = filters;
  const found = await Promise.all(lists.map((list) => list.find(Math.max(list.step, counts[list.name] ?? 0))));
  const lit = await source.find("map", asked, Number.MAX_SAFE_INTEGER);
  // The lists change their lengths, which would otherwise carry the reader to another section.
  const edge = one("nav").getBoundingClientRect().bottom;
  const section = one("nav").getBoundingClientRect().top < 1 && all("section").find((own) => own.getBoundingClientRect().bottom > edge + 40);
  const top = section && section.getBoundingClientRect().top;
  lists.forEach((list, place) => list.show(found[place]));
  lightDots(new Set(lit.items.map(({ row }) => row)));
  const nPairs = lists.find(({ name }) => name === "browse").total;
  one("#clear").hidden = one("#found").hidden = !isFiltered();
  one("#found").replaceChildren(...foundLinks());
  one("#results").hidden = !isFiltered() || !nPairs;
  one("#results span").textContent = `${nPairs > 1 ? "All " : ""}${counted(nPairs, "result")}:`;
  if (section) scrollBy(0, section.getBoundingClientRect().top - top);
  if (section && section.getBoundingClientRect().bottom < edge + 40) section.scrollIntoView();
  await showState();
}

function foundLinks() {
  const links = lists.filter(({ name, total }) => total && (name !== "clusters" || filters.words || filters.cluster)).map(({ name, total, noun, plural }) => made("a", { href: `#${name}`, textContent: counted(total, noun, plural) }));
  const lead = filters.like ? `Most like ${shownId(pairs.get(Number(filters.like)) ?? { id: "your pair" })}: ` : filters.meaning ? "Nearest in meaning: " : "Found: ";
  const isPartial = !source.isServed && data.pairs.length < data.nPairs;
  const part = ` This file holds only ${shown(data.pairs.length)} of the ${shown(data.nPairs)} pairs; corregen review searches them all.`;
  return [...(links.length ? [lead, ...links] : ["Nothing matches."]), isPartial ? part : ""];
}

// Typing sets the filters many times, and only the last is worth showing.
function filterBy(changes, section) {
  setFilters(changes);
  const asked = filters;
  inTurn(async () => {
    if (asked !== filters) return;
    say("");
    await showFound();
    section?.scrollIntoView();
  });
}

function searchFor(isEntered) {
  const [text, byMeaning] = [search.value.trim(), one("#mode")?.value === "meaning"];
  if (!byMeaning) filterBy({ words: text, meaning: "" });
  else if (isEntered || !text) filterBy({ words: "", like: "", meaning: text }, text ? one("#browse") : null);
}

function restoreFilters() {
  const kept = recall("sessionStorage", "filters");
  setFilters(kept?.run === data.run ? kept.filters : { words: kept?.filters?.words });
  if (filters.meaning) one("#mode").value = "meaning";
  one("#more").open = ["issue", "trust", "decision", "value"].some((name) => filters[name]);
}

search.addEventListener("input", () => searchFor(false));
search.addEventListener("keydown", ({ key, isComposing }) => {
  if (key !== "Enter" || isComposing) return;
  searchFor(true);
  inTurn(() => focusOn(one("#browse li")));
});
one("#mode")?.addEventListener("change", () => searchFor(true));
for (const control of controls) control.addEventListener("change", () => filterBy({ [control.dataset.filter]: control.value }));
one("#clear").addEventListener("click", () => filterBy(noFilters()));
document.addEventListener("click", (event) => {
  const [chip, link, issue, like] = [".chip", "a[data-cluster]", "[data-issue]", "[data-like]"].map((own) => event.target.closest(own));
  if (chip) {
    const cluster = filters.cluster === chip.value && !dialog.contains(chip) ? "" : chip.value;
    filterBy({ ...noFilters(), cluster }, chip.closest("section") ?? one("#browse"));
  } else if (link) {
    event.preventDefault();
    filterBy({ ...noFilters(), cluster: link.dataset.cluster, issue: link.dataset.kind }, one(link.hash));
  } else if (issue) filterBy({ issue: filters.issue === issue.dataset.issue ? "" : issue.dataset.issue });
  else if (like) filterBy({ ...noFilters(), like: like.closest("li").dataset.row }, one("#browse"));
});
