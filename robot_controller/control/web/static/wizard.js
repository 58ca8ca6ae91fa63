// The wizard's mode, prepared lines, gestures and markers.
import { send } from "./api.js";
import { $, button, el, onSubmit, setOptions, words } from "./dom.js";
import { on } from "./events.js";
import { claimKeys } from "./hotkeys.js";

let mode = "automatic";
const showMode = () => ($(`#mode [value=${mode}]`).checked = true);

function prepared(key, label, onclick) {
  const node = button("button", onclick, label);
  node.setAttribute("aria-keyshortcuts", key);
  return node;
}

on("hello", ({ lines, gestures }) => {
  claimKeys([...lines, ...gestures].map(([key]) => key));
  $("#prepared").replaceChildren(
    ...lines.map(([key, text]) => prepared(key, words("span", text), () => send("say", { text }))),
    ...gestures.map(([key, name]) => prepared(key, el("em", name), () => send("gesture", { name }))),
  );
});

on("status_changed", (status) => {
  mode = status.mode;
  showMode();
  $("#gesture").hidden = status.gestures.length === 0;
  setOptions($("#gesture select"), status.gestures.map((name) => [name, name]));
});

$("#mode").addEventListener("change", async ({ target }) => {
  if (!(await send("mode", { mode: target.value }))) showMode();
});

onSubmit($("#gesture"), ({ gesture }) => send("gesture", { name: gesture.value }));

// Left as it was, the field would swallow the next hotkey and mislabel the next marker.
onSubmit($("#marker"), async ({ label }) => {
  const text = label.value.trim();
  label.value = "";
  label.blur();
  if (!(await send("marker", { text: text || undefined }))) label.value ||= text;
});
