// A text box with `data-names` drops down the options of that datalist, and still takes any text.
// The browser's own datalist would hide every other name once the box is filled.

const list = Object.assign(document.createElement("ul"), { id: "name-list", className: "names", popover: "manual", role: "listbox", ariaLabel: "Known names" });
document.querySelector("main").append(list);
const loose = (name) => name.toLowerCase().replace(/[\s_-]+/g, "");
const MOST = 200;
let box = null;

function open(input, typed = "") {
  close();
  const options = [...document.querySelectorAll(`#${input.dataset.names} option`)].filter(({ value }) => loose(value).includes(loose(typed)));
  if (!options.length) return;
  list.replaceChildren(...options.slice(0, MOST).map(({ value, dataset }, number) => {
    const item = Object.assign(document.createElement("li"), { id: `name-${number}`, role: "option" });
    item.dataset.value = value;
    item.append(
      Object.assign(document.createElement("span"), { textContent: value }),
      Object.assign(document.createElement("small"), { textContent: dataset.example ?? "" }),
    );
    return item;
  }));
  box = input;
  box.ariaExpanded = "true";
  box.setAttribute("aria-controls", list.id);
  list.showPopover();
  place();
}

function place() {
  if (!box) return;
  const { left, top, bottom, width } = box.getBoundingClientRect();
  list.style.minWidth = `${width}px`;
  list.style.left = `${Math.max(8, Math.min(left, innerWidth - list.offsetWidth - 8))}px`;
  list.style.top = `${bottom + list.offsetHeight < innerHeight ? bottom + 4 : top - list.offsetHeight - 4}px`;
}

function close() {
  if (!box) return;
  box.ariaExpanded = "false";
  box.removeAttribute("aria-activedescendant");
  box = null;
  list.hidePopover();
}

function choose(item) {
  const input = box;
  input.value = item.dataset.value;
  close();
  input.dispatchEvent(new Event("input", { bubbles: true }));
  if (input.matches(".words > input")) input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true })); // makes it a chip
}

function step(by) {
  const items = [...list.children];
  const now = items.findIndex((item) => item.ariaSelected === "true");
  const next = items.at((now < 0 && by < 0 ? by : now + by) % items.length);
  items.forEach((item) => (item.ariaSelected = String(item === next)));
  box.setAttribute("aria-activedescendant", next.id);
  next.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", ({ target }) => target.matches("[data-names]") && open(target));
document.addEventListener("input", ({ target, isTrusted }) => isTrusted && target.matches("[data-names]") && open(target, target.value));
document.addEventListener("focusout", close);
document.addEventListener("scroll", place, true);
list.addEventListener("mousedown", (event) => event.preventDefault()); // the box keeps the focus
list.addEventListener("click", ({ target }) => target.closest("li") && choose(target.closest("li")));

document.addEventListener("keydown", (event) => {
  if (!event.target.matches("[data-names]") || event.isComposing) return;
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (by) {
    if (!box) open(event.target);
    if (box) step(by);
  } else if (box && event.key === "Enter") {
    const item = list.querySelector("[aria-selected=true]");
    item ? choose(item) : close();
  } else if (box && event.key === "Escape") close();
  else return;
  event.preventDefault();
}, true); // before a list of words takes Enter for what is half typed
