// A new lookup is named after its file, until the user types a name.

const name = document.querySelector("#id_name");

document.addEventListener("chosen", ({ detail: [file] }) => {
  if (!name || (name.value && name.value !== name.dataset.proposed)) return;
  const words = file.name.replace(/(\.\w{2,7}){1,2}$/, "").replaceAll(/[_-]+/g, " ").trim();
  name.value = name.dataset.proposed = words.charAt(0).toUpperCase() + words.slice(1);
});
