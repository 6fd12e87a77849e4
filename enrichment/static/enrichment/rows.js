// Editing rows in place. Changes are kept across pages and searches, and saved as one version.

const editor = document.querySelector("#editor");
const tab = document.querySelector("#tab");
const updated = new Map(); // a row's id -> Map of column -> text
const deleted = new Set();
const added = []; // the new rows' own elements

const boxesOf = (row) => [...row.querySelectorAll("textarea")];
const idOf = (row) => Number(row.dataset.row);

function newRow(cells = {}) {
  const row = editor.querySelector("template").content.firstElementChild.cloneNode(true);
  for (const box of boxesOf(row)) box.value = cells[box.ariaLabel] ?? "";
  return row;
}

// The page may come with changes: a draft, or those of a save that a worker refused.
const earlier = JSON.parse(editor.elements.changes.value || "{}");
for (const cells of earlier.add ?? []) added.push(newRow(cells));
for (const { id, cells } of earlier.update ?? []) updated.set(id, new Map(Object.entries(cells)));
for (const { id } of earlier.delete ?? []) deleted.add(id);

function changeset() {
  const cellsOf = (row) => Object.fromEntries(boxesOf(row).map((box) => [box.ariaLabel, box.value]));
  return {
    add: added.filter((row) => boxesOf(row).some((box) => box.value.trim())).map(cellsOf),
    update: [...updated]
      .filter(([id, cells]) => cells.size && !deleted.has(id))
      .map(([id, cells]) => ({ id, cells: Object.fromEntries(cells) })),
    delete: [...deleted].map((id) => ({ id })),
  };
}

function tally() {
  const changes = changeset();
  const count = Object.values(changes).flat().length;
  editor.elements.changes.value = JSON.stringify(changes);
  editor.querySelector(".primary").disabled = !count;
  editor.querySelector("[data-count]").textContent = count ? `${count} unsaved row${count > 1 ? "s" : ""}` : "Click a cell to change it";
  editor.toggleAttribute("data-unsaved", count > 0);
}

function mark(row) {
  const cells = updated.get(idOf(row));
  row.classList.toggle("removed", deleted.has(idOf(row)));
  row.querySelector("button").ariaPressed = deleted.has(idOf(row));
  for (const box of boxesOf(row)) box.parentElement.classList.toggle("changed", Boolean(cells?.has(box.ariaLabel)));
}

function showChanges() {
  tab.querySelector("#added-rows").append(...added);
  for (const row of tab.querySelectorAll("[data-row]")) {
    for (const box of boxesOf(row)) box.value = updated.get(idOf(row))?.get(box.ariaLabel) ?? box.value;
    mark(row);
  }
}
tab.addEventListener("htmx:afterSwap", showChanges);
showChanges();
tally();

tab.addEventListener("input", ({ target: box }) => {
  const row = box.closest("[data-row]");
  if (row) {
    const cells = updated.get(idOf(row)) ?? new Map();
    if (box.value === box.defaultValue) cells.delete(box.ariaLabel);
    else cells.set(box.ariaLabel, box.value);
    updated.set(idOf(row), cells);
    mark(row);
  }
  tally();
});

// Enter goes down a row, as in a spreadsheet. Shift+Enter breaks the line.
tab.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea")) return;
  event.preventDefault();
  const cell = event.target.parentElement;
  cell.closest("table").rows[cell.parentElement.rowIndex + 1]?.cells[cell.cellIndex].firstElementChild.select();
});

document.addEventListener("click", ({ target }) => {
  const row = target.closest("[data-delete-row]")?.closest("tr");
  if (target.closest("[data-add-row]")) {
    added.push(newRow());
    tab.querySelector("#added-rows").append(added.at(-1));
    boxesOf(added.at(-1))[0].focus();
  } else if (added.includes(row)) {
    added.splice(added.indexOf(row), 1);
    row.remove();
  } else if (row) {
    if (!deleted.delete(idOf(row))) deleted.add(idOf(row));
    mark(row);
  }
  if (row) tally();
});
