// A reply that waits for the operator. Once they are at work on it, only they change the field.
import { send } from "./api.js";
import { $, el, onSubmit, wipe, words } from "./dom.js";
import { on } from "./events.js";

const NO_WORDS = "A reply without words.";
const form = $("#approval");
const field = $("#proposal");
let proposed = null;
let waiting = false;
let position = null;
/** The text that the field was last filled with. */
let original = "";

const pending = () => (waiting ? proposed : null);
const atWork = () => field.value !== original || document.activeElement === field;

function fill(text) {
  field.value = original = text;
}

/** What accepting the reply would end, by the study's count of turns or by the model's choice. */
function endingOf({ actions }, edited) {
  const { phase_number, phases, question, questions, turns_left } = position ?? {};
  const isLastStop = position && (phase_number ?? 0) === phases && (question ?? 0) === questions;
  const effect = isLastStop ? "ends the visit" : "moves the study on";
  if (actions.includes("goodbye")) {
    return edited ? "An edited reply does not end the visit." : "Accepting it also ends the visit.";
  }
  if (turns_left === 1) return `Answering this turn also ${effect}.`;
  if (!actions.includes("next")) return "";
  return edited ? `An edited reply also ${effect}, unless it asks a question.` : `Accepting it also ${effect}.`;
}

function show() {
  const reply = pending();
  if (!atWork()) fill(reply?.text ?? "");
  const replaced = reply && reply.text !== original;
  const calls = reply?.calls ?? [];
  const edited = field.value !== reply?.text;
  form.hidden = !reply && !atWork();
  $("#withdrawn").hidden = Boolean(reply);
  $("#newer").hidden = !replaced;
  $("#newer span").textContent = replaced ? reply.text || NO_WORDS : "";
  $("#accept").textContent = reply ? "Accept" : "Say it";
  $("#regenerate").disabled = !reply;
  $("#calls").hidden = calls.length === 0;
  $("#calls p").textContent = edited ? "An edited reply does not run:" : "Accepting it also runs:";
  $("#calls ul").replaceChildren(...calls.map((call) => el("li", words("code", call))));
  $("#ending").textContent = reply ? endingOf(reply, edited) : "";
  $("#ending").hidden = !$("#ending").textContent;
  field.placeholder = reply?.text === "" ? NO_WORDS : "";
  field.required = reply?.text !== "";
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + 2}px`;
}

function dropEdit() {
  fill("");
  field.blur();
  show();
}

on("status_changed", (status) => {
  waiting = status.state === "approval";
  position = status.position;
  show();
});

on("reply_proposed", (event) => {
  proposed = event;
  show();
});

// The focus stays, or the rest of a sentence would be taken for hotkeys.
on("forget", () => {
  proposed = null;
  original = "";
  field.removeEventListener("blur", show);
  wipe(field);
  field.addEventListener("blur", show);
  show();
});

onSubmit(form, async () => {
  const [reply, text] = [pending(), field.value];
  const edited = text === reply?.text ? undefined : text;
  const sent = reply ? send("approve", { proposal: reply.proposal, text: edited }) : send("say", { text });
  if ((await sent) && field.value === text) dropEdit();
});

$("#edit").addEventListener("click", () => field.focus());
$("#use-newer").addEventListener("click", dropEdit);

$("#regenerate").addEventListener("click", () => {
  dropEdit();
  send("regenerate");
});

$("#discard").addEventListener("click", () => {
  if (pending()) send("stop");
  dropEdit();
});

// Losing the focus can change the field, which must not happen in the middle of a click.
form.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
field.addEventListener("blur", show);
field.addEventListener("input", show);

field.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
