// What is typed into a form with `data-draft` outlives Back, a reload and a failed request.
// The form's markup is kept whole, since pages add controls that the browser would not bring back.
// This runs before the other scripts, so that they find the form as it was left.
const form = document.querySelector("form[data-draft]");
const { member } = document.body.dataset;
const key = () => `draft ${member} ${form.dataset.draft || location.href}`;
let leaving = false; // by saving, or by Cancel

function markupOf(form) {
  for (const control of form.querySelectorAll("input:not([type=file]), textarea:not([data-secret]), option")) {
    if (control.matches("option")) control.defaultSelected = control.selected;
    else if (control.matches("[type=checkbox], [type=radio]")) control.defaultChecked = control.checked;
    else control.defaultValue = control.value;
  }
  return form.innerHTML;
}

function keep() {
  if (!form.matches("[data-unsaved]")) return sessionStorage.removeItem(key());
  sessionStorage.setItem(key(), markupOf(form));
  if (leaving) sessionStorage.setItem("draft sent", key());
}

function restore(form, markup) {
  form.innerHTML = markup;
  form.toggleAttribute("data-unsaved", true);
  form.querySelectorAll("[aria-busy]").forEach((upload) => upload.remove());
  form.querySelectorAll(".htmx-request").forEach((part) => part.classList.remove("htmx-request"));
}

// A form that was sent and led to a page with no error is saved.
const [navigation] = performance.getEntriesByType("navigation");
const failed = navigation.responseStatus >= 400;
if (member && !failed) sessionStorage.removeItem(sessionStorage.getItem("draft sent"));
sessionStorage.removeItem("draft sent");

if (form) {
  const markup = sessionStorage.getItem(key());
  // A refusal that has just come is newer than the draft. One that is loaded again is older.
  if (markup && (!form.matches("[data-unsaved]") || navigation.type !== "navigate")) {
    restore(form, markup);
    document.querySelector(".page-head").after(document.querySelector("#restored").content.cloneNode(true));
  }

  // A form with data-changes="counted" says for itself when it has changes.
  const markUnsaved = () => form.dataset.changes === "counted" || form.toggleAttribute("data-unsaved", true);
  for (const type of ["input", "change", "uploaded"]) form.addEventListener(type, markUnsaved);
  form.addEventListener("click", ({ target }) => target.closest("button[name=do]") && markUnsaved());
  form.addEventListener("sending", () => (leaving = true));
  form.addEventListener("htmx:beforeOnLoad", ({ detail }) => (leaving ||= Boolean(detail.xhr.getResponseHeader("HX-Redirect"))));

  document.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-leave], [data-discard]") || target.closest("dialog")) return;
    form.removeAttribute("data-unsaved");
    if (target.closest("[data-discard]")) location.reload();
  });
  addEventListener("pageshow", () => (leaving = false));
  addEventListener("pagehide", keep);
  addEventListener("beforeunload", (event) => {
    if (!leaving && form.matches("[data-unsaved]")) event.preventDefault(); // closing the tab would lose it
  });
}

// A dialog's form with `data-draft` comes back as it was left, unless it was saved or cancelled.
const dialog = document.querySelector("#dialog");
const inDialog = () => dialog.querySelector("form[data-draft]");
const keyOf = (form) => `draft ${member} ${form.dataset.draft}`;

function keepDialog() {
  const form = inDialog();
  if (form) sessionStorage.setItem(keyOf(form), markupOf(form));
}

for (const type of ["input", "change", "uploaded"]) dialog.addEventListener(type, keepDialog);
dialog.addEventListener("htmx:afterSwap", ({ detail }) => {
  const form = inDialog();
  const markup = form && detail.requestConfig.verb === "get" && sessionStorage.getItem(keyOf(form));
  if (markup) restore(form, markup);
});
dialog.addEventListener("htmx:beforeOnLoad", ({ target, detail }) => {
  if (target === inDialog() && detail.xhr.status < 300) sessionStorage.removeItem(keyOf(target));
});
dialog.addEventListener("click", ({ target }) => target.closest("[data-leave]") && sessionStorage.removeItem(keyOf(inDialog())));
