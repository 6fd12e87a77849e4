// A list of words as chips: Enter adds the typed word, and Backspace takes the last one off.
// The text box has the list's own name, so a word that is still in it is sent too.

function add(box) {
  const words = box.closest(".words");
  const word = box.value.trim();
  box.value = "";
  if ([...words.querySelectorAll(".chip input")].some((input) => input.value === word)) return;
  const chip = words.querySelector("template").content.firstElementChild.cloneNode(true);
  chip.querySelector("span").textContent = chip.querySelector("input").value = word;
  chip.querySelector("button").ariaLabel = `Remove ${word}`;
  box.before(chip);
}

const changed = (box) => box.dispatchEvent(new Event("change", { bubbles: true }));

document.addEventListener("keydown", (event) => {
  const box = event.target;
  if (!box.matches(".words > input") || event.isComposing) return;
  if (event.key === "Enter" && box.value.trim()) {
    event.preventDefault();
    add(box);
    changed(box);
  } else if (event.key === "Backspace" && !box.value && box.previousElementSibling?.matches(".chip")) {
    box.previousElementSibling.remove();
    changed(box);
  }
});

document.addEventListener("click", ({ target }) => {
  const box = target.closest(".words")?.querySelector(":scope > input");
  if (!box) return;
  box.focus();
  if (!target.closest(".chip button")) return;
  target.closest(".chip").remove();
  changed(box);
});

// A button offers a word for a list: <button data-add-word="the box's id" value="NULL">.
document.addEventListener("click", ({ target }) => {
  const offer = target.closest("[data-add-word]");
  if (!offer) return;
  const box = document.getElementById(offer.dataset.addWord);
  box.value = offer.value;
  add(box);
  changed(box);
});
