// Files that are chosen, dropped or pasted.
import { upload } from "./api.js";
import { $ } from "./dom.js";
import { onDrop } from "./drops.js";
import { on } from "./events.js";
import { complain } from "./toasts.js";

let limit = Infinity;
on("hello", ({ max_upload }) => (limit = max_upload));

function attach(files) {
  for (const file of files) {
    if (file.size > limit) complain(`${file.name} is over the limit of 50 MB.`);
    else upload(file);
  }
}

$("#attach").addEventListener("click", () => $("#files").click());

$("#files").addEventListener("change", ({ target }) => {
  attach([...target.files]);
  target.value = "";
});

onDrop(document.body, attach);

addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Office programs copy a picture of the selection along with its text.
  const isText = types.includes("text/plain") && types.includes("text/html");
  if (files.length === 0 || isText) return;
  event.preventDefault();
  attach([...files]);
});
