// The visit's timeline, in the order that the model is given it.
import { $, count } from "./dom.js";
import { asideNode, describeCommand, entryNode, toolNode } from "./entries.js";
import { on } from "./events.js";
import { turnNode } from "./turns.js";

const MAX_ROWS = 2000;
const MAX_FOLDED = 4;
const ENDINGS = {
  left: "the visitor left",
  silence: "long silence",
  limit: "the study reached its end or a limit",
  operator: "by the operator",
  shutdown: "shutdown",
  withdrawn: "consent was withdrawn",
  goodbye: "they said goodbye",
};

const log = $("#log");
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
/** The row of each entry that the model can still be shown, by id. */
const rows = new Map();
/** Each row's entry. Other rows have just an `at`. */
const entries = new WeakMap();
let lastSaid = null;

function place(row, entry = { at: entries.get(log.lastChild)?.at ?? -Infinity }) {
  entries.set(row, entry);
  let before = log.lastChild;
  while (before && entries.get(before).at > entry.at) before = before.previousSibling;
  log.insertBefore(row, before ? before.nextSibling : log.firstChild);
  if (log.childElementCount > MAX_ROWS) {
    rows.delete(entries.get(log.firstChild).id);
    log.firstChild.remove();
  }
}

const remark = (text, time) => place(asideNode(text, time));

/** Shrink the pictures of the replaced rows into the note that stands for them. */
function fold(replaced, note, animated) {
  const pictures = replaced.flatMap((row) => [...row.querySelectorAll(".thumbnail")]);
  const kept = pictures.slice(-MAX_FOLDED);
  const starts = animated ? kept.map((picture) => picture.getBoundingClientRect()) : [];
  note.querySelector(".folded").append(...kept);
  for (const row of replaced) row.remove();
  starts.forEach((from, index) => {
    const to = kept[index].getBoundingClientRect();
    const moved = `translate(${from.x - to.x}px, ${from.y - to.y}px)`;
    kept[index].animate(
      { transform: [`${moved} scale(${from.width / to.width})`, "none"] },
      { duration: 700, easing: "ease-in-out" },
    );
  });
}

/** A routine frame or an old recap just goes. Anything else stays for the operator to read. */
function retire(row, successor) {
  const { type, keyframe } = entries.get(row);
  if (type === successor?.type || keyframe?.reason === "refresh") return row.remove();
  row.classList.add("retired");
  row.title = successor ? "The model now gets a recap of this" : "No longer shown to the model";
}

on("timeline_changed", ({ entry, replaces, time, replayed }) => {
  const replaced = replaces.map((id) => rows.get(id)).filter(Boolean);
  for (const id of replaces) rows.delete(id);
  // A tool's use has its row from `tool_called`, which also says how it went.
  if (entry && entry.type !== "tool_use") {
    rows.set(entry.id, entryNode(entry, time));
    place(rows.get(entry.id), entry);
    if (entry.type === "said") lastSaid = rows.get(entry.id);
  }
  if (entry?.type.endsWith("_note")) {
    fold(replaced, rows.get(entry.id), !replayed && !stillness.matches);
  } else {
    for (const row of replaced) retire(row, entry);
  }
});

on("turn_finished", (turn) => {
  const row = turnNode(turn);
  if (turn.spoken && lastSaid) {
    entries.set(row, { at: entries.get(lastSaid).at });
    lastSaid.after(row);
  } else {
    place(row);
  }
  lastSaid = null;
});

on("hello visit_started forget", ({ type }) => {
  log.replaceChildren();
  rows.clear();
  lastSaid = null;
  $("#empty").hidden = type === "visit_started";
});

on("visit_started", ({ time }) => remark("Visit started", time));

on("visit_ended", ({ reason, turns, time }) => {
  remark(`Visit ended after ${count(turns, "turn")}: ${ENDINGS[reason]}`, time);
});

on("tool_called", (call) => place(toolNode(call)));

on("notice", ({ text, subject, time }) => {
  remark(subject && !text.includes(subject) ? `${subject}: ${text}` : text, time);
});

on("command_handled", (event) => {
  const text = describeCommand(event);
  if (text) remark(text, event.time);
});

on("speaking", ({ visit, text, time }) => {
  if (visit === null) remark(`Said: ${text}`, time);
});
