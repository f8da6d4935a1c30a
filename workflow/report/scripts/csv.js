// CSV as `corregen export` reads it. A cell that a spreadsheet would run as a formula gets a leading apostrophe.

const defused = (cell) => (/^'*[=+\-@\t\r]/.test(cell) && !/^-(\d+\.?\d*|\.\d+)$/.test(cell) ? `'${cell}` : cell);
const restored = (cell) => (/^'+[=+\-@\t\r]/.test(cell) ? cell.slice(1) : cell);
const columnKey = (cell) => cell.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

function downloadCsv(name, rows) {
  const quoted = (cell) => (/[",;\r\n]|^ /.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = rows.map((cells) => `${cells.map((cell) => quoted(defused(cell))).join(",")}\r\n`);
  made("a", { href: URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })), download: name }).click();
}

// The rows under the first line that has the `needed` columns, each by column and with its `line`. Null without one.
function readTable(text, needed) {
  for (const [above, { 0: line, index }] of [...text.matchAll(/[^\r\n]*(?:\r\n|\r|\n|$)/g)].slice(0, 30).entries()) {
    const delimiter = [...",;\t|"].find((mark) => needed.every((name) => line.split(mark).map(columnKey).includes(name)));
    if (!delimiter) continue;
    const [header, ...rows] = parseCsv(text.slice(index), delimiter, above + 1);
    const keys = header.cells.map(columnKey);
    if (needed.some((name) => keys.indexOf(name) !== keys.lastIndexOf(name))) throw new Error(`it must have ${needed.join(" and ")} once each`);
    return rows.map(({ line, cells }) => {
      if (cells.slice(keys.length).some((cell) => cell.trim())) throw new Error(`line ${line} has too many cells; put its text in quotation marks`);
      return { ...Object.fromEntries(keys.map((key, place) => [key, cells[place] ?? ""])), line };
    });
  }
  return null;
}

// The rows that are not empty, each with its line number.
function parseCsv(text, delimiter, firstLine) {
  const cell = new RegExp(` *(?:"([^"]*(?:""[^"]*)*)"|(?![" ])([^${delimiter}\\r\\n]*))([${delimiter}]|\\r\\n|\\r|\\n|$)`, "y");
  const rows = [];
  for (let line = firstLine; cell.lastIndex < text.length; ) {
    const row = { line, cells: [] };
    for (let end = delimiter; end === delimiter; ) {
      const found = cell.exec(text);
      if (!found) throw new Error(`line ${line} has a quotation mark that is not closed`);
      row.cells.push(restored(found[1]?.replaceAll('""', '"') ?? found[2]));
      line += found[0].match(/\r\n|\r|\n/g)?.length ?? 0;
      end = found[3];
    }
    if (row.cells.some((text) => text.trim())) rows.push(row);
  }
  return rows;
}
