// The search box and the other filters. Each that is set is named under the box, and they survive a reload.

const search = one("#search");
const controls = all("[data-filter]");
// By name, those that are set. The box gives `words` or `meaning`, and `like` is a row. Those two go with a `cutoff`.
let filters = {};
// Whether they were set by a link such as "6 flagged". That is one look at some pairs, which a new search ends.
let isFromLink = false;

const isFiltered = (asked = filters) => Object.keys(asked).some((name) => name !== "column");
const isByNearness = (asked = filters) => Boolean(asked.meaning || asked.like);
const noFilters = () => Object.fromEntries(Object.keys(filters).map((name) => [name, ""]));
const searchLabel = () => (filters.meaning ? "Searching by meaning… The first search loads the text model, which can take a minute." : "Searching…");

function setFilters(changes, byLink = false) {
  const isNewRanking = ["meaning", "like"].some((name) => name in changes && changes[name] !== (filters[name] ?? ""));
  const wanted = { ...filters, ...(isNewRanking && { cutoff: "" }), ...changes };
  filters = Object.fromEntries(Object.entries(wanted).filter(([, value]) => value));
  isFromLink = byLink;
  for (const control of controls) control.value = filters[control.dataset.filter] ?? "";
  const sought = filters.words ?? filters.meaning ?? "";
  if (sought !== search.value.trim()) search.value = sought;
  for (const button of all("[data-issue]")) button.setAttribute("aria-pressed", button.dataset.issue === filters.issue);
  remember("sessionStorage", "filters", { run: data.run, filters, isFromLink });
  // The lists still show what the earlier filters found.
  for (const button of all("[data-all]")) button.disabled = true;
  one("#found").textContent = "Searching…";
  nameFilters();
}

function filterName(name, value) {
  if (name === "words") return `words: ${value}`;
  if (name === "meaning") return `meaning: ${value}`;
  if (name === "like") return `like ${shownId(pairs.get(Number(value)) ?? { id: "your pair" })}`;
  if (name === "cutoff") return `similarity from ${value}`;
  if (name === "value") return `${filters.column ?? "your column"}: ${value}`;
  if (name === "checked") return JSON.parse(value).join(": ");
  if (name === "cluster") return `cluster ${value}`;
  return one(`[data-filter=${name}]`).selectedOptions[0]?.textContent ?? value;
}

function nameFilters() {
  const buttons = Object.entries(filters).filter(([name]) => name !== "column").map(([name, value]) => {
    const button = made("button", { textContent: filterName(name, value), title: "Remove this filter" });
    button.dataset.remove = name;
    return button;
  });
  one("#active").replaceChildren(...buttons);
  one("#filtered").hidden = !isFiltered();
}

// The lists change their lengths, which would otherwise carry the reader to another section.
function keepingThePlace(redraw) {
  const bar = one("nav").getBoundingClientRect();
  const edge = bar.bottom + 40;
  const section = bar.top < 1 && all("section").find((part) => part.getBoundingClientRect().bottom > edge);
  const top = section && section.getBoundingClientRect().top;
  redraw();
  if (!section) return;
  scrollBy(0, section.getBoundingClientRect().top - top);
  if (section.getBoundingClientRect().bottom < edge) section.scrollIntoView();
}

// `counts` says, by list, how many items to show at least.
async function showFound(counts = {}) {
  const asked = filters;
  const finding = lists.map((list) => list.find(asked, Math.max(list.step, counts[list.name] ?? 0)));
  const [onMap, ...found] = await Promise.all([source.find("map", asked, Number.MAX_SAFE_INTEGER), ...finding]).catch((error) => {
    one("#found").textContent = "That search failed, so the lists are as they were.";
    throw error;
  });
  await showState(found.flatMap(({ items }) => items.flatMap(({ row }) => row ?? [])));
  if (asked !== filters) return;
  // The card with the typing is about to be drawn anew.
  const typing = one("main").contains(document.activeElement) && typingPlace();
  keepingThePlace(() => {
    lists.forEach((list, place) => list.show(asked, found[place]));
    lightDots(new Set(onMap.items.map(({ row }) => row)));
    one("#found").replaceChildren(...foundLinks());
    showResultsBar();
  });
  if (typing) openSpareEditor(typing);
  if (typing && !nMoves) handOverTyping(null);
}

