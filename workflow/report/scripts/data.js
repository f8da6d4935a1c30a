// The run's data, and small helpers. Users' text reaches the page only through `textContent`, `title` and `value`.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const counted = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
const fromTemplate = (name) => one(`#${name}-template`).content.firstElementChild.cloneNode(true);

const data = JSON.parse(one("#data").textContent);
const pairs = new Map(data.pairs.map((pair) => [pair.row, pair]));
const pairsById = new Map(data.pairs.map((pair) => [pair.id, pair]));

// A browser may refuse its storage, or find it full.
function recall(storage, name) {
  try {
    return JSON.parse(window[storage].getItem(`corregen:${name}:${location.pathname}`));
  } catch {
    return null;
  }
}

function remember(storage, name, value) {
  try {
    window[storage].setItem(`corregen:${name}:${location.pathname}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
