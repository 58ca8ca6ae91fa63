// Who is visiting, their consent, and the language.
import { send } from "./api.js";
import { $, clock, onSubmit, setOptions } from "./dom.js";
import { on } from "./events.js";

const form = $("#new-visit");
const picker = $("#language");
const names = new Intl.DisplayNames("en", { type: "language" });
let languages = [];
let status = {};
let startedAt = null;
let requiresConsent = false;

function nameOf(tag) {
  try {
    return `${names.of(tag.split("-")[0])} (${tag})`;
  } catch {
    return tag;
  }
}

function howTheNextStarts(state) {
  if (state === "paused") return "The robot is paused.";
  if (state === "consent") return "It starts once you record consent.";
  if (requiresConsent) return "Give the participant's id, and choose New visit.";
  if (status.by_appointment) return "The robot waits for you: choose New visit. One without an id lets passers-by in again.";
  return "One starts when someone comes near or speaks, or with New visit.";
}

function show() {
  const { state, visit, participant, condition, language } = status;
  const awaited = state === "consent";
  $("#visit strong").textContent = participant ?? (visit || awaited ? "Anonymous" : "Nobody");
  $("#visit span").textContent = condition;
  $("#since").textContent = visit && startedAt ? `since ${clock(startedAt)}` : "";
  $("#end-visit").disabled = !visit && !awaited;
  $("#next-visit").textContent = howTheNextStarts(state);
  $("#consent").hidden = !awaited;
  $("#consent-question").textContent = `Has ${participant ?? "this visitor, who has no id,"} given consent?`;
  if (!language) return;
  setOptions(picker, [...new Set([...languages, language])].map((tag) => [tag, nameOf(tag)]));
  picker.value = language;
}

on("hello", (hello) => {
  languages = hello.languages;
  requiresConsent = hello.requires_consent;
  $("#condition").hidden = hello.conditions.length === 0;
  const named = hello.conditions.map((name) => [name, name]);
  setOptions(form.elements.condition, [["", "Automatic"], ...named]);
});

on("visit_started", ({ time }) => {
  startedAt = time;
  show();
});

on("status_changed", (event) => {
  status = event;
  show();
});

/** A slip of the finger must not cost a participant's session. */
function mayEndVisit() {
  return !(status.visit && status.participant) || confirm(`End the visit of ${status.participant}?`);
}

onSubmit(form, async ({ participant, condition }) => {
  const fields = {
    participant: participant.value.trim() ? participant.value : null,
    condition: condition.value || null,
  };
  if (mayEndVisit() && (await send("new_visit", fields))) {
    form.reset();
    document.activeElement.blur();
  }
});

$("#end-visit").addEventListener("click", () => mayEndVisit() && send("end_visit"));
$("#consent-given").addEventListener("click", () => send("consent", { given: true }));
$("#consent-declined").addEventListener("click", () => send("consent", { given: false }));

picker.addEventListener("change", async () => {
  if (!(await send("language", { language: picker.value }))) show();
});
