// Editing rows and columns in place. Changes are kept across pages and searches, and saved as one version.
import { blockOf, nextCell } from "./grid.js";

const editor = document.querySelector("#editor");
const tab = document.querySelector("#tab");
const status = editor.querySelector("[data-count]");
// In the table's order. `old` is the stored name, which a new column lacks.
const columns = [...tab.querySelectorAll("[data-column]")].map(({ dataset }) => ({ old: dataset.column, name: dataset.column }));
const updated = new Map(); // a row's id -> Map of column -> text
const deleted = new Set();
const added = []; // the new rows' own elements

const boxesOf = (row) => [...row.querySelectorAll("textarea")];
const idOf = (row) => Number(row.dataset.row);
const columnOf = (element) => columns[element.closest("td, th").cellIndex - 1];
const copyOf = (name) => editor.querySelector(`template[data-new-${name}]`).content.firstElementChild.cloneNode(true);
const isKept = (column) => !column.dropped;

function widen(row) {
  while (row.cells.length <= columns.length) row.append(copyOf("cell"));
  return row;
}

function addRow(cells = {}) {
  const row = widen(copyOf("row"));
  boxesOf(row).forEach((box, at) => (box.value = (isKept(columns[at]) && cells[columns[at].name]) || ""));
  added.push(row);
  tab.querySelector("#added-rows").append(row);
  return row;
}

// The page may come with changes: a draft, or those of a save that a worker refused.
const earlier = JSON.parse(editor.elements.changes.value || "{}");
const renamed = new Map(Object.entries(earlier.rename_columns ?? {}));
for (const column of columns) {
  column.name = renamed.get(column.old) ?? column.old;
  column.dropped = earlier.drop_columns?.includes(column.old);
}
for (const name of earlier.add_columns ?? []) columns.push({ name });
for (const cells of earlier.add ?? []) addRow(cells);
for (const { id, cells } of earlier.update ?? []) {
  const named = columns.filter((column) => isKept(column) && Object.hasOwn(cells, column.name));
  updated.set(id, new Map(named.map((column) => [column, cells[column.name]])));
}
for (const { id } of earlier.delete ?? []) deleted.add(id);

function changeset() {
  const byName = (pairs) => Object.fromEntries(pairs.filter(([column]) => isKept(column)).map(([column, text]) => [column.name, text]));
  const kept = columns.filter(isKept);
  return {
    add: added
      .map((row) => byName(boxesOf(row).map((box, at) => [columns[at], box.value])))
      .filter((cells) => Object.values(cells).some((text) => text.trim())),
    update: [...updated]
      .map(([id, cells]) => ({ id, cells: byName([...cells]) }))
      .filter(({ id, cells }) => Object.keys(cells).length && !deleted.has(id)),
    delete: [...deleted].map((id) => ({ id })),
    add_columns: kept.filter(({ old }) => !old).map(({ name }) => name),
    rename_columns: Object.fromEntries(kept.filter(({ old, name }) => old && old !== name).map(({ old, name }) => [old, name])),
    drop_columns: columns.filter(({ old, dropped }) => old && dropped).map(({ old }) => old),
  };
}

function tally() {
  const changes = changeset();
  const counts = {
    row: changes.add.length + changes.update.length + changes.delete.length,
    column: changes.add_columns.length + Object.keys(changes.rename_columns).length + changes.drop_columns.length,
  };
  const said = Object.entries(counts).filter(([, n]) => n).map(([noun, n]) => `${n} unsaved ${noun}${n > 1 ? "s" : ""}`);
  editor.elements.changes.value = JSON.stringify(changes);
  editor.querySelector(".primary").disabled = !said.length;
  status.textContent = said.join(", ") || "Click a cell to change it";
  editor.toggleAttribute("data-unsaved", said.length > 0);
}

function mark(row) {
  const cells = updated.get(idOf(row));
  row.classList.toggle("removed", deleted.has(idOf(row)));
  row.querySelector("button").ariaPressed = deleted.has(idOf(row));
  boxesOf(row).forEach((box, at) => box.parentElement.classList.toggle("changed", Boolean(cells?.has(columns[at]))));
}

