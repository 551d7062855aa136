// Sending a dataset's file, or a model's.

import { send } from "./api.js";
import { onSubmit, values } from "./forms.js";

/** On submit, send the chosen file to a collection of the API, and open what it became. */
function sends(form, collection, wrap) {
  const gauge = form.querySelector(".sending");
  const [words, bar] = gauge.children;
  onSubmit(form, async () => {
    const [file] = form.querySelector("[type=file]").files;
    const show = (share) => {
      words.textContent = `${share < 1 ? "Sending" : "Reading"} ${file.name}…`;
      bar.value = share;
    };
    show(0);
    gauge.hidden = false;
    try {
      const made = await send(`/v1/${collection}?${new URLSearchParams(values(form))}`, wrap(file), show);
      location.assign(`/console/${collection}/${made.id}`);
    } catch (error) {
      gauge.hidden = true;
      throw new Error(`${file.name}: ${error.message}`);
    }
  });
}

export function importModel(form) {
  sends(form, "models", (file) => file);
}

export function upload(form) {
  const zone = form.querySelector(".drop");
  const input = zone.querySelector("input");
  sends(form, "datasets", (file) => {
    const body = new FormData();
    body.append("file", file);
    return body;
  });
  // Otherwise choosing the same file again, once it is mended, would be no change.
  input.addEventListener("click", () => (input.value = ""));
  input.addEventListener("change", () => input.files.length && form.requestSubmit());

  // The whole page takes a drop, since one that missed the zone would leave the console.
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    zone.classList.remove("over");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    input.files = event.dataTransfer.files;
    form.requestSubmit();
  });
}
