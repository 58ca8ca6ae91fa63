// The state, the health of each part, and whether this page is connected.
import { $, el } from "./dom.js";
import { on } from "./events.js";

const STATES = {
  idle: "Idle",
  consent: "Waiting for consent",
  listening: "Listening",
  deaf: "Microphone closed",
  unreachable: "No robot",
  thinking: "Thinking",
  approval: "Waiting for approval",
  speaking: "Speaking",
  waiting: "Waiting for the robot",
  resting: "Closed for now",
  paused: "Paused",
  starting: "Starting",
  offline: "Offline",
};
const PARTS = {
  robot: "Robot",
  camera: "Camera",
  model: "Model",
  fallback_model: "Fallback model",
  summary_model: "Summary model",
  voice: "Voice",
  tools: "Tools",
  knowledge: "Knowledge",
  moderation: "Moderation",
  broker: "Broker",
  ros: "ROS 2",
  records: "Records",
  web: "Console",
};
const LOADING = "Loading…";
const health = new Map();
let status = null;

function showState(state) {
  if (document.body.dataset.state === state) return;
  document.body.dataset.state = state;
  $("#state").textContent = STATES[state];
}

/** The dialogue waits for words even while none can reach it, and learns late that none sound. */
function showStatus() {
  if (!status) return;
  const { state, microphone } = status;
  const needsRobot = ["idle", "listening", "speaking"].includes(state);
  if (needsRobot && health.get("robot").ok === false) showState("unreachable");
  else showState(state === "listening" && microphone === "closed" ? "deaf" : state);
}

function showHealth() {
  const loading = health.get("model").detail === LOADING;
  $("#loading").hidden = !loading;
  $("#ready").hidden = loading;
  const parts = Object.keys(PARTS).filter((part) => health.has(part));
  $("#health").replaceChildren(
    ...parts.map((part) => {
      const { ok, detail } = health.get(part);
      const verdict = ok === null ? "unknown" : ok ? "well" : "faulty";
      const mark = Object.assign(el("i"), { role: "img", ariaLabel: verdict });
      return el(`li.${verdict}`, mark, el("strong", PARTS[part]), el("span", detail || "Working"));
    }),
  );
}

on("hello", ({ has_broker, loads_model }) => {
  $("#offline").hidden = true;
  status = null;
  showState("starting");
  health.clear();
  for (const part of ["robot", "camera", "model", "broker"]) {
    health.set(part, { ok: null, detail: "No word yet" });
  }
  if (!has_broker) health.get("broker").detail = "Not in use";
  if (loads_model) health.get("model").detail = LOADING;
  showHealth();
});

on("health_changed", (event) => {
  // That the console works goes without saying.
  if (event.component !== "web" || !event.ok) health.set(event.component, event);
  showHealth();
  showStatus();
});

on("status_changed", (event) => {
  const { state } = (status = event);
  showStatus();
  const hadFocus = document.activeElement.matches("#pause, #resume");
  $("#pause").hidden = state === "paused";
  $("#resume").hidden = state !== "paused";
  if (hadFocus) $(state === "paused" ? "#resume" : "#pause").focus();
});

on("lost", async () => {
  showState("offline");
  const response = await fetch(".", { method: "HEAD" }).catch(() => null);
  if (document.body.dataset.state !== "offline") return;
  $("#offline").hidden = false;
  $("#offline").textContent =
    response?.status === 401
      ? "The controller has restarted with a new link. Open that link to carry on."
      : "No connection to the controller. Trying again…";
});