function showColumns() {
  const [head, ...rows] = tab.querySelector("table").rows;
  while (head.cells.length <= columns.length) head.append(copyOf("head"));
  rows.forEach(widen);
  columns.forEach((column, at) => {
    const cell = head.cells[at + 1];
    const name = cell.querySelector("input");
    if (name.value.trim() !== column.name) name.value = column.name;
    name.disabled = Boolean(column.dropped);
    cell.querySelector("button")?.setAttribute("aria-pressed", name.disabled);
    for (const row of rows) Object.assign(row.cells[at + 1].firstElementChild, { disabled: name.disabled, ariaLabel: column.name || "New column" });
  });
}

function showChanges() {
  tab.querySelector("#added-rows").append(...added);
  showColumns();
  for (const row of tab.querySelectorAll("[data-row]")) {
    boxesOf(row).forEach((box, at) => (box.value = updated.get(idOf(row))?.get(columns[at]) ?? box.value));
    mark(row);
  }
}
tab.addEventListener("htmx:afterSwap", showChanges);
showChanges();
tally();

function note(box) {
  const row = box.closest("[data-row]");
  if (!row) return;
  const cells = updated.get(idOf(row)) ?? new Map();
  if (box.value === box.defaultValue) cells.delete(columnOf(box));
  else cells.set(columnOf(box), box.value);
  updated.set(idOf(row), cells);
  mark(row);
}

tab.addEventListener("input", ({ target }) => {
  if (target.closest("th")) {
    columnOf(target).name = target.value.trim();
    showColumns();
  } else note(target);
  tally();
});

tab.addEventListener("keydown", (event) => {
  const box = event.target;
  if (event.isComposing || !box.matches("textarea")) return;
  if (event.key === "Escape" && box.closest("[data-row]")) {
    box.value = box.defaultValue;
    note(box);
    return tally();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault(); // the Save button is many cells away
    return editor.elements.description.focus();
  }
  const next = nextCell(box, event);
  if (next || (event.key === "Enter" && !event.shiftKey)) event.preventDefault();
  next?.focus();
  next?.select();
});

// A block of cells fills the table from here, rightwards and down. Below new rows it makes more.
tab.addEventListener("paste", (event) => {
  const box = event.target;
  const block = box.matches("textarea") && blockOf(event.clipboardData.getData("text/plain"));
  if (!block) return;
  event.preventDefault();
  const first = box.closest("tr");
  const rows = [...first.parentElement.rows].slice(first.sectionRowIndex);
  const places = columns.map((column, at) => at).filter((at) => at >= box.parentElement.cellIndex - 1 && isKept(columns[at]));
  if (block.some((cells) => cells.length > places.length)) {
    status.textContent = "Nothing was pasted: the block is too wide. Add a column, or start further left.";
  } else if (block.length > rows.length && !added.includes(first)) {
    status.textContent = "Nothing was pasted: the block runs past the last row shown. To add rows, paste into a new row.";
  } else {
    block.forEach((cells, down) => {
      const boxes = boxesOf(rows[down] ?? addRow());
      cells.forEach((text, across) => note(Object.assign(boxes[places[across]], { value: text })));
    });
    showColumns();
    tally();
  }
});

document.addEventListener("click", ({ target }) => {
  const row = target.closest("[data-delete-row]")?.closest("tr");
  if (target.closest("[data-add-row]")) {
    const boxes = boxesOf(addRow());
    showColumns();
    boxes[0].focus();
  } else if (target.closest("[data-add-column]")) {
    let number = columns.length + 1;
    while (columns.some(({ name }) => name === `Column ${number}`)) number += 1;
    columns.push({ name: `Column ${number}` });
    showColumns();
    const name = tab.querySelector("th:last-child input");
    name.focus();
    name.select();
  } else if (target.closest("[data-drop-column]")) {
    columnOf(target).dropped = !columnOf(target).dropped;
    showColumns();
  } else if (added.includes(row)) {
    added.splice(added.indexOf(row), 1);
    row.remove();
  } else if (row) {
    if (!deleted.delete(idOf(row))) deleted.add(idOf(row));
    mark(row);
  } else return;
  tally();
});
