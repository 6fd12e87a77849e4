// Sends the files of a drop zone in parts, and carries on where a broken upload stopped.

const PARTS_AT_ONCE = 3;
const PAUSES = [1, 2, 4, 8, 15, 30]; // seconds between tries
const DISK_FULL = 507;
const MANIFEST = /manifest\.json$/i;
const NOT_A_TABLE = /^[._]|^(readme|licen[cs]e)\b|\.(md|pdf|html?)$|^(thumbs\.db|desktop\.ini)$/i;

const byName = (one, other) => one.name.localeCompare(other.name, "en", { numeric: true }); // part-2 before part-10

class Refused extends Error {}

function spellSize(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}B` : `${bytes} bytes`;
}

async function call(url, method, body) {
  const token = document.cookie.match(/\bcsrftoken=([^;]+)/)?.[1];
  const headers = { "Content-Type": "application/json", "X-CSRFToken": token };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  if (response.status >= 500 && response.status !== DISK_FULL) throw new Error(response.statusText);
  const answer = await response.json().catch(() => ({ error: "Reload the page and try again." }));
  if (answer.error) throw new Refused(answer.error);
  return answer;
}

// XMLHttpRequest, because fetch does not report how much it has sent.
function put(url, blob, signal, report) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url);
    request.upload.onprogress = (event) => report(event.loaded);
    request.onloadend = () => {
      if (request.status >= 200 && request.status < 300) resolve();
      else reject(request.status === DISK_FULL ? new Refused(JSON.parse(request.response).error) : new Error());
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(blob);
  });
}

// The upload's id is remembered, so that choosing the same file after a reload resumes it.
async function begin(base, file, memory) {
  const id = localStorage.getItem(memory);
  const earlier = id && (await call(`${base}${id}/`, "GET").catch((error) => {
    if (!(error instanceof Refused)) throw error;
  }));
  const upload = earlier || (await call(base, "POST", { name: file.name, size: file.size }));
  localStorage.setItem(memory, upload.id);
  return upload;
}

async function send(base, file, signal, report) {
  const memory = JSON.stringify([base, file.path ?? file.name, file.size, file.lastModified]);
  const upload = await begin(base, file, memory);
  const sent = upload.parts.map((part) => (part.done ? part.size : 0));
  const waiting = upload.parts.filter((part) => !part.done);
  const work = async () => {
    for (let part; !signal.aborted && (part = waiting.shift()); ) {
      const start = (part.number - 1) * upload.part_size;
      await put(part.url, file.slice(start, start + part.size), signal, (bytes) => {
        sent[part.number - 1] = bytes;
        report(sent.reduce((sum, size) => sum + size));
      });
    }
  };
  const outcomes = await Promise.allSettled(Array.from({ length: PARTS_AT_ONCE }, work));
  const failure = outcomes.find(({ status }) => status === "rejected");
  if (signal.aborted || failure) throw failure?.reason ?? new Error();
  await call(`${base}${upload.id}/finish/`, "POST");
  localStorage.removeItem(memory);
  return upload.id;
}

async function follow(zone, item, file) {
  const [state, bar, resume, input] = ["[data-state]", "progress", "[data-resume]", "input"].map((part) => item.querySelector(part));
  const say = (text, className = "help") => Object.assign(state, { textContent: text, className });
  const { signal } = (item.transfer = new AbortController());
  item.ariaBusy = "true";
  [bar.hidden, resume.hidden] = [false, true];
  for (const pause of [...PAUSES, null]) {
    try {
      input.value = await send(zone.dataset.uploads, file, signal, (bytes) => {
        bar.value = bytes / file.size;
        say(`${spellSize(bytes)} of ${spellSize(file.size)}`);
      });
      input.disabled = false;
      if (file.path) item.append(Object.assign(document.createElement("input"), { type: "hidden", name: `path-${input.value}`, value: file.path }));
      say(spellSize(file.size));
      break;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refused || pause === null) {
        say(error instanceof Refused ? error.message : "The connection was lost.", "error");
        Object.assign(resume, { hidden: false, onclick: () => follow(zone, item, file) });
        break;
      }
      say("Reconnecting…");
      await new Promise((resolve) => setTimeout(resolve, pause * 1000));
    }
  }
  item.ariaBusy = null;
  bar.hidden = true;
  announce(zone);
}

function announce(zone) {
  const busy = Boolean(zone.querySelector("[aria-busy]"));
  zone.querySelector("[type=file]").setCustomValidity(busy ? "Wait for the upload to finish." : "");
  const several = zone.closest("form")?.querySelector("[data-several]");
  if (several) several.hidden = zone.querySelectorAll("ul li").length < 2;
  if (!busy) zone.dispatchEvent(new Event("uploaded", { bubbles: true }));
}

function remove(item) {
  item.transfer?.abort();
  item.remove();
}

function accept(zone, files) {
  if (!files.length) return;
  if (!files.some((file) => file.path)) files.sort(byName);
  const { multiple } = zone.querySelector("[type=file]");
  if (!zone.matches("[data-adds]")) zone.querySelectorAll("li").forEach(remove);
  for (const file of multiple ? files : files.slice(0, 1)) {
    const item = zone.querySelector("template").content.firstElementChild.cloneNode(true);
    item.querySelector("[data-name]").textContent = file.path ?? file.name;
    zone.querySelector("ul").append(item);
    follow(zone, item, file);
  }
  const together = zone.closest("form")?.querySelector("[data-several] [value=true]");
  if (together && files.some((file) => file.path || MANIFEST.test(file.name))) together.checked = true;
  zone.dispatchEvent(new CustomEvent("chosen", { bubbles: true, detail: files }));
  announce(zone);
}

// The tables in a dropped folder, in natural order. Each has its `path`.
async function filesIn(entry) {
  if (NOT_A_TABLE.test(entry.name) && !MANIFEST.test(entry.name)) return [];
  if (entry.isFile) return [Object.assign(await new Promise((...ends) => entry.file(...ends)), { path: entry.fullPath.slice(1) })];
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) entries.push(...some);
  entries.sort(byName);
  return (await Promise.all(entries.map(filesIn))).flat();
}

const onZone = (type, handle) =>
  document.addEventListener(type, (event) => {
    const zone = event.target.closest?.(".drop-zone");
    if (zone) handle(zone, event);
  }, true);

onZone("change", (zone, event) => {
  event.stopPropagation(); // the form has not changed until the file has arrived
  accept(zone, [...event.target.files]);
  event.target.value = "";
});
onZone("dragover", (zone, event) => {
  event.preventDefault();
  zone.classList.add("over");
});
onZone("dragleave", (zone) => zone.classList.remove("over"));
onZone("drop", async (zone, event) => {
  event.preventDefault();
  zone.classList.remove("over");
  const takesFolders = zone.querySelector("[type=file]").multiple;
  const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return takesFolders && entry?.isDirectory ? filesIn(entry) : item.getAsFile();
  });
  accept(zone, (await Promise.all(dropped)).flat());
});
onZone("click", (zone, { target }) => {
  if (!target.closest("[data-remove]")) return;
  remove(target.closest("li"));
  announce(zone);
});
addEventListener("beforeunload", (event) => {
  if (document.querySelector(".drop-zone [aria-busy]")) event.preventDefault();
});
