// The study's groups and participants, and what the robot remembers of one.
import { post } from "./api.js";
import { $, el, onSubmit, setOptions, wipe, words } from "./dom.js";
import { on } from "./events.js";
import { complain } from "./toasts.js";

const dialog = $("#memory");
const field = $("#memory textarea");
const problem = $("#memory-problem");
let inStudy = false;
let present = null;
/** `{ participant, was }` */
let opened = null;

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(20_000) }).catch(() => null);
  if (!response) throw new Error("The controller did not answer.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function refresh() {
  if (!inStudy) return;
  try {
    const { groups, participants, remembers } = await get("study");
    $("#study").hidden = groups.length === 0;
    $("#groups").replaceChildren(...groups.flatMap(([name, size]) => [words("dt", name), el("dd", `${size}`)]));
    $("#open-memory").hidden = !remembers;
    setOptions($("#participants"), participants.map((id) => [id, id]));
  } catch (error) {
    $("#study").hidden = false;
    $("#groups").replaceChildren(el("dt", error.message));
  }
}

on("hello", ({ has_roster }) => {
  inStudy = has_roster;
  refresh();
});
on("visit_started", ({ participant, replayed }) => participant && !replayed && refresh());
on("status_changed", ({ participant }) => (present = participant));
// Participants are erased from the command line, which no event tells of.
addEventListener("focus", refresh);

$("#open-memory").addEventListener("click", async () => {
  const participant = $("#new-visit").elements.participant.value.trim() || present;
  if (!participant) return complain("Give the participant's id first.");
  try {
    const { text } = await get(`memory?${new URLSearchParams({ participant })}`);
    field.value = text;
    opened = { participant, was: text };
    $("#memory-title").textContent = `What the robot remembers of ${participant}`;
    dialog.showModal();
  } catch (error) {
    complain(error.message);
  }
});

onSubmit($("#correction"), async () => {
  const body = JSON.stringify({ ...opened, text: field.value });
  if (await post("memory", { body, tell: (reason) => (problem.textContent = reason) })) dialog.close();
});

dialog.addEventListener("close", () => {
  if (dialog.open) return;
  wipe(field);
  problem.textContent = $("#memory-title").textContent = "";
  opened = null;
});

// A correction in progress is the operator's to save or drop.
on("forget visit_started", ({ replayed }) => !replayed && field.value === opened?.was && dialog.close());
