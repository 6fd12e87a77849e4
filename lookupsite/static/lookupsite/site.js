// What every page shares: htmx settings, dialogs, menus and confirmations.

const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  }, true);

function toast(text, tone) {
  const note = Object.assign(document.createElement("div"), { className: `notice ${tone}`, textContent: text });
  document.querySelector(".toasts").replaceChildren(note);
  setTimeout(() => note.remove(), 6000);
}

function confirmThen(question, source, proceed) {
  const dialog = document.querySelector("#confirmation").content.firstElementChild.cloneNode(true);
  dialog.querySelector("p").textContent = question;
  dialog.querySelector(".primary").textContent = source.dataset.confirmLabel ?? "Confirm";
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (dialog.returnValue === "yes") proceed();
  });
  document.body.append(dialog);
  dialog.showModal();
}

// htmx

htmx.config.responseHandling.unshift({ code: "400|409", swap: true });

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = document.cookie.match(/\bcsrftoken=([^;]+)/)?.[1];
});
document.addEventListener("htmx:sendError", () => toast("The site cannot be reached. Check your connection.", "bad"));
document.addEventListener("htmx:responseError", ({ detail }) => {
  const reasons = { 403: "Your role does not allow that.", 404: "That no longer exists. Reload the page.", 507: "The site's disk is full. Tell its operator." };
  toast(reasons[detail.xhr.status] ?? "Something went wrong. Try again in a moment.", "bad");
});
document.addEventListener("htmx:confirm", (event) => {
  const { question, elt, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  confirmThen(question, elt, () => issueRequest(true));
});
// A part that polls waits while one of its menus is open, since a swap would close it.
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt } = event.detail;
  if (elt.matches("[hx-trigger*=every]") && elt.querySelector(":popover-open")) event.preventDefault();
});
// With hx-sync="this:queue last", an answer that newer input has overtaken is not shown.
const overtaken = new WeakSet();
on("htmx:trigger", "[hx-sync*='queue last']", (element, { target }) => element === target && overtaken.add(element));
document.addEventListener("htmx:beforeSend", ({ target }) => overtaken.delete(target));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (overtaken.has(detail.requestConfig.elt)) detail.shouldSwap = false;
});
// A wide table that is drawn again stays where it was scrolled to.
document.addEventListener("htmx:beforeSwap", ({ detail: { target } }) => {
  const table = target.querySelector("[data-keep-scroll]");
  if (!table) return;
  const { id, scrollLeft } = table;
  target.addEventListener("htmx:afterSwap", () => document.getElementById(id)?.scrollTo(scrollLeft, 0), { once: true });
});

// Dialogs

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "dialog" && !target.open) target.showModal();
});
document.addEventListener("closeDialog", () => document.querySelector("#dialog").close()); // an HX-Trigger
on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "dialog [data-close]", (button) => button.closest("dialog").close());

on("submit", "form[data-confirm]", (form, event) => {
  if (form.confirmed) return;
  event.preventDefault();
  event.stopPropagation();
  confirmThen(form.dataset.confirm, form, () => {
    form.confirmed = true;
    form.requestSubmit(event.submitter);
    form.confirmed = false;
  });
});

// A double click must not start two runs, or save the same rows twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (event.timeStamp - form.sentAt < 1000) event.preventDefault();
  else form.sentAt = event.timeStamp;
});

// Leaving a form that is marked `data-unsaved` takes a confirmation, but not by saving or by Cancel.

let leaving = false;
document.addEventListener("click", ({ target }) => (leaving = Boolean(target.closest("[data-leave]"))), true);
document.addEventListener("submit", (event) => (leaving = Boolean(event.target.sentAt || !event.defaultPrevented) && event.target.matches("[data-unsaved]")));
on("htmx:beforeOnLoad", "form[data-unsaved]", (form, { target, detail }) => {
  if (target === form) leaving = Boolean(detail.xhr.getResponseHeader("HX-Redirect"));
});
addEventListener("pageshow", () => (leaving = false));
addEventListener("beforeunload", (event) => {
  if (!leaving && document.querySelector("[data-unsaved]")) event.preventDefault();
});

// Menus are popovers, placed here beside their buttons.

function place(menu) {
  const button = document.querySelector(`[popovertarget="${menu.id}"]`).getBoundingClientRect();
  const { width, height } = menu.getBoundingClientRect();
  const left = button.left + width < innerWidth - 24 ? button.left : button.right - width;
  const top = button.bottom + height < innerHeight - 8 ? button.bottom + 4 : button.top - height - 4;
  Object.assign(menu.style, { left: `${Math.max(8, left)}px`, top: `${Math.max(8, top)}px` });
}

on("beforetoggle", ".menu", (menu) => requestAnimationFrame(() => menu.isConnected && place(menu)));
document.addEventListener("scroll", () => document.querySelectorAll(".menu:popover-open").forEach(place), true);
on("click", ".menu > a, .menu > button", (item) => item.parentElement.hidePopover());

// Small conveniences

on("change", "form[data-submit]", (form) => form.requestSubmit());
on("click", "[data-copy]", async (button) => {
  const source = document.querySelector(button.dataset.copy);
  getSelection().selectAllChildren(source);
  if (!navigator.clipboard) return toast("Selected. Press Ctrl+C to copy.", "info"); // plain HTTP has no clipboard
  await navigator.clipboard.writeText(source.value ?? source.textContent);
  toast("Copied.", "good");
});
on("mouseover", ".data :is(td, th), .truncate", (cell) => {
  if (cell.scrollWidth > cell.clientWidth) cell.title ||= cell.textContent.trim();
});
