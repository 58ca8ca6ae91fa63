// The line for typing: as the visitor, as the robot, or to the model.
import { send, sendFrom, sendInTurn } from "./api.js";
import { $, onSubmit, wipe } from "./dom.js";
import { on } from "./events.js";

const HINTS = {
  hear: "Type as the visitor",
  say: "Words for the robot to say",
  steer: "An instruction for the next reply",
  note: "A fact for the robot to know",
  attach: "The URL of a picture or document",
};
const form = $("#composer");
const { kind, keep, text } = form.elements;

function showKind() {
  const lasting = kind.value === "steer" && keep.checked;
  text.placeholder = lasting ? "An instruction for every reply" : HINTS[kind.value];
  $("#keep").hidden = kind.value !== "steer";
}

function sendTyped(typed) {
  if (kind.value === "hear") return sendInTurn("hear", { text: typed }, `Waiting to be heard: ${typed}`);
  if (kind.value === "attach") return sendInTurn("attach", { source: typed }, "Fetching the link…");
  if (kind.value === "steer") return send("steer", { text: typed, keep: keep.checked });
  return send(kind.value, { text: typed });
}

onSubmit(form, () => {
  if (!text.value.trim()) return;
  sendFrom(text, sendTyped);
  // A proposal comes next, and its keys are letters.
  if (document.body.dataset.mode === "approve") text.blur();
});

$("#speak-now").addEventListener("click", () => {
  if (kind.value !== "steer") send("speak_now");
  else sendFrom(text, (typed) => send("speak_now", { text: typed || undefined }));
});

on("forget", () => {
  wipe(text);
  keep.checked = false;
  showKind();
});

form.addEventListener("change", showKind);
// Arrow keys also click a radio button, and then the focus should stay on it.
form.querySelector(".segments").addEventListener("click", ({ detail }) => {
  if (detail > 0) setTimeout(() => text.focus());
});
showKind();

on("status_changed", ({ steering }) => {
  $("#steering").hidden = !steering;
  $("#steering span").textContent = steering;
});
