import { $, el } from "./dom.js";

/** Show a message, after a moment, until the returned function is called. */
export function busy(text) {
  const toast = el("p.toast", text);
  const late = setTimeout(() => $("#toasts").append(toast), 1200);
  return () => {
    clearTimeout(late);
    toast.remove();
  };
}

export function complain(text) {
  const shown = [...document.querySelectorAll(".toast.bad")];
  for (const old of shown) if (old.textContent === text || shown.length > 2) old.remove();
  const toast = el("p.toast.bad", text);
  toast.onclick = () => toast.remove();
  $("#toasts").append(toast);
  setTimeout(() => toast.remove(), 8000);
}
