import { ask, fields, toast } from "./common.js";

const [view, downloads, sheet, choices, strays] = ["view", "downloads", "sheet", "choices", "strays"].map(
  (id) => document.getElementById(id),
);

view.addEventListener("change", () => view.submit());

// Fetched and not followed, so that a refusal shows on this page.
downloads.addEventListener("submit", async (event) => {
  event.preventDefault();
  const query = new URLSearchParams({ ...fields(view), ...fields(downloads) });
  const preparing = toast("Preparing the file…");
  const response = await ask(`/download/${event.submitter.value}?${query}`).finally(() => preparing.remove());
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
});

sheet.addEventListener("submit", (event) => event.preventDefault());
sheet.file.addEventListener("change", async () => {
  const { file, id_column } = fields(sheet);
  sheet.file.value = "";
  await ask(`/api/sheet?${new URLSearchParams({ file: file.name, id_column })}`, "PUT", file);
  location.reload();
});

choices.addEventListener("submit", async (event) => {
  event.preventDefault();
  const { sections, mm_per_px } = fields(choices);
  await ask("/api/choices", "PUT", { sections: sections || null, mm_per_px: mm_per_px.replace(",", ".") || null });
  location.reload();
});

const count = await (await ask("/api/strays")).json();
strays.textContent = `${count}${count === 1000 ? " or more" : ""} ${count === 1 ? "photo" : "photos"} in no plot`;
strays.hidden = !count;