// Every pair is somewhat like any other, so a ranking has no results until the user says where they end.
function showResultsBar() {
  const { total } = browseList;
  const needsCutoff = isByNearness() && !filters.cutoff;
  one("#ranking")?.toggleAttribute("hidden", !isByNearness());
  one("#results").hidden = !isFiltered() || !total || needsCutoff;
  one("#results span").textContent = `${total > 1 ? "All " : ""}${counted(total, "result")}:`;
  for (const button of all("[data-all]")) button.disabled = false;
}

function foundLinks() {
  const listed = lists.filter(({ name, total }) => total && (name !== "clusters" || filters.words || filters.cluster));
  const links = listed.map(({ name, total, noun, plural }) => made("a", { href: `#${name}`, textContent: counted(total, noun, plural) }));
  const parts = links.length ? [isByNearness() ? "Nearest first: " : "Found: ", ...links] : ["Nothing matches."];
  if (!browseList.total && filters.words && Object.keys(filters).length > 1) {
    parts.push(made("button", { id: "widen", textContent: "Search without the other filters" }));
  }
  if (!source.isServed && data.pairs.length < data.nPairs) {
    parts.push(` This file holds only ${shown(data.pairs.length)} of the ${shown(data.nPairs)} pairs; corregen review searches them all.`);
  }
  return parts;
}

// Typing sets the filters many times, and only the last is worth showing.
function filterBy(changes, { section, byLink } = {}) {
  keepingThePlace(() => setFilters(changes, byLink));
  say("");
  const asked = filters;
  inTurn(async () => {
    if (asked !== filters) return;
    await showFound();
    section?.scrollIntoView();
  }, searchLabel());
}

const isByMeaning = () => one("#mode")?.value === "meaning";

function searchFor(isEntered) {
  const text = search.value.trim();
  const kept = isFromLink ? noFilters() : {};
  if (!isByMeaning()) filterBy({ ...kept, words: text, meaning: "" });
  else if (isEntered || !text) filterBy({ ...kept, words: "", like: "", meaning: text }, { section: text ? one("#browse") : null });
}

function restoreFilters() {
  const kept = recall("sessionStorage", "filters");
  setFilters(kept?.run === data.run ? kept.filters : { words: kept?.filters?.words }, kept?.isFromLink);
  if (filters.meaning) one("#mode").value = "meaning";
  one("#more").open = Boolean(filters.value);
}

search.addEventListener("input", () => searchFor(false));
search.addEventListener("keydown", ({ key, isComposing }) => {
  if (key !== "Enter" || isComposing) return;
  searchFor(true);
  if (!isByMeaning()) leadTo(() => one("#browse li"));
});
one("#mode")?.addEventListener("change", () => {
  search.placeholder = isByMeaning() ? "Describe an image, then press Enter" : "Search";
  searchFor(true);
});
for (const control of controls) control.addEventListener("change", () => filterBy({ [control.dataset.filter]: control.value }));

const FILTERING_CLICKS = {
  "#clear": () => filterBy(noFilters()),
  "#widen": () => filterBy({ ...noFilters(), words: filters.words }),
  "[data-remove]": (button) => filterBy({ [button.dataset.remove]: "" }),
  "[data-cutoff]": (button) => filterBy({ cutoff: button.dataset.cutoff }),
  "[data-issue]": ({ dataset }) => filterBy({ issue: filters.issue === dataset.issue ? "" : dataset.issue }),
  "[data-like]": (button) => filterBy({ ...noFilters(), like: button.closest("li").dataset.row }, { section: one("#browse") }),
  ".chip": (chip) => {
    const cluster = filters.cluster === chip.value && !dialog.contains(chip) ? "" : chip.value;
    filterBy({ ...noFilters(), cluster }, { section: chip.closest("section") ?? one("#browse") });
  },
  "a[data-cluster]": (link, event) => {
    event.preventDefault();
    filterBy({ ...noFilters(), cluster: link.dataset.cluster, issue: link.dataset.kind }, { section: one(link.hash), byLink: true });
  },
};

document.addEventListener("click", (event) => {
  for (const [selector, handle] of Object.entries(FILTERING_CLICKS)) {
    const element = event.target.closest(selector);
    if (element) handle(element, event);
  }
});
