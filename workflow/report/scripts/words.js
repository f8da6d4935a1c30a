// Search by words. corregen/curate/reviewing/word_search.py follows the same rules.

// Only Latin and Greek letters lose their accents. In other scripts, a mark makes another word.
const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replaceAll("ς", "σ").replace(/([\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu, "$1").replace(/\s+/g, " ");

// A term matches at the start of a word, or anywhere in a script that is written without spaces.
function searchPatterns(query) {
  const terms = [...folded(query).replace(/[“”„«»]/g, '"').matchAll(/"([^"]*)"?|(id \d+)(?!\S)|([^ "]+)/g)];
  return terms.flatMap(([, phrase, id, word]) => {
    const term = (phrase ?? id ?? word).trim();
    const isUnspaced = /^[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u.test(term);
    const before = /^\p{N}/u.test(term) ? "(?<!\\p{N})" : /^\p{L}/u.test(term) && !isUnspaced ? "(?<![\\p{L}\\p{M}])" : "";
    const after = id || (phrase && !isUnspaced) ? "(?![\\p{L}\\p{N}\\p{M}])" : "(?![\\p{M}\\u11a8-\\u11ff])";
    return term ? [new RegExp(before + term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + after, "gu")] : [];
  });
}

const hasAll = (patterns, haystack) => patterns.every((pattern) => haystack.search(pattern) >= 0);

// The text in pieces, with its matches marked. A list without spaces may wrap at its commas.
function marked(text, patterns) {
  const letters = patterns.length ? (text.match(/\s+|\P{M}\p{M}*|\p{M}+/gu) ?? []) : [text];
  const parts = letters.map(folded);
  const owners = parts.flatMap((part, place) => Array(patterns.length && part.length).fill(place));
  const isMarked = letters.map(() => false);
  for (const pattern of patterns)
    for (const match of parts.join("").matchAll(pattern)) isMarked.fill(true, owners[match.index], owners[match.index + match[0].length - 1] + 1);
  const nodes = [];
  for (let start = 0, end = 1; start < letters.length; start = end++) {
    while (isMarked[end] === isMarked[start]) end++;
    const piece = letters.slice(start, end).join("");
    if (isMarked[start]) nodes.push(made("mark", { textContent: piece }));
    else nodes.push(...piece.split(/(?<=,)(?=\S)/).flatMap((part, place) => (place ? [made("wbr"), part] : [part])));
  }
  return nodes;
}
