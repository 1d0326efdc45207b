import { Refused, ask, changePhoto, isTyping, toast } from "./common.js";
import { Viewer, cornersOf } from "./viewer.js";

const POINT_PAD_PX = 18;
const SAVE_AFTER_MS = 150;

const find = (selector) => document.querySelector(selector);
const photo = JSON.parse(find("#review").dataset.start);
const address = `/api/photos/${photo.id}/correction`;
const classes = photo.colours.map(([name]) => name);
const isPlot = !photo.hasMarks;
const [undone, done] = [[], []];
let [drawn, revision, accepted] = [];
let [picked, chosenClass, unsaved, timer, saving] = [null, classes[0], false, null, Promise.resolve()];

const viewer = new Viewer(find("#viewer"), photo, {
  ground(point) {
    if (picked || isPlot || photo.outlinesMarks) return pick(null);
    const pad = usualPad();
    addMark(cornersOf(point.map((at) => at - pad), point.map((at) => at + pad)));
  },
  pick,
  remove,
  reshape: (thing, rings) => edit(() => Object.assign(thing, rings, thing.name && { confidence: 1 })),
});

function load(state) {
  drawn = state.drawn;
  [unsaved, done.length, undone.length] = [false, 0, 0];
  showSaved(state);
  pick(null);
}

// Figures come from the store alone, which knows what counts.
function showSaved(state) {
  ({ revision, accepted } = state);
  for (const button of isPlot ? [] : document.querySelectorAll("[data-class]")) {
    button.querySelector("b").textContent = state.counts ? (state.counts[button.dataset.class] ?? 0) : "";
  }
  find("#headline").textContent = state.headline ?? "";
  Object.assign(find("#note"), { textContent: state.note, hidden: !state.note });
  find("#cut").hidden = !state.isCutOff;
}

function pick(thing) {
  picked = thing;
  viewer.show(drawn, picked);
  for (const button of document.querySelectorAll("[data-class]")) {
    button.ariaPressed = button.dataset.class === (isPlot ? String(drawn.score) : chosenClass);
  }
  const enabled = { remove: picked, undo: done.length, redo: undone.length };
  for (const [name, on] of Object.entries(enabled)) find(`[data-do=${name}]`).disabled = !on;
}

function usualPad() {
  const widths = drawn.marks.map(({ outline }) => Math.abs(outline[2][0] - outline[0][0]));
  return widths.length ? widths.sort((a, b) => a - b)[widths.length >> 1] / 2 : POINT_PAD_PX;
}

function edit(change) {
  done.push(structuredClone(drawn));
  undone.length = 0;
  change();
  changed();
}

function travel(from, to) {
  if (!from.length) return;
  to.push(drawn);
  [drawn, picked] = [from.pop(), null];
  changed();
}

function changed() {
  pick(picked);
  unsaved = true;
  find("#saved").textContent = "Saving…";
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_AFTER_MS);
}

function addMark(outline) {
  edit(() => drawn.marks.push({ name: chosenClass, outline, confidence: 1 }));
}

function remove(thing) {
  if (!thing) return;
  picked = null;
  edit(() => ["organs", "marks"].forEach((kind) => (drawn[kind] = drawn[kind].filter((other) => other !== thing))));
}

function classify(name, mark) {
  if (!classes.includes(name)) return;
  if (isPlot) return edit(() => (drawn.score = Number(name)));
  chosenClass = name;
  if (mark?.name && mark.name !== name) edit(() => Object.assign(mark, { name, confidence: 1 }));
  else pick(picked);
}

// One at a time, each on the revision that the last one made.
function save(accept = false) {
  clearTimeout(timer);
  saving = saving.catch(() => {}).then(async () => {
    if (!unsaved && !accept) return;
    unsaved = false;
    try {
      const body = { ...drawn, based_on: revision, accepted: accept || accepted };
      showSaved(await (await ask(address, "PUT", body)).json());
      if (accept && !accepted) throw new Refused(400, "Saved, but it cannot be accepted as it is.");
      if (!unsaved) find("#saved").textContent = "Saved";
    } catch (error) {
      unsaved = true;
      find("#saved").textContent = "Not saved";
      find("#clash").hidden = error.status !== 409;
      throw error;
    }
  });
  return saving;
}

async function goOn(accept) {
  await save(accept);
  location.href = `/review?after=${photo.id}`;
}

async function settleClash(keepMine) {
  const theirs = await (await ask(address)).json();
  find("#clash").hidden = true;
  find("#toasts").replaceChildren();
  find("#saved").textContent = "";
  if (!keepMine) return load(theirs);
  revision = theirs.revision;
  await save();
  toast("Theirs is kept in the store's history.");
}

const colour = () => new Map(photo.colours).get(chosenClass);
const actions = {
  box: () => viewer.draw("Rectangle", colour(), addMark),
  lesion: () => viewer.draw("Polygon", colour(), addMark),
  organ: () => viewer.draw("Polygon", null, (outline) => edit(() => drawn.organs.push({ outline }))),
  remove: () => remove(picked),
  undo: () => travel(done, undone),
  redo: () => travel(undone, done),
  accept: () => goOn(true),
  skip: () => goOn(false),
  theirs: () => settleClash(false),
  mine: () => settleClash(true),
};
const KEYS = { b: "box", l: "lesion", o: "organ", z: "undo", y: "redo", enter: "accept", n: "skip" };

find("aside").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  button.blur(); // or Enter would press it again
  if (button.dataset.do) actions[button.dataset.do]();
  else classify(button.dataset.class, picked);
});

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  if (isTyping(event) || (isCommand && !"zy".includes(key)) || (key === "enter" && event.target.matches("a, button"))) return;
  if (viewer.drawing?.enabled()) {
    if (key === "enter") viewer.drawing.completeShape?.();
    if (["z", "backspace"].includes(key)) viewer.drawing.deleteLastVertex?.();
    if (key === "escape") viewer.drawing.disable();
  } else if (/^[1-9]$/.test(key)) classify(isPlot ? key : classes[key - 1], picked ?? viewer.hovered);
  else if (["x", "delete", "backspace"].includes(key)) remove(picked ?? viewer.hovered);
  else if (key === "escape") pick(null);
  else if (key === "h") find("#viewer").classList.add("bare");
  else if (key === "z" && event.shiftKey) actions.redo();
  else if (find(`[data-do=${KEYS[key]}]`) && !(key === "enter" && event.repeat)) actions[KEYS[key]]();
});
find("#vouch").addEventListener("change", ({ target }) => {
  target.blur(); // or it would take the keys
  return changePhoto(photo.id, { vouched: target.checked });
});
addEventListener("keyup", () => find("#viewer").classList.remove("bare"));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

load(photo);
