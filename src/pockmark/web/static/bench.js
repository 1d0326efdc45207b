import { ask, changePhoto, isTyping, toast } from "./common.js";

const POLL_MS = 300;
const bench = document.querySelector("#bench");
const [camera, files] = ["#camera", "#files"].map((id) => document.querySelector(id));
let { stamp } = bench.dataset;
let [skipped, nameForCamera, waiting, silence] = [0, {}, 0, null];

const latestId = () => bench.querySelector(".reading")?.dataset.id;

async function show() {
  bench.innerHTML = await (await ask(`/bench/now?skip=${skipped}`)).text();
}

async function poll() {
  try {
    const now = await (await ask("/api/bench/stamp")).json();
    if (now !== stamp) {
      skipped = 0;
      await show();
      stamp = now;
    }
    silence?.remove();
  } catch (error) {
    silence = toast(error.message, true);
  }
  setTimeout(poll, POLL_MS);
}

// A phone keeps no copy of a photo that it took for a page, so this tries until it is stored.
async function send(file, path, name) {
  const limit = bench.dataset.maxMegabytes;
  if (file.size > limit * 1e6) return toast(`${path} is over the limit of ${limit} MB`, true);
  for (let retry = null; ; ) {
    try {
      const query = new URLSearchParams({ file: path, ...name });
      const { problem } = await (await ask(`/api/photos?${query}`, "POST", file)).json();
      retry?.remove();
      return problem && toast(`${path}: ${problem}`, true);
    } catch (error) {
      if (error.status && error.status < 500) return toast(`${path}: ${error.message}`, true);
      retry = toast(`${path} is not stored yet, and will be sent again. ${error.message}`, true);
      await new Promise((resolve) => setTimeout(resolve, 2000));
    }
  }
}

async function sendAll(chosen, name = {}) {
  waiting += 1;
  for (const [index, [file, path]] of chosen.entries()) {
    const progress = toast(`Sending ${index + 1} of ${chosen.length}: ${path}`);
    await send(file, path, name);
    progress.remove();
  }
  waiting -= 1;
}

// A dropped folder keeps its subfolders, which name the trial and the replication.
async function* filesIn(entry, isDropped = true) {
  if (entry.isFile) {
    const isPhoto = /^[^.].*\.(jpe?g|png|tiff?|webp|bmp|hei[cf])$/i.test(entry.name);
    if (isDropped || isPhoto) yield [await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1)];
    return;
  }
  const reader = entry.createReader();
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const inner of some) yield* filesIn(inner, false);
  }
}

const actions = {
  async retake() {
    await changePhoto(latestId(), { set_aside: true });
    toast("Set aside. Take it again.");
  },
  async confirm() {
    await changePhoto(latestId(), { is_retake: true });
    await show();
  },
  name: (name) => changePhoto(latestId(), name),
  camera(name) {
    nameForCamera = name;
    camera.click();
  },
  files: () => files.click(),
  skip() {
    skipped += 1;
    return show();
  },
};

bench.addEventListener("click", ({ target }) => {
  const data = target.closest("[data-do]")?.dataset;
  if (data) actions[data.do](JSON.parse(data.name ?? "{}"));
});
addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.repeat || isTyping(event));
  if (event.key === "r" && isPlain && latestId()) actions.retake();
});
for (const input of [camera, files]) {
  input.addEventListener("change", () => {
    // A phone's own name for a photo may be any number, which would be taken for a plot's.
    const nameOf = (file) => (input === camera ? `capture ${Date.now()}.jpg` : file.name);
    sendAll([...input.files].map((file) => [file, nameOf(file)]), input === camera ? nameForCamera : {});
    input.value = "";
  });
}
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
  });
}
addEventListener("drop", async ({ dataTransfer }) => {
  const items = [...dataTransfer.items].filter((item) => item.kind === "file");
  const chosen = [];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry) for await (const found of filesIn(entry)) chosen.push(found);
    else chosen.push([file, file.name]);
  }
  await sendAll(chosen);
});
addEventListener("beforeunload", (event) => waiting && event.preventDefault());
poll();
