import { on } from "./events.js";
import { busy, complain } from "./toasts.js";

/** Resolves to whether it was carried out. If it was not, the operator has been told why. */
export async function post(path, body, options = {}) {
  try {
    const response = await fetch(path, { method: "POST", body, ...options });
    if (!response.ok) complain(await response.text());
    return response.ok;
  } catch {
    complain("The controller did not answer.");
    return false;
  }
}

let lastCommand = Promise.resolve();
let lastOfVisitor = Promise.resolve();
let visitsEnded = 0;
on("visit_ended", () => visitsEnded++);

/** An operator's commands arrive in the order given. */
export function send(command, fields = {}) {
  const body = JSON.stringify({ command, ...fields });
  lastCommand = lastCommand.then(() =>
    post("commands", body, { keepalive: true, signal: AbortSignal.timeout(5000) }),
  );
  return lastCommand;
}

/**
 * The visitor's files and words have a queue of their own: a question waits for the file that it
 * is about, and neither holds up a `stop`. `meanwhile` is shown if it takes a while.
 */
export function inTurn(work, meanwhile) {
  const given = visitsEnded;
  lastOfVisitor = lastOfVisitor
    .then(() => (given === visitsEnded ? work() : complain("The visit ended before that was sent.")))
    .finally(busy(meanwhile));
  return lastOfVisitor;
}

export const sendInTurn = (command, fields, meanwhile) =>
  inTurn(() => post("commands", JSON.stringify({ command, ...fields })), meanwhile);
