// Offline: write a CSV file to the user's downloads.

// A cell that a spreadsheet would run as a formula gets a leading apostrophe, which `corregen export` takes off.
const escaped = (cell) => (/^'*[=+\-@\t\r]/.test(cell) && !/^-(\d+\.?\d*|\.\d+)$/.test(cell) ? `'${cell}` : cell);
const quoted = (cell) => (/[",;\r\n]|^ /.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

let lastSecond = 0;

// No two files have one name, so none can overwrite another. The folder's are read in the order of their names.
function freshName(stem) {
  lastSecond = Math.max(lastSecond + 1, Math.floor(Date.now() / 1000));
  const time = new Date(lastSecond * 1000).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const tag = crypto.getRandomValues(new Uint16Array(1))[0].toString(16).padStart(4, "0");
  return `${stem}-${time}-${tag}.csv`;
}

// Returns the file's name.
function downloadCsv(stem, rows) {
  const lines = rows.map((cells) => `${cells.map((cell) => quoted(escaped(cell))).join(",")}\r\n`);
  const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });
  const link = made("a", { href: URL.createObjectURL(file), download: freshName(stem) });
  link.click();
  return link.download;
}
