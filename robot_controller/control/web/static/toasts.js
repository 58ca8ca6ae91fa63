// Messages that show for a while, below the top bar.
import { $, el } from "./dom.js";
import { on } from "./events.js";

const MAX_COMPLAINTS = 50;
const SHOWN_FOR = 8000;
const toasts = $("#toasts");
const late = new Set();
const complaints = () => [...toasts.querySelectorAll(".bad")];
let expiry;

/** Show a message, after a moment, until the returned function is called. */
export function busy(text) {
  const toast = el("p.toast", text);
  const timer = setTimeout(() => toasts.append(toast), 1200);
  const done = () => {
    clearTimeout(timer);
    toast.remove();
    late.delete(done);
  };
  late.add(done);
  return done;
}

export function dropComplaints() {
  for (const toast of complaints()) toast.remove();
}

/** Complaints that follow each other stay together, so that all can be read. */
export function complain(text) {
  complaints().find((old) => old.textContent === text)?.remove();
  complaints().at(-MAX_COMPLAINTS)?.remove();
  toasts.append(Object.assign(el("p.toast.bad", text), { onclick: dropComplaints }));
  clearTimeout(expiry);
  expiry = setTimeout(dropComplaints, SHOWN_FOR);
}

on("forget", () => {
  for (const done of late) done();
  dropComplaints();
});
