document.querySelector("#print").addEventListener("click", () => print());
document.querySelector("select")?.addEventListener("change", ({ target }) => target.form.submit());
