// The unmatched list: taking suggestions, moving down a column, and keeping answers across pages.
import { toast } from "../lookupsite/site.js";

const list = document.querySelector("#answers");
const form = list.querySelector("form");
const save = form.querySelector("[data-save]");
const shares = JSON.parse(document.querySelector("#shares").textContent);
const answers = JSON.parse(form.elements.answers.value); // a line's number -> column -> text
const followers = new Set(); // the boxes whose value is that of the last line

const linesOf = (page) => [...page.querySelectorAll("tr[data-line]")];
const boxesOf = (line) => [...line.querySelectorAll("[data-column]")];
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// A box drops line breaks, so a cell that has some keeps them in `answers` until it is edited.
const flat = (text) => text.replace(/[\r\n]+/g, " ").trim();

function show(line) {
  const cells = answers[line.dataset.line];
  for (const box of boxesOf(line)) box.value = flat(cells?.[box.dataset.column] ?? box.dataset.drafted);
  line.querySelectorAll("[type=checkbox]").forEach((tick) => (tick.checked = Boolean(cells)));
  line.classList.toggle("added", Boolean(cells));
}

function fill(box, text) {
  box.value = flat(text);
  box.whole = text;
}

function note(line) {
  const number = line.dataset.line;
  const textOf = (box) => [box.whole, answers[number]?.[box.dataset.column]].find((text) => text && flat(text) === box.value) ?? box.value;
  const changed = boxesOf(line).filter((box) => box.value.trim() !== flat(box.dataset.drafted));
  const isFilled = line.querySelector(":checked") || changed.some((box) => box.matches("[data-answer]"));
  if (isFilled) answers[number] = Object.fromEntries(changed.map((box) => [box.dataset.column, textOf(box)]));
  else delete answers[number];
  line.classList.toggle("added", Boolean(isFilled));
}

// As `percent` in common/percentages.py. A sum of rounded shares is whole only if `isAll`.
function percent(share, isAll) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${isAll && share > 0.999999 ? 100 : Math.min(Number((100 * share).toFixed(1)), 99.9)}%`;
}

function count() {
  const filled = Object.keys(answers);
  const share = filled.reduce((sum, number) => sum + shares[number - 1], 0);
  save.textContent = filled.length ? `Save ${counted(filled.length, "row")} and run again` : "Save and run again";
  form.querySelector("output").textContent = filled.length
    ? `${filled.length} of ${shares.length} filled in, which is ${percent(share, filled.length === shares.length)} of the total.`
    : "";
  form.elements.answers.value = JSON.stringify(answers);
  form.toggleAttribute("data-unsaved", filled.length > 0);
}

function take(line) {
  for (const box of line.querySelectorAll("[data-answer]")) {
    if (box.type === "checkbox") box.checked = true;
    else fill(box, box.dataset.suggested);
    followers.delete(box);
  }
  note(line);
}

function fillRest(rest) {
  for (const line of linesOf(list)) {
    const box = boxesOf(line)[rest.dataset.rest];
    if (!box.value) followers.add(box);
    if (followers.has(box)) box.value = rest.value;
    note(line);
  }
}

// As a spreadsheet copies cells: one that holds a line break or a tab is in quotes.
function cellsOf(text) {
  const rows = [[]];
  for (const [, quoted, plain, end] of text.replace(/\r\n?/g, "\n").replace(/\n$/, "").matchAll(/(?:"((?:[^"]|"")*)"(?=[\t\n]|$)|([^\t\n]*))([\t\n]|$)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (!end) break;
    if (end === "\n") rows.push([]);
  }
  return rows;
}

// The lines that have boxes, from this one to the end of the last page.
async function* linesFrom(line) {
  let page = list;
  yield* linesOf(page).slice(linesOf(page).indexOf(line));
  for (let next; (next = page.querySelector("a[rel=next]")); ) {
    const answer = await fetch(next.getAttribute("href"), { headers: { "HX-Request": "true" } });
    if (!answer.ok) throw new Error(answer.statusText);
    page = new DOMParser().parseFromString(await answer.text(), "text/html");
    linesOf(page).forEach(show);
    yield* linesOf(page);
  }
}

async function paste(first, rows) {
  const column = boxesOf(first.closest("tr")).indexOf(first);
  let [done, later, isWide, cause] = [0, 0, false, "the list ends there"];
  save.disabled = true;
  try {
    for await (const line of linesFrom(first.closest("tr"))) {
      const boxes = boxesOf(line).slice(column, column + rows[done].length);
      boxes.forEach((box, across) => {
        fill(box, rows[done][across]);
        followers.delete(box);
      });
      note(line);
      isWide ||= rows[done].slice(boxes.length).some(Boolean);
      later += line.ownerDocument !== document;
      if (++done === rows.length) break;
    }
  } catch {
    cause = "the next page could not be fetched";
  }
  save.disabled = false;
  count();
  const lost = [
    done < rows.length && `Left out: the last ${counted(rows.length - done, "line")}, as ${cause}.`,
    isWide && "Left out: the cells beyond the last column.",
  ].filter(Boolean);
  const pasted = `Pasted ${counted(done, "line")}${later ? `, ${later} of them on later pages` : ""}.`;
  toast([pasted, ...lost].join(" "), lost.length ? "bad" : "good");
}

list.addEventListener("input", ({ target }) => {
  followers.delete(target);
  if (target.dataset.rest) fillRest(target);
  else note(target.closest("tr"));
  count();
});
list.addEventListener("change", ({ target: { list: hints, value } }) => {
  if (hints && value && ![...hints.options].some((known) => known.value === value)) hints.append(new Option("", value));
});
list.addEventListener("click", ({ target }) => {
  if (target.closest("[data-take]")) take(target.closest("tr"));
  else if (target.closest("[data-take-all]")) list.querySelectorAll("tr:has([data-take]):not(.added)").forEach(take);
  else return;
  count();
});

// As in a spreadsheet: Enter goes down, and a pasted column fills the boxes below.
list.addEventListener("keydown", (event) => {
  const box = event.target;
  if (event.key !== "Enter" || event.isComposing || box.type !== "text") return;
  event.preventDefault();
  const [lines, line] = [linesOf(list), box.closest("tr")];
  const below = lines.includes(line) && lines[lines.indexOf(line) + 1];
  (below ? boxesOf(below)[boxesOf(line).indexOf(box)] : save).focus();
});
list.addEventListener("paste", (event) => {
  const rows = cellsOf(event.clipboardData.getData("text"));
  const isPlain = rows.flat().length === 1 && !rows[0][0].includes("\n");
  if (!event.target.matches("[data-column]") || isPlain) return;
  event.preventDefault();
  paste(event.target, rows);
});

list.addEventListener("htmx:afterSwap", () => linesOf(list).forEach(show));
linesOf(list).forEach(show);
count();
