// Turns the visitor's voice into words with the browser's recognition.
import { sendInTurn } from "../../static/api.js";
import { $ } from "../../static/dom.js";
import { on } from "../../static/events.js";
import { complain } from "../../static/toasts.js";
import { record } from "./recording.js";
import { hush } from "./voice.js";

const Recognition = window.SpeechRecognition ?? window.webkitSpeechRecognition;
const TO_THE_MAKER =
  "The microphone button may send your voice to the browser's maker (Google, Microsoft or Apple).";
const PROBLEMS = {
  "not-allowed": "The browser may not use the microphone. Allow it in the address bar.",
  "audio-capture": "No microphone was found.",
  network: "The browser could not reach its speech service. Type instead.",
  "no-speech": "No speech was heard.",
};
let recognition = null;
let language = "en-US";
let withSound = false;

/** A speech model is to hear the voice itself. */
export function sendSound(wanted) {
  withSound = wanted;
  if (Recognition) note.textContent = wanted ? `${TO_THE_MAKER} It also sends it to the model.` : TO_THE_MAKER;
}

function dictate() {
  if (recognition) return recognition.stop();
  hush();
  const field = $("#text");
  const typed = field.value;
  recognition = Object.assign(new Recognition(), { lang: language, interimResults: true });
  const recording = withSound ? record().catch(() => null) : Promise.resolve(null);
  recognition.onresult = async ({ results }) => {
    const text = [...results].map(([best]) => best.transcript).join("").trim();
    field.value = text;
    if (!results[results.length - 1].isFinal) return;
    field.value = typed;
    if (!text || (await (await recording)?.send(text))) return;
    sendInTurn("hear", { text }, `Waiting to be heard: ${text}`);
  };
  recognition.onerror = ({ error }) => {
    if (error !== "aborted") complain(PROBLEMS[error] ?? `Recognition failed (${error}).`);
  };
  recognition.onend = () => {
    recognition = null;
    recording.then((each) => each?.stop());
    $("#dictate").ariaPressed = false;
  };
  $("#dictate").ariaPressed = true;
  recognition.start();
}

const [microphone, note] = $("#demo-microphone").content.children;
$("#text").after(microphone);
$("#composer").append(note);
microphone.hidden = !Recognition;
microphone.addEventListener("click", dictate);
note.textContent = Recognition
  ? TO_THE_MAKER
  : "This browser has no speech recognition, so type instead.";

on("forget", () => {
  if (recognition) recognition.onresult = null;
  recognition?.abort();
});

on("status_changed", (status) => {
  language = status.language;
  microphone.disabled = status.state === "paused";
  if (microphone.disabled) recognition?.abort();
});
