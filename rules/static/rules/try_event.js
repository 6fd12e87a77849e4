// A result is shown only while it is that of the event in the box, under the rules in the list.

const box = document.querySelector("#event");
const tried = document.querySelector("#tried");

function clear(parts) {
  htmx.trigger(box.form, "htmx:abort");
  tried.querySelectorAll(parts).forEach((part) => part.remove());
}

box.addEventListener("input", () => clear(":scope > *"));
document.addEventListener("rulesChanged", () => clear(":scope > :not(details)")); // the curl line still holds
