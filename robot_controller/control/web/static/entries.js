// How each kind of timeline entry, and each thing that the operator did, looks.
import { button, clock, count, el, words } from "./dom.js";
import { picture, showPicture } from "./inspector.js";

function thumbnail(id, title) {
  return button("button.thumbnail", () => showPicture(id, title), picture(id, title));
}

function speech(kind, role, { text, speaker }) {
  const who = speaker ? el("span.label", speaker) : el("span.unseen", role);
  return el(`li.${kind}`, who, words("p.bubble", text));
}

function note(label, text) {
  return el("li.note", el("div.folded"), el("div", el("span.label", label), words("p", text)));
}

function attachment({ document: { name, pages }, picture: id }) {
  const label = pages > 1 ? `Attachment, ${count(pages, "page")}` : "Attachment";
  const about = el("div", el("span.label", label), words("p", name));
  return el("li.attachment", id && thumbnail(id, name), about);
}

const ENTRIES = {
  heard: (entry) => speech("heard", "Visitor:", entry),
  said: (entry) => speech("said", "Robot:", entry),
  frame: (entry, time) => el("li.frame", thumbnail(entry.picture, `Keyframe at ${clock(time)}`)),
  scene_note: ({ text }) => note("Scene note", text),
  fact: ({ text }) => note("Note", text),
  attachment,
  attachment_note: ({ name, text }) => note(`Note on ${name}`, text),
  recap: ({ text }) => note("Recap, which the model gets in place of the outlined turns", text),
};

export const entryNode = (entry, time) => ENTRIES[entry.type](entry, time);

export function toolNode({ name, ok, seconds, arguments: given, result }) {
  const summary = el(
    "summary",
    el("span.label", "Tool"),
    words("code", `${name} ${given}`),
    el("span.hint", `${seconds.toFixed(2)} s`),
    !ok && el("span.flag", "failed"),
  );
  return el("li.tool", Object.assign(el("details", summary, words("p", result)), { open: !ok }));
}

export const asideNode = (text, time) => el("li.aside", el("time", clock(time)), words("span", text));

const ACTIONS = {
  steer: ({ text }) => (text ? `Steered: ${text}` : "Steering cleared"),
  speak_now: ({ text }) => (text ? `Asked to speak now: ${text}` : "Asked to speak now"),
  next: () => "Next",
  back: () => "Back",
  look: () => "Gaze directed",
  light: ({ colour }) => `Light: ${colour ?? "automatic"}`,
  stop: () => "Stopped",
  pause: () => "Paused",
  resume: () => "Resumed",
  language: ({ language }) => `Language: ${language}`,
  mode: ({ mode }) => `Replies: ${mode}`,
  gesture: ({ name }) => `Gesture: ${name}`,
  marker: ({ text }) => (text === "marker" ? "Marker" : `Marker: ${text}`),
};

/** Nothing for a command whose effect shows by itself. */
export function describeCommand({ command, ok, error, origin, arguments: fields }) {
  const text = ok ? ACTIONS[command]?.(fields) : error && `Refused: ${error}`;
  return text && (origin === "web" ? text : `${text} (${origin})`);
}
