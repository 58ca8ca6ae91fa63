// Who is visiting, their consent, and the language.
import { send } from "./api.js";
import { $, clock, onSubmit, setOptions, wipe } from "./dom.js";
import { on } from "./events.js";
import { dropComplaints } from "./toasts.js";

const form = $("#new-visit");
const picker = $("#language");
const names = new Intl.DisplayNames("en", { type: "language" });
let languages = [];
let status = {};
let started = null;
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
  if (state === "resting") return "The robot rests outside its opening hours.";
  if (state === "consent") return "It starts once you record consent.";
  if (requiresConsent) return "Give the participant's id, and choose New visit.";
  if (status.by_appointment) return "The robot waits for you: choose New visit. One without an id lets passers-by in again.";
  return "One starts when someone comes near or speaks, or with New visit.";
}

const isAwaited = () => status.state === "consent" || Boolean(status.participant && !status.visit);

function show() {
  const { state, visit, participant, condition, language, cut_off } = status;
  const awaited = isAwaited();
  const { time, session } = visit && started?.visit === visit ? started : {};
  $("#visit strong").textContent = participant ?? (visit || awaited ? "Anonymous" : "Nobody");
  $("#visit span").textContent = [condition, session && `session ${session}`].filter(Boolean).join(", ");
  $("#since").textContent = time ? `since ${clock(time)}` : "";
  $("#end-visit").disabled = !visit && !awaited;
  $("#withdraw").hidden = !visit;
  $("#cut-off").hidden = !cut_off || Boolean(visit) || awaited;
  $("#cut-off strong").textContent = cut_off ? `A restart cut short the visit of ${cut_off}.` : "";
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

on("visit_started", (event) => {
  started = event;
  show();
});

on("status_changed", (event) => {
  status = event;
  show();
});

/** A slip of the finger must not cost a participant's session. */
function mayEndVisit() {
  return !status.participant || confirm(`End the visit of ${status.participant}?`);
}

async function startVisit(fields) {
  if (!mayEndVisit()) return;
  dropComplaints();
  if (!(await send("new_visit", fields))) return;
  form.reset();
  wipe(form.elements.participant);
  form.dispatchEvent(new Event("input"));
  if (form.contains(document.activeElement)) document.activeElement.blur();
}

onSubmit(form, ({ participant, condition, session }) => {
  const id = participant.value.trim();
  return startVisit({
    participant: id || null,
    condition: condition.value || null,
    session: id ? session.value : "next",
  });
});

form.addEventListener("input", () => {
  $("#session").hidden = !form.elements.participant.value.trim();
});

for (const button of $("#cut-off").querySelectorAll("button")) {
  button.onclick = () => startVisit({ participant: status.cut_off, session: button.value });
}

$("#withdraw").addEventListener("click", () => {
  const who = status.participant ?? "this visitor";
  if (confirm(`Has ${who} withdrawn consent? The visit ends at once, and exports leave it out.`)) {
    send("consent", { given: false });
  }
});

$("#end-visit").addEventListener("click", () => mayEndVisit() && send("end_visit"));
$("#consent-given").addEventListener("click", () => send("consent", { given: true }));
$("#consent-declined").addEventListener("click", () => send("consent", { given: false }));

picker.addEventListener("change", async () => {
  if (!(await send("language", { language: picker.value }))) show();
});
