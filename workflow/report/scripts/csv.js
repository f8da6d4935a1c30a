// CSV as `corregen export` reads it. A cell that a spreadsheet would run as a formula gets a leading apostrophe.

const defused = (cell) => (/^'*[=+\-@\t\r]/.test(cell) && !/^-(\d+\.?\d*|\.\d+)$/.test(cell) ? `'${cell}` : cell);
const restored = (cell) => (/^'+[=+\-@\t\r]/.test(cell) ? cell.slice(1) : cell);

function downloadCsv(name, rows) {
  const quoted = (cell) => (/[",;\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const lines = rows.map((cells) => `${cells.map((cell) => quoted(defused(cell))).join(",")}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = name;
  link.click();
}

// The rows that are not empty, each with its line number. The header shows which delimiter is in use.
function parseCsv(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|(?!")([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n|\\r|\\n|$)`, "y");
  const rows = [];
  for (let line = 1; cell.lastIndex < text.length; ) {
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
