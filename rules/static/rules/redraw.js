// The server redraws a form from what it was sent. Text that is typed meanwhile is put back.

const region = document.querySelector("[data-redrawn]");
const typed = new Map();

document.addEventListener("htmx:beforeRequest", ({ detail }) => detail.target === region && typed.clear());
region.addEventListener("input", ({ target }) => {
  if (target.matches("input:not([type]), textarea")) typed.set(target.id, target.value);
});
region.addEventListener("htmx:afterSwap", () => {
  for (const [id, text] of typed) {
    const box = document.getElementById(id);
    if (box) box.value = text;
  }
});
