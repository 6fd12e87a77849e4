// A new lookup is named after its file, until the user types a name.

const name = document.querySelector("#id_name");

document.addEventListener("chosen", ({ detail: [file] }) => {
  if (!name || (name.value && name.value !== name.dataset.proposed)) return;
  const words = file.name.replace(/(\.\w{2,7}){1,2}$/, "").replaceAll(/[_-]+/g, " ").trim();
  name.value = name.dataset.proposed = words.charAt(0).toUpperCase() + words.slice(1);
});

// The address names the uploaded file, so that a reload or Back does not mean sending it again.

function remember() {
  const url = new URL(location);
  const upload = document.querySelector(".drop-zone li input:enabled")?.value;
  for (const [key, value] of Object.entries({ upload, name: upload && name?.value })) {
    if (value) url.searchParams.set(key, value);
    else url.searchParams.delete(key);
  }
  history.replaceState(history.state, "", url);
}

document.addEventListener("uploaded", remember);
name?.addEventListener("change", remember);
