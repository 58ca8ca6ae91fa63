import { send } from "./api.js";
import "./approval.js";
import "./attach.js";
import "./camera.js";
import "./clicks.js";
import "./composer.js";
import "./conversation.js";
import { connect } from "./events.js";
import "./hotkeys.js";
import "./live.js";
import "./microphone.js";
import "./protocol.js";
import "./scrolling.js";
import "./status.js";
import "./study.js";
import "./visit.js";
import "./wizard.js";

for (const button of document.querySelectorAll("[data-command]")) {
  button.addEventListener("click", () => send(button.dataset.command));
}
connect();
