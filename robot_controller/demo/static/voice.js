// Speaks the robot's words with the browser's voices.
import { $ } from "../../static/dom.js";
import { on } from "../../static/events.js";

const synthesis = window.speechSynthesis;
const aloud = $("#voice");
const note = $("#voice-note");
let language = "en-US";
let here = true;

/** One on this computer if there is any, and of the right region if there is a choice. */
function bestVoice() {
  const tagOf = (voice) => voice.lang.replace("_", "-");
  const merit = (voice) => 4 * voice.localService + 2 * (tagOf(voice) === language) + voice.default;
  return synthesis
    .getVoices()
    .filter((voice) => tagOf(voice).split("-")[0] === language.split("-")[0])
    .sort((one, other) => merit(other) - merit(one))[0];
}

function checkVoice() {
  const online = bestVoice()?.localService === false;
  const chosen = localStorage.getItem("aloud") ?? "on";
  aloud.checked = online ? chosen === "online" : chosen !== "off";
  if (online) note.textContent = "The voice is online: it sends replies to the browser's maker.";
  else note.textContent = here || !aloud.checked ? "" : "Another tab speaks. Click here to take over.";
}

/** Whether this page is the one that speaks. */
export function speakHere(wanted) {
  here = wanted;
  if (!here) hush();
  if (synthesis) checkVoice();
}

export function speak(text, onSounding) {
  if (synthesis) checkVoice();
  if (!aloud.checked || !here) return;
  const utterance = new SpeechSynthesisUtterance(text);
  Object.assign(utterance, { lang: language, voice: bestVoice() ?? null });
  utterance.onstart = () => onSounding(true);
  utterance.onend = () => onSounding(false);
  utterance.onerror = ({ error }) => {
    onSounding(false);
    if (error === "not-allowed") note.textContent = "Click anywhere to let the browser speak.";
    else if (!["canceled", "interrupted"].includes(error)) note.textContent = "No voice found.";
  };
  synthesis.speak(utterance);
}

export const hush = () => synthesis?.cancel();

if (synthesis) {
  synthesis.addEventListener("voiceschanged", checkVoice);
  checkVoice();
} else {
  Object.assign(aloud, { checked: false, disabled: true });
  note.textContent = "This browser cannot speak.";
}

aloud.addEventListener("change", () => {
  const online = bestVoice()?.localService === false;
  localStorage.setItem("aloud", aloud.checked ? (online ? "online" : "on") : "off");
  hush();
});

addEventListener("storage", ({ key }) => {
  if (key !== "aloud" || !synthesis) return;
  hush();
  checkVoice();
});

on("status_changed", (status) => (language = status.language));
// The browser's voice can be a little behind the simulated one.
on("command_handled", ({ command, ok, replayed }) => ok && !replayed && ["stop", "pause"].includes(command) && hush());
