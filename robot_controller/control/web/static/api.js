// Requests to the controller. Each resolves to whether it was carried out.
// If it was not, the operator has been told why.
import { visitor } from "./events.js";
import { busy, complain } from "./toasts.js";

const TOO_LATE = "The visit ended before that was sent.";
/** These hold whoever is visiting. Any other command is for the visitor on the page. */
const FOR_ANYONE = ["stop", "pause", "resume", "mode", "microphone", "gesture", "new_visit"];

/** With a `visitor` in the query, it is carried out only while they are there. */
export async function post(path, { query = {}, tell = complain, ...options } = {}) {
  const address = `${path}?${new URLSearchParams(query)}`;
  try {
    const response = await fetch(address, { method: "POST", ...options });
    if (response.ok) return true;
    const reason = await response.text();
    tell(query.visitor && query.visitor !== visitor ? TOO_LATE : reason);
  } catch {
    tell("The controller did not answer.");
  }
  return false;
}

const present = () => (visitor ? { visitor } : {});
let lastCommand = Promise.resolve();
let lastOfVisitor = Promise.resolve();

/** An operator's commands arrive in the order given. */
export function send(command, fields = {}) {
  const body = JSON.stringify({ command, ...fields });
  const query = FOR_ANYONE.includes(command) ? {} : present();
  lastCommand = lastCommand.then(() =>
    post("commands", { body, query, keepalive: true, signal: AbortSignal.timeout(10_000) }),
  );
  return lastCommand;
}

/**
 * The visitor's files and words have a queue of their own: a question waits for the file that it
 * is about, and neither holds up a `stop`. `meanwhile` is shown if it takes a while.
 */
function postInTurn(path, body, meanwhile, about) {
  const query = { ...about, ...present() };
  lastOfVisitor = lastOfVisitor.then(() => post(path, { body, query })).finally(busy(meanwhile));
  return lastOfVisitor;
}

export const sendInTurn = (command, fields, meanwhile) =>
  postInTurn("commands", JSON.stringify({ command, ...fields }), meanwhile);

export const upload = (file) =>
  postInTurn("attachments", file, `Reading ${file.name}…`, { name: file.name });

/** Send what a field holds, and empty it. If that fails, it comes back, for the same visitor. */
export async function sendFrom(field, sendText) {
  const [text, given] = [field.value.trim(), visitor];
  field.value = "";
  if (!(await sendText(text)) && given === visitor) field.value = `${text} ${field.value}`.trim();
}
