// The map: dim what the filters leave out, preview a dot under the mouse, and open one that is clicked or tapped.

const atlas = one(".atlas");
const preview = one("#preview");
const dots = all("circle", atlas).map((circle) => ({ circle, pair: pairs.get(Number(circle.dataset.row)) }));
let litDots = dots;

function lightDots(rows) {
  litDots = dots.filter(({ circle, pair }) => !circle.classList.toggle("dim", !rows.has(pair.row)));
  placeNames();
}

// Names come largest cluster first, and one that would crowd an earlier one is left out.
function placeNames() {
  const lit = new Set(litDots.map(({ pair }) => pair.cluster));
  const taken = [];
  for (const [place, box] of all(".place").map((place) => [place, place.getBoundingClientRect()])) {
    const apart = (other) =>
      box.left > other.right + 14 || other.left > box.right + 14 || box.top > other.bottom + 18 || other.top > box.bottom + 18;
    const fits = lit.has(Number(place.dataset.title)) && taken.every(apart);
    place.classList.toggle("shown", fits);
    if (fits) taken.push(box);
  }
}

function nearestDot(event) {
  const frame = one("svg", atlas).getBoundingClientRect();
  const [x, y] = [event.clientX - frame.left, event.clientY - frame.top];
  let [pair, reach] = [null, 20];
  for (const dot of litDots) {
    const distance = Math.hypot(dot.circle.cx.baseVal.value - x, dot.circle.cy.baseVal.value - y);
    if (distance < reach) [pair, reach] = [dot.pair, distance];
  }
  return { pair, x, y, frame };
}

atlas.addEventListener("pointermove", (event) => {
  const { pair, x, y, frame } = nearestDot(event);
  preview.hidden = !pair || event.pointerType !== "mouse";
  if (preview.hidden) return;
  preview.replaceChildren(pairTile(pair));
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size)}px`;
  preview.style.left = beside(x, preview.offsetWidth, frame.width);
  preview.style.top = beside(y, preview.offsetHeight, frame.height);
});
atlas.addEventListener("pointerleave", () => (preview.hidden = true));
atlas.addEventListener("click", (event) => {
  const { pair } = nearestDot(event);
  preview.hidden = true;
  if (pair) openPair(pair);
});
addEventListener("resize", placeNames);
