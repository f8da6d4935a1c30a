"use strict";
// The page is whole without this script, which adds the filters, the paging and the map's preview.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const search = one("#search");
const chosen = one("#cluster");
const atlas = one(".atlas");
const preview = one("#preview");
const dots = all("circle", atlas).map((circle) => ({ circle, tile: one(`#row${circle.dataset.row}`) }));
const lists = all("[data-step]").map((list) => ({
  items: [...list.children],
  step: Number(list.dataset.step),
  pager: list.nextElementSibling,
}));
const haystacks = new Map(
  lists
    .flatMap((list) => list.items)
    .map((item) => [item, folded(all("[data-search]", item).map((part) => part.textContent).join(" "))]),
);
let matching = new Set();

function filter() {
  const words = folded(search.value).split(/\s+/).filter(Boolean);
  const matches = (item) =>
    (!chosen.value || item.dataset.cluster === chosen.value) && words.every((word) => haystacks.get(item).includes(word));
  matching = new Set([...haystacks.keys()].filter(matches));
  for (const list of lists) show(list, list.step);
  for (const { circle, tile } of dots) circle.classList.toggle("dim", !matching.has(tile));
  one("#clear").hidden = !chosen.value && !search.value;
  nameClusters();
}

function show(list, limit) {
  const found = list.items.filter((item) => matching.has(item));
  const shown = new Set(found.slice(0, limit));
  for (const item of list.items) item.hidden = !shown.has(item);
  const total = `${found.length.toLocaleString("en")}${found.length < list.items.length ? " matching" : ""}`;
  one("span", list.pager).textContent = found.length ? `${shown.size} of ${total}` : "Nothing on this page matches.";
  one("button", list.pager).hidden = shown.size === found.length;
  one("button", list.pager).onclick = () => show(list, 2 * limit + list.step);
  list.pager.hidden = shown.size === list.items.length;
}

// Names come largest cluster first, and one that would crowd an earlier one is left out.
function nameClusters() {
  const lit = new Set(dots.filter(({ tile }) => matching.has(tile)).map(({ tile }) => tile.dataset.cluster));
  const taken = [];
  for (const [place, box] of all(".place").map((place) => [place, place.getBoundingClientRect()])) {
    const apart = (other) =>
      box.left > other.right + 14 || other.left > box.right + 14 || box.top > other.bottom + 18 || other.top > box.bottom + 18;
    const fits = lit.has(one("button", place).value) && taken.every(apart);
    place.classList.toggle("shown", fits);
    if (fits) taken.push(box);
  }
}

function previewNearest(event) {
  const frame = one("svg", atlas).getBoundingClientRect();
  const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
  let [nearest, reach] = [null, 20];
  for (const { circle, tile } of dots) {
    const distance = Math.hypot(circle.cx.baseVal.value - x, circle.cy.baseVal.value - y);
    if (distance < reach && matching.has(tile)) [nearest, reach] = [tile, distance];
  }
  preview.hidden = !nearest || Boolean(event.target.closest(".place"));
  if (preview.hidden) return;
  preview.replaceChildren(...nearest.cloneNode(true).children);
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  preview.style.left = beside(x, preview.offsetWidth, frame.width);
  preview.style.top = beside(y, preview.offsetHeight, frame.height);
}

search.addEventListener("input", filter);
chosen.addEventListener("change", filter);
one("#clear").addEventListener("click", () => {
  search.value = chosen.value = "";
  filter();
});
document.addEventListener("click", (event) => {
  const chip = event.target.closest(".chip");
  if (!chip) return;
  chosen.value = chosen.value === chip.value ? "" : chip.value;
  filter();
  // The lists above have changed length, which would otherwise carry the reader off.
  if (!atlas.contains(chip)) chip.closest("section").scrollIntoView();
});
atlas.addEventListener("pointermove", previewNearest);
atlas.addEventListener("click", previewNearest);
atlas.addEventListener("pointerleave", () => (preview.hidden = true));
addEventListener("resize", nameClusters);
one(".filters").hidden = false;
filter();
