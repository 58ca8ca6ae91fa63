// Words that are still being heard or spoken, and are not in the timeline yet.
import { $ } from "./dom.js";
import { on } from "./events.js";

function show(row, text) {
  row.hidden = !text;
  row.firstChild.textContent = text;
}

const hearing = $("#hearing");
const speaking = $("#speaking");

on("hearing", ({ text }) => show(hearing, text));

on("speaking", ({ visit, text }) => {
  if (visit !== null) show(speaking, `${speaking.textContent} ${text}`.trim());
});

on("timeline_changed", ({ entry }) => {
  if (entry?.type === "heard") show(hearing, "");
  if (entry?.type === "said") show(speaking, "");
});

on("hello forget turn_finished", () => show(speaking, ""));
on("hello forget", () => show(hearing, ""));
