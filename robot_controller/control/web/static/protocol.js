// How far the participant has come in the study's protocol.
import { $, count } from "./dom.js";
import { on } from "./events.js";

let status = null;
/** By this page's clock, in milliseconds. */
let statusAt = 0;
/** The controller's clock less this page's. A tablet's may be minutes off. */
let skew = 0;

const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

function showWhatIsLeft() {
  const { turns_left: turns = null, seconds_left: seconds = null } = status?.position ?? {};
  const passed = status?.state === "paused" ? 0 : Math.floor((Date.now() - statusAt) / 1000);
  const left = [
    turns !== null && count(turns, "turn"),
    seconds !== null && minutes(Math.max(0, seconds - Math.max(0, passed))),
  ].filter(Boolean);
  $("#left").textContent = left.length ? `${left.join(" or ")} left` : "";
}

on("clock", ({ time }) => (skew = 1000 * time - Date.now()));

on("status_changed", (event) => {
  status = event;
  statusAt = 1000 * event.time - skew;
  const { phase, phase_number, phases, question, questions } = event.position ?? {};
  $("#protocol").hidden = !event.position;
  $("#steps").hidden = !phase;
  $("#phase").textContent = phase ? `Phase ${phase_number} of ${phases}: ${phase}` : "";
  $("#question-number").textContent = question ? `Question ${question} of ${questions}` : "";
  $("#question").textContent = event.question;
  showWhatIsLeft();
});

on("lost", () => {
  status = null;
  showWhatIsLeft();
});

setInterval(showWhatIsLeft, 500);
