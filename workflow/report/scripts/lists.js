// The long lists, which show a few items at a time.

class List {
  // `draw` turns an item into its element.
  constructor(section, items, draw, noun, plural) {
    this.section = one(`#${section}`);
    this.element = one("[data-step]", this.section);
    this.pager = this.element.nextElementSibling;
    this.step = Number(this.element.dataset.step);
    Object.assign(this, { items, draw, noun, plural, found: items });
    one("button", this.pager).addEventListener("click", () => this.showMore().focus());
  }

  show(matches) {
    this.found = this.items.filter(matches);
    this.element.replaceChildren();
    this.add(this.step);
  }

  // Returns the first of the new elements.
  showMore() {
    return this.add(this.element.children.length + this.step);
  }

  add(number) {
    const before = this.element.children.length;
    this.element.append(...this.found.slice(before, before + number).map(this.draw));
    const [shown, found] = [this.element.children.length, this.found.length];
    const total = `${found.toLocaleString("en")}${found < this.items.length ? " matching" : ""}`;
    one("span", this.pager).textContent = found ? `${shown} of ${total}` : `No ${this.noun} matches.`;
    one("button", this.pager).hidden = shown === found;
    this.pager.hidden = shown === this.items.length;
    return this.element.children[before];
  }
}

function skippedLine({ id, reason }) {
  const line = fromTemplate("skipped");
  one("b", line).textContent = id;
  one("span", line).textContent = reason;
  return line;
}

const clusterCards = all(".card").map((element) => ({ element, cluster: Number(element.dataset.cluster) }));
const pairsOf = (rows) => rows.map((row) => pairs.get(row));
const lists = [
  ["clusters", clusterCards, ({ element }) => element, "cluster"],
  ["suspects", pairsOf(data.suspects), pairCard, "suspect"],
  ["junk", pairsOf(data.marked), pairCard, "pair among junk and copies", "among junk and copies"],
  ["browse", data.pairs, pairTile, "pair"],
  ["skipped", data.skipped, skippedLine, "skipped row"],
]
  .filter(([section]) => one(`#${section} [data-step]`))
  .map((parts) => new List(...parts));
const listOf = (element) => lists.find((list) => list.element.contains(element));
