// The server redraws a form from what it was sent, and the user does not wait for it: an answer
// that a newer change has overtaken is not shown, and what was typed or ticked meanwhile is put back.

const region = document.querySelector("[data-redrawn]");
const typed = new Map();
let latest = null;

region.addEventListener("htmx:trigger", () => (latest = null));
document.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (detail.target !== region) return;
  latest = detail.xhr;
  typed.clear();
});
region.addEventListener("input", ({ target }) => {
  if (target.matches("[type=checkbox]")) typed.set(target.id, { checked: target.checked });
  else if (target.matches("input:not([type]), [type=text], textarea, select:not([hx-post])")) typed.set(target.id, { value: target.value });
});
region.addEventListener("htmx:beforeSwap", ({ detail }) => (detail.shouldSwap &&= detail.xhr === latest));
region.addEventListener("htmx:afterSwap", () => {
  for (const [id, state] of typed) Object.assign(document.getElementById(id) ?? {}, state);
});
