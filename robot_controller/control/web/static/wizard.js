// The wizard's mode, prepared lines, gestures and markers.
import { send, sendFrom } from "./api.js";
import { $, button, el, onSubmit, setOptions, wipe, words } from "./dom.js";
import { on } from "./events.js";
import { claimKeys } from "./hotkeys.js";

let hello = null;
let shown = null;
let mode = "automatic";
const showMode = () => ($(`#mode [value=${mode}]`).checked = true);

function prepared(key, label, onclick) {
  const node = button("button", onclick, label);
  node.setAttribute("aria-keyshortcuts", key);
  return node;
}

/** A condition may have lines and gestures of its own. */
function showPrepared(condition) {
  const wanted = Object.hasOwn(hello.prepared, condition ?? "") ? hello.prepared[condition] : hello;
  if (wanted === shown) return;
  const { lines, gestures } = (shown = wanted);
  claimKeys([...lines, ...gestures].map(([key]) => key));
  $("#prepared").replaceChildren(
    ...lines.map(([key, text]) => prepared(key, words("span", text), () => send("say", { text }))),
    ...gestures.map(([key, name]) => prepared(key, el("em", name), () => send("gesture", { name }))),
  );
}

on("hello", (event) => {
  hello = event;
  showPrepared(null);
});

on("status_changed", (status) => {
  showPrepared(status.condition);
  mode = document.body.dataset.mode = status.mode;
  showMode();
  $("#gesture").hidden = status.gestures.length === 0;
  setOptions($("#gesture select"), status.gestures.map((name) => [name, name]));
});

$("#mode").addEventListener("change", async ({ target }) => {
  if (!(await send("mode", { mode: target.value }))) showMode();
});

onSubmit($("#gesture"), ({ gesture }) => send("gesture", { name: gesture.value }));

// Left as it was, the field would swallow the next hotkey and mislabel the next marker.
onSubmit($("#marker"), ({ label }) => {
  label.blur();
  sendFrom(label, (text) => send("marker", { text: text || undefined }));
});

on("forget", () => wipe($("#marker input")));
