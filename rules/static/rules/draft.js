// A rule that is being written is marked unsaved, and is drawn again when Back returns to it.
// The browser alone would refill only the controls that the page began with.

const form = document.querySelector("#rule");
const sentence = form.querySelector("#sentence");
const key = `draft ${location.href} ${form.elements.mark.value}`;
let saved = false;
const markUnsaved = () => form.toggleAttribute("data-unsaved", true);

sentence.addEventListener("input", markUnsaved);
sentence.addEventListener("change", markUnsaved);
sentence.addEventListener("htmx:afterSwap", markUnsaved);
form.addEventListener("submit", () => (saved = true));

addEventListener("pagehide", () => {
  const entries = [...new FormData(form)].filter(([name]) => name !== "csrfmiddlewaretoken");
  if (!saved && form.matches("[data-unsaved]")) sessionStorage.setItem(key, new URLSearchParams(entries));
});
addEventListener("pageshow", ({ persisted }) => {
  const draft = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  saved = false;
  if (!draft || persisted || performance.getEntriesByType("navigation")[0].type !== "back_forward") return;
  const values = new FormData();
  for (const [name, value] of new URLSearchParams(`${draft}&do=show`)) values.append(name, value);
  htmx.ajax("POST", location.pathname, { target: sentence, swap: "innerHTML settle:0ms", values });
});
