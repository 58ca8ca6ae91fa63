// Speaks the robot's words with the browser's voices, or plays the controller's own voice.
import { $ } from "../../static/dom.js";
import { on } from "../../static/events.js";
import * as sound from "./sound.js";

const NEEDS_CLICK = "Click anywhere to let the browser speak.";
const synthesis = window.speechSynthesis;
const aloud = $("#voice");
const note = $("#voice-note");
let language = "en-US";
let here = true;
/** The last speech came as sound, so no voice of the browser is needed. */
let streamed = false;

/** One on this computer if there is any, and of the right region if there is a choice. */
function bestVoice() {
  const tagOf = (voice) => voice.lang.replace("_", "-");
  const merit = (voice) => 4 * voice.localService + 2 * (tagOf(voice) === language) + voice.default;
  return synthesis
    ?.getVoices()
    .filter((voice) => tagOf(voice).split("-")[0] === language.split("-")[0])
    .sort((one, other) => merit(other) - merit(one))[0];
}

const isOnline = () => !streamed && bestVoice()?.localService === false;

function checkVoice() {
  const online = isOnline();
  const chosen = localStorage.getItem("aloud") ?? "on";
  aloud.checked = online ? chosen === "online" : chosen !== "off";
  if (online) note.textContent = "The voice is online: it sends replies to the browser's maker.";
  else if (!synthesis && !streamed) note.textContent = "This browser cannot speak.";
  else note.textContent = here || !aloud.checked ? "" : "Another tab speaks. Click here to take over.";
}

/** Whether this page is the one that speaks. */
export function speakHere(wanted) {
  here = wanted;
  if (!here) hush();
  checkVoice();
}

export function play(base64, rate) {
  streamed = true;
  checkVoice();
  if (!sound.play(base64, rate, aloud.checked && here)) note.textContent = NEEDS_CLICK;
}

export function speak(text, onSounding) {
  streamed = false;
  checkVoice();
  if (!synthesis || !aloud.checked || !here) return;
  const utterance = new SpeechSynthesisUtterance(text);
  Object.assign(utterance, { lang: language, voice: bestVoice() ?? null });
  utterance.onstart = () => onSounding(true);
  utterance.onend = () => onSounding(false);
  utterance.onerror = ({ error }) => {
    onSounding(false);
    if (error === "not-allowed") note.textContent = NEEDS_CLICK;
    else if (!["canceled", "interrupted"].includes(error)) note.textContent = "No voice found.";
  };
  synthesis.speak(utterance);
}

export function hush() {
  synthesis?.cancel();
  sound.stop();
}

synthesis?.addEventListener("voiceschanged", checkVoice);
checkVoice();

aloud.addEventListener("change", () => {
  localStorage.setItem("aloud", aloud.checked ? (isOnline() ? "online" : "on") : "off");
  hush();
});

addEventListener("storage", ({ key }) => {
  if (key !== "aloud") return;
  hush();
  checkVoice();
});

on("forget", hush);
on("status_changed", (status) => (language = status.language));
// The browser's voice can be a little behind the simulated one.
on("command_handled", ({ command, ok, replayed }) => ok && !replayed && ["stop", "pause"].includes(command) && hush());
