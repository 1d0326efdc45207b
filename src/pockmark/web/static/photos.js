import { changePhoto, fields } from "./common.js";

async function change(element, wanted) {
  await changePhoto(element.closest("article").dataset.id, wanted);
  location.reload();
}

for (const form of document.querySelectorAll("form.naming")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    change(form, fields(form));
  });
}
addEventListener("click", ({ target }) => {
  if (target.dataset.change) change(target, JSON.parse(target.dataset.change));
  if ("rename" in target.dataset) {
    const form = target.closest("article").querySelector("form");
    [form.hidden, target.hidden] = [false, true];
    form.sample.focus();
  }
});
