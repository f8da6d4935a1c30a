// The long lists, which show a few items at a time.

class List {
  // `draw` turns an item into its element.
  constructor(name, draw, noun, plural) {
    this.section = one(`#${name}`);
    this.element = one("[data-step]", this.section);
    this.pager = this.element.nextElementSibling;
    Object.assign(this, { name, draw, noun, plural, step: Number(this.element.dataset.step), items: [], total: 0 });
    one("button", this.pager).addEventListener("click", () => leadTo(() => this.showMore()));
  }

  get hasMore() {
    return this.items.length < this.total;
  }

  find(filters, count, after) {
    return source.find(this.name, filters, count, after);
  }

  // Start again from what `find` gave. The list keeps those filters, since the page's may change before it is redrawn.
  show(filters, found) {
    Object.assign(this, { filters, seen: found.seen, items: [] });
    this.element.replaceChildren();
    this.add(found);
  }

  // Returns the first of the new elements.
  async showMore() {
    if (!this.hasMore) return undefined;
    const found = await this.find(this.filters, Math.min(this.items.length + this.step, 200), this.items.at(-1));
    await showState(found.items.flatMap(({ row }) => row ?? []));
    return this.add(found);
  }

  add({ items, left }) {
    const elements = items.map(this.draw);
    this.total = this.items.length + left;
    this.items.push(...items);
    this.element.append(...elements);
    for (const [place, element] of all(".rank", this.element).entries()) fill(element, `${shown(place + 1)} of ${shown(this.total)}`);
    const total = `${shown(this.total)}${isFiltered(this.filters) ? " matching" : ""}`;
    one("span", this.pager).textContent = this.total ? `${shown(this.items.length)} of ${total}` : `No ${this.noun} matches.`;
    one("button", this.pager).hidden = !this.hasMore;
    return elements[0];
  }
}

// The cards are all in the page, whatever the source of rows.
class ClusterList extends List {
  find(filters, count, after) {
    const patterns = searchPatterns(filters.words ?? "");
    const words = ({ cluster, element }) => [state.names[cluster], ...all("[data-search]", element).map((part) => part.textContent)];
    const matches = (card) => (!filters.cluster || card.cluster === Number(filters.cluster)) && hasAll(patterns, folded(words(card).join(" ")));
    const cards = clusterCards.slice(clusterCards.indexOf(after) + 1).filter(matches);
    return { items: cards.slice(0, count), left: cards.length };
  }
}

function skippedLine({ id, fault }) {
  const line = fromTemplate("skipped");
  one("b", line).textContent = id;
  one("span", line).textContent = fault;
  return line;
}

const clusterCards = all(".card").map((element) => ({ element, cluster: Number(element.dataset.cluster) }));
const lists = [
  [ClusterList, "clusters", ({ element }) => element, "cluster"],
  [List, "values", pairCard, "row with a doubtful value", "with doubtful values"],
  [List, "suspects", pairCard, "suspect"],
  [List, "junk", pairCard, "pair among junk and duplicates", "among junk and duplicates"],
  [List, "browse", pairTile, "pair"],
  [List, "skipped", skippedLine, "skipped row"],
]
  .filter(([, name]) => one(`#${name} [data-step]`))
  .map(([Kind, ...parts]) => new Kind(...parts));
const browseList = lists.find(({ name }) => name === "browse");
const listOf = (element) => lists.find((list) => list.element.contains(element));
