// The search box, the cluster menu and the choice of an issue. They survive a reload.

const search = one("#search");
const chosen = one("#cluster");
let chosenIssue = "";

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// Only an item's own words: not its reason, nor the text that is suggested for it.
function haystack(item) {
  if (item.element) return folded([nameOf(item.cluster), ...all("[data-search]", item.element).map((part) => part.textContent)].join(" "));
  item.haystack ??= folded([item.id, item.file, item.label, item.text].join("\n"));
  return item.haystack;
}

function filter() {
  const words = folded(search.value).split(/\s+/).filter(Boolean);
  const matches = (item) =>
    (!chosen.value || item.cluster === Number(chosen.value)) && words.every((word) => haystack(item).includes(word));
  const hasIssue = (pair) => !chosenIssue || pair.issues.includes(chosenIssue);
  for (const list of lists) list.show(list.section.id === "junk" ? (pair) => matches(pair) && hasIssue(pair) : matches);
  for (const button of all("[data-issue]")) button.setAttribute("aria-pressed", button.dataset.issue === chosenIssue);
  lightDots(matches);
  one("#clear").hidden = one("#found").hidden = !chosen.value && !words.length;
  one("#found").replaceChildren(...foundLinks());
  remember("sessionStorage", "filters", { run: data.run, search: search.value, cluster: chosen.value, issue: chosenIssue });
}

function foundLinks() {
  const links = lists
    .filter(({ found }) => found.length)
    .map(({ section, found, noun, plural }) =>
      Object.assign(document.createElement("a"), { href: `#${section.id}`, textContent: counted(found.length, noun, plural) }),
    );
  return links.length ? ["Found: ", ...links] : ["Nothing on this page matches."];
}

// The lists change their lengths, which would otherwise carry the reader to another section.
function filterInPlace() {
  const edge = one("nav").getBoundingClientRect().bottom;
  const section = all("section").find((section) => section.getBoundingClientRect().bottom > edge + 40);
  const top = section?.getBoundingClientRect().top;
  const isScrolled = one("nav").getBoundingClientRect().top < 1;
  filter();
  if (!section || !isScrolled) return;
  scrollBy(0, section.getBoundingClientRect().top - top);
  if (section.getBoundingClientRect().bottom < edge + 40) section.scrollIntoView();
}

function restoreFilters() {
  const kept = recall("sessionStorage", "filters");
  search.value = kept?.search ?? "";
  if (kept?.run === data.run) [chosen.value, chosenIssue] = [kept.cluster, kept.issue];
  filter();
}

search.addEventListener("input", filterInPlace);
chosen.addEventListener("change", filterInPlace);
one("#clear").addEventListener("click", () => {
  search.value = chosen.value = chosenIssue = "";
  filterInPlace();
});
document.addEventListener("click", ({ target }) => {
  const [chip, link, issue] = [".chip", "a[data-cluster]", "[data-issue]"].map((selector) => target.closest(selector));
  if (chip) {
    const section = chip.closest("section") ?? one("#browse");
    chosen.value = chosen.value === chip.value && !dialog.contains(chip) ? "" : chip.value;
    filter();
    section.scrollIntoView();
  } else if (link) {
    // The link then leads to its section.
    [chosen.value, search.value, chosenIssue] = [link.dataset.cluster, "", ""];
    filter();
  } else if (issue) {
    chosenIssue = chosenIssue === issue.dataset.issue ? "" : issue.dataset.issue;
    filter();
  }
});
