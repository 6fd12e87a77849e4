// A new lookup is named after its file, until the user types a name.

const name = document.querySelector("#id_name");

function propose(fileName) {
  if (!name || (name.value && name.value !== name.dataset.proposed)) return;
  const words = fileName.replace(/(\.\w{2,7}){1,2}$/, "").replaceAll(/[_-]+/g, " ").trim();
  name.value = name.dataset.proposed = words.charAt(0).toUpperCase() + words.slice(1);
}

document.addEventListener("chosen", ({ detail: [file] }) => propose(file.path?.split("/")[0] ?? file.name));
document.addEventListener("change", ({ target }) => target.matches("#id_object") && propose(target.value.match(/([^/?]*)\/?(\?.*)?$/)[1]));

// The address names the uploaded file, so that a reload or Back does not mean sending it again.

const MOST_REMEMBERED = 20; // an address has a limited length

function remember() {
  const url = new URL(location);
  const given = [...document.querySelectorAll(".drop-zone li input:enabled")];
  for (const key of [...url.searchParams.keys()]) if (/^(upload|name|path-.*)$/.test(key)) url.searchParams.delete(key);
  if (given.length && given.length <= MOST_REMEMBERED) {
    for (const input of [...given, name]) if (input?.value) url.searchParams.append(input.name, input.value);
  }
  history.replaceState(history.state, "", url);
}

document.addEventListener("uploaded", remember);
name?.addEventListener("change", remember);
