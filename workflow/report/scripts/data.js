// The run's data, and small helpers. Users' text reaches the page only through text nodes, `title` and `value`.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const shown = (number) => number.toLocaleString("en");
const counted = (number, noun, plural = `${noun}s`) => `${shown(number)} ${number === 1 ? noun : plural}`;
const fromTemplate = (name) => one(`#${name}-template`).content.firstElementChild.cloneNode(true);
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

const DECIDED = { keep: "Kept", drop: "Dropped", wrong: "Wrong", fix: "Fixed" };
const data = JSON.parse(one("#data").textContent);
// By row, every pair that the page has met.
const pairs = new Map(data.pairs.map((pair) => [pair.row, pair]));
const pairOf = (element) => pairs.get(Number(element.dataset.row));

function fill(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}

const say = (message) => fill(one("#message"), message);

// Thrown by a source for a step that can never be taken back, as opposed to one that may work on another try.
class StaleStep extends Error {}

const storageKey = (name) => `corregen:${name}:${location.pathname}`;

// A browser may refuse its storage, or find it full.
function recall(storage, name) {
  try {
    return JSON.parse(window[storage].getItem(storageKey(name)));
  } catch {
    return null;
  }
}

function remember(storage, name, value) {
  try {
    window[storage].setItem(storageKey(name), JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
