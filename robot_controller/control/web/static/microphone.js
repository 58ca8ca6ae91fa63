// Push to talk. Whatever ends a press, the microphone closes.
import { send } from "./api.js";
import { $ } from "./dom.js";
import { on } from "./events.js";

const talk = $("#talk");
let microphone = "automatic";
let held = false;
let stuckOpen = false;

function show() {
  const automatic = microphone === "automatic";
  $(`#microphone [value=${automatic ? "automatic" : "closed"}]`).checked = true;
  talk.hidden = automatic;
  talk.ariaPressed = microphone === "open";
  talk.textContent = microphone === "open" ? "Microphone open" : "Hold to listen";
}

function press() {
  if (held) return;
  held = true;
  send("microphone", { microphone: "open" });
}

async function close() {
  stuckOpen = !(await send("microphone", { microphone: "closed" }));
}

function release() {
  if (held) close();
  held = false;
}

on("status_changed", (status) => {
  microphone = status.microphone;
  show();
});
on("hello", () => stuckOpen && close());

$("#microphone").addEventListener("change", async ({ target }) => {
  if (!(await send("microphone", { microphone: target.value }))) show();
});

talk.addEventListener("pointerdown", (event) => {
  talk.setPointerCapture(event.pointerId);
  press();
});
talk.addEventListener("keydown", ({ key }) => [" ", "Enter"].includes(key) && press());
talk.addEventListener("hotkey", (event) => {
  event.preventDefault();
  press();
});
talk.addEventListener("contextmenu", (event) => event.preventDefault());
talk.addEventListener("lostpointercapture", release);
talk.addEventListener("hotkeyup", release);
talk.addEventListener("keyup", ({ key }) => [" ", "Enter"].includes(key) && release());
talk.addEventListener("blur", release);
for (const type of ["blur", "pagehide"]) addEventListener(type, release);
