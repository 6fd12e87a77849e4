// What every page shares: htmx settings, dialogs, menus and confirmations.

const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  }, true);

export function toast(text, tone) {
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

const csrfToken = () => document.cookie.match(/\bcsrftoken=([^;]+)/)?.[1] ?? ""; // signing in again changes it
const unreachable = () => toast("The site cannot be reached. Check your connection.", "bad");
document.addEventListener("htmx:configRequest", ({ detail: { elt, verb, headers, parameters } }) => {
  if (verb !== "post") return;
  headers["X-CSRFToken"] = csrfToken();
  delete parameters.csrfmiddlewaretoken;
  // The server acts once on a `submission`. A part of a form that is only drawn again sends none.
  if (!elt.closest("form")) parameters.submission = elt.submission ??= String(Math.random());
  else if (!elt.matches("form")) delete parameters.submission;
});
document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
  if (xhr.status) delete elt.submission;
  if (elt.matches("[role=switch]")) elt.checked = elt.defaultChecked; // a saved one is drawn anew
});
document.addEventListener("htmx:sendError", unreachable);
document.addEventListener("htmx:responseError", ({ detail }) => {
  if (detail.xhr.status === 401) return askToSignIn();
  const reasons = { 403: "Your role does not allow that.", 404: "That no longer exists. Reload the page.", 507: "The site's disk is full. Tell its operator." };
  toast(reasons[detail.xhr.status] ?? "Something went wrong. Try again in a moment.", "bad");
});
document.addEventListener("htmx:confirm", (event) => {
  const { question, elt, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  confirmThen(question, elt, () => issueRequest(true));
});
// A part that polls waits while one of its menus is open, since a swap would close it. It stops
// once it has begun a reload, which each further answer would begin anew.
const reloading = new WeakSet();
document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => xhr.getResponseHeader("HX-Refresh") && reloading.add(elt));
document.addEventListener("htmx:beforeRequest", (event) => {
  const { elt } = event.detail;
  if (elt.matches("[hx-trigger*=every]") && (reloading.has(elt) || elt.querySelector(":popover-open"))) event.preventDefault();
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
  if (target.matches("dialog") && !target.open) target.showModal();
});
const signIn = document.querySelector("#sign-in");
const askToSignIn = () => signIn.open || htmx.ajax("GET", signIn.dataset.form, signIn);
document.addEventListener("signedIn", () => {
  signIn.close();
  toast("You are signed in again.", "good");
});
document.addEventListener("closeDialog", () => document.querySelector("#dialog").close()); // an HX-Trigger
on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "dialog [data-close]", (button) => button.closest("dialog").close());

on("submit", "form[data-confirm]", (form, event) => {
  if (form.confirmed || form.checked) return;
  event.preventDefault();
  event.stopPropagation();
  confirmThen(form.dataset.confirm, form, () => {
    form.confirmed = true;
    form.requestSubmit(event.submitter);
    form.confirmed = false;
  });
});

// A second click sends nothing. A guarded form leaves its page only once the site is known to
// answer, and the user to be signed in.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.checked || !form.matches("[method=post]")) return;
  if (event.timeStamp < form.busyUntil) return event.preventDefault();
  form.busyUntil = event.timeStamp + 10_000;
  if (!form.elements.submission) return;
  event.preventDefault();
  const answer = await fetch(signIn.dataset.session).catch(() => null);
  if (!answer?.ok) {
    form.busyUntil = 0;
    return answer?.status === 401 ? askToSignIn() : unreachable();
  }
  form.elements.csrfmiddlewaretoken.value = csrfToken();
  form.dispatchEvent(new Event("sending"));
  form.checked = true;
  form.requestSubmit(submitter?.isConnected ? submitter : null);
  form.checked = false;
});
addEventListener("pageshow", () => [...document.forms].forEach((form) => (form.busyUntil = 0)));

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
// A link with `data-keep-query` takes along the search and the page, which change with no reload.
on("click", "a[data-keep-query]", (link) => {
  const [url, here] = [new URL(link.href), new URL(location).searchParams];
  for (const name of ["search", "page"]) if (here.get(name)) url.searchParams.set(name, here.get(name));
  link.href = url;
});
const isClipped = (cell) => cell.scrollWidth > cell.clientWidth;
on("mouseover", ".data :is(td, th), .truncate", (cell) => {
  if (isClipped(cell)) cell.title ||= cell.textContent.trim().slice(0, 500);
  cell.classList.toggle("clipped", isClipped(cell) && cell.matches("td"));
});
on("click", ".data td", (cell, event) => {
  if (!getSelection().isCollapsed || !(isClipped(cell) || cell.matches(".whole"))) return;
  event.stopPropagation();
  cell.classList.toggle("whole");
});
