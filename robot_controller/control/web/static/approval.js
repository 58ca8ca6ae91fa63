// A reply that waits for the operator.
import { send } from "./api.js";
import { $, onSubmit } from "./dom.js";
import { on } from "./events.js";

const form = $("#approval");
const field = $("#proposal");
let proposed = null;

function fit() {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + 2}px`;
}

on("status_changed", ({ state }) => {
  form.hidden = state !== "approval";
  fit();
});

on("reply_proposed", (event) => {
  // A reconnection repeats the proposal, and must not undo an edit.
  if (event.time !== proposed?.time) field.value = event.text;
  proposed = event;
  fit();
});

on("visit_ended", () => {
  form.reset();
  proposed = null;
});

onSubmit(form, () => {
  const edited = field.value === proposed.text ? undefined : field.value;
  field.blur();
  send("approve", { proposal: proposed.proposal, text: edited });
});

$("#edit").addEventListener("click", () => field.focus());

field.addEventListener("input", fit);

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
