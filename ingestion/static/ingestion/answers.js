// The unmatched list: taking suggestions, moving down a column, and counting what is filled in.

const form = document.querySelector("#answers");
const save = form?.querySelector("[data-save]");

const isFilled = (line) =>
  [...line.querySelectorAll("[data-answer]")].some((box) =>
    box.type === "checkbox" ? box.checked : box.value.trim() !== box.dataset.drafted);

function count() {
  const lines = [...form.querySelectorAll("tr[data-share]")];
  lines.forEach((line) => line.classList.toggle("added", isFilled(line)));
  const filled = lines.filter(isFilled);
  const share = filled.reduce((sum, line) => sum + Number(line.dataset.share), 0);
  const rows = `${filled.length} row${filled.length === 1 ? "" : "s"}`;
  save.textContent = filled.length ? `Save ${rows} and run again` : "Save and run again";
  form.querySelector("output").textContent = filled.length
    ? `${filled.length} of ${lines.length} filled in, which is ${Number((100 * share).toFixed(1))}% of the total.`
    : "";
  return filled.length;
}

function take(line) {
  for (const box of line.querySelectorAll("[data-answer]")) {
    if (box.type === "checkbox") box.checked = true;
    else box.value = box.dataset.suggested;
    followers.delete(box);
  }
}

const followers = new Set(); // the boxes whose value is that of the last line

function fillRest(rest) {
  for (const box of form.querySelectorAll(`[data-column="${rest.dataset.rest}"]`)) {
    if (!box.value) followers.add(box);
    if (followers.has(box)) box.value = rest.value;
  }
}

const columnFrom = (box) => {
  const boxes = [...form.querySelectorAll(`[data-column="${box.dataset.column}"]`)];
  return boxes.slice(boxes.indexOf(box));
};

if (save) {
  let leaving = false;
  form.addEventListener("input", ({ target }) => {
    if (target.dataset.rest) fillRest(target);
    else followers.delete(target);
    count();
  });
  form.addEventListener("change", ({ target: { list, value } }) => {
    if (list && value && ![...list.options].some((known) => known.value === value)) list.append(new Option("", value));
  });
  form.addEventListener("submit", () => (leaving = true));
  addEventListener("beforeunload", (event) => !leaving && count() && event.preventDefault());

  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-take]")) take(target.closest("tr"));
    else if (target.closest("[data-take-all]")) {
      const lines = [...form.querySelectorAll("tr:has([data-take])")];
      lines.filter((line) => !isFilled(line)).forEach(take);
    } else return;
    count();
  });

  // As in a spreadsheet: Enter goes down, and a pasted column fills the boxes below.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || event.target.type !== "text") return;
    event.preventDefault();
    (columnFrom(event.target)[1] ?? save).focus();
  });
  form.addEventListener("paste", (event) => {
    const lines = event.clipboardData.getData("text").replace(/\r?\n$/, "").split(/\r?\n/);
    if (!event.target.dataset.column || (lines.length === 1 && !lines[0].includes("\t"))) return;
    event.preventDefault();
    columnFrom(event.target).slice(0, lines.length).forEach((first, down) => {
      const across = [...first.closest("tr").querySelectorAll("[data-column]")];
      const cells = lines[down].split("\t");
      across.slice(across.indexOf(first)).slice(0, cells.length).forEach((box, n) => {
        box.value = cells[n];
        followers.delete(box);
      });
    });
    count();
  });
  count();
}
