// A key works whichever visible control names it in `aria-keyshortcuts`.
// Any other letter starts a sentence in the text line, so that its later letters are no hotkeys.
import { $ } from "./dom.js";

const TYPING = "textarea, input:not([type=radio], [type=checkbox])";
/** These type nothing, so they work in a text field too. */
const FUNCTION_KEY = /^F\d+$/;
const keyOf = (control) => control.getAttribute("aria-keyshortcuts");
const controls = () => [...document.querySelectorAll("[aria-keyshortcuts]")];
const same = (one, other) => one.toLowerCase() === other.toLowerCase();
/** The controls that each key still held down has worked. */
const held = new Map();
const builtIn = new Map(controls().map((control) => [control, keyOf(control)]));

/** Take these keys away from the built-in controls, and give the others back. */
export function claimKeys(keys) {
  for (const [control, own] of builtIn) {
    if (keys.some((key) => same(key, own))) control.removeAttribute("aria-keyshortcuts");
    else control.setAttribute("aria-keyshortcuts", own);
  }
}

function controlsFor(key) {
  const usable = controls().filter((control) => control.offsetParent && !control.disabled);
  const exact = usable.filter((control) => keyOf(control) === key);
  return exact.length ? exact : usable.filter((control) => same(keyOf(control), key));
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!key || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (target.matches(TYPING) && !FUNCTION_KEY.test(key)) {
    if (key === "Escape" && !event.isComposing) target.blur();
    return;
  }
  const chosen = controlsFor(key === " " ? "Space" : key);
  // An E pressed with no reply to edit must neither start a sentence nor, in a list, pick English.
  const inList = target.matches("select");
  const mistimed =
    (inList || document.body.dataset.mode === "approve") &&
    controls().some((each) => same(keyOf(each), key));
  if (chosen.length || (mistimed && key !== "Escape")) event.preventDefault();
  else if (!inList && /^\p{L}$/u.test(key)) $("#text").focus();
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
