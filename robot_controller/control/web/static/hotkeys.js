// A key works whichever visible control names it in `aria-keyshortcuts`.
import { $ } from "./dom.js";

const TYPING = "textarea, input:not([type=radio], [type=checkbox])";
const keyOf = (control) => control.getAttribute("aria-keyshortcuts");
const controls = () => [...document.querySelectorAll("[aria-keyshortcuts]")];
const same = (one, other) => one.toLowerCase() === other.toLowerCase();
/** The controls that each key still held down has worked. */
const held = new Map();

/** Take keys away from the built-in controls. */
export function claimKeys(keys) {
  for (const control of controls()) {
    if (keys.some((key) => same(key, keyOf(control)))) control.removeAttribute("aria-keyshortcuts");
  }
}

function controlsFor(key) {
  const usable = controls().filter((control) => control.offsetParent && !control.disabled);
  const exact = usable.filter((control) => keyOf(control) === key);
  return exact.length ? exact : usable.filter((control) => same(keyOf(control), key));
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!key || event.ctrlKey || event.metaKey || event.altKey || $("#inspector").open) return;
  if (target.matches(TYPING)) {
    if (key === "Escape" && !event.isComposing) target.blur();
    return;
  }
  const chosen = controlsFor(key === " " ? "Space" : key);
  // In a list, an E pressed with no reply to edit would pick English.
  const mistimed = target.matches("select") && controls().some((each) => same(keyOf(each), key));
  if (chosen.length || (mistimed && key !== "Escape")) event.preventDefault();
  if (event.repeat) return;
  held.set(event.code, chosen);
  for (const control of chosen) {
    if (!control.dispatchEvent(new Event("hotkey", { cancelable: true }))) continue;
    control.animate({ opacity: [0.4, 1] }, 300);
    if (control.matches(TYPING)) control.focus();
    else control.click();
  }
});

addEventListener("keyup", ({ code }) => {
  for (const control of held.get(code) ?? []) control.dispatchEvent(new Event("hotkeyup"));
  held.delete(code);
});
