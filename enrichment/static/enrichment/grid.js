// What a table of text boxes does as a spreadsheet would: moving by keyboard, and reading the clipboard.

// The box that the key leads to. An arrow leaves a cell only from the edge of its text.
export function nextCell(box, { key, shiftKey, altKey, ctrlKey, metaKey }) {
  if (shiftKey || altKey || ctrlKey || metaKey) return null;
  const { value, selectionStart: start, selectionEnd: end } = box;
  const isCaret = start === end;
  const step = {
    Enter: [1, 0],
    ArrowDown: !value.includes("\n", end) && [1, 0],
    ArrowUp: !value.slice(0, start).includes("\n") && [-1, 0],
    ArrowLeft: isCaret && start === 0 && [0, -1],
    ArrowRight: isCaret && end === value.length && [0, 1],
  }[key];
  if (!step) return null;
  const { rows } = box.closest("table");
  let [down, across] = [box.closest("tr").rowIndex, box.parentElement.cellIndex];
  do {
    [down, across] = [down + step[0], across + step[1]];
    box = rows[down]?.cells[across]?.querySelector("textarea");
  } while (box?.disabled);
  return box;
}

// Rows of cells, or null for plain text. Spreadsheets put tabs between cells, and quote a cell
// that holds a tab or a line break.
export function blockOf(text) {
  text = text.replaceAll(/\r\n?/g, "\n");
  if (!/[\t\n]/.test(text)) return null;
  const rows = [[]];
  for (const [, whole, quoted, end] of text.replace(/\n?$/, "\n").matchAll(/("((?:[^"]|"")*)"|[^\t\n]*)([\t\n])/gy)) {
    rows.at(-1).push(/[\t\n"]/.test(quoted ?? "") ? quoted.replaceAll('""', '"') : whole);
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}
