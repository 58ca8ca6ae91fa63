// The controller's events by type. Each connection starts with `hello` and ends with `lost`.
// On `forget`, a visitor is gone, and the page must keep nothing of them.
import { follow } from "./socket.js";

const events = new EventTarget();
const emit = (event) => events.dispatchEvent(new CustomEvent(event.type, { detail: event }));

/** The server's mark for the present visitor, or the next. */
export let visitor = null;

/** `types` are separated by spaces. */
export function on(types, handler) {
  for (const type of types.split(" ")) {
    events.addEventListener(type, ({ detail }) => handler(detail));
  }
}

on("visitor", ({ mark }) => {
  const gone = visitor !== null && visitor !== mark;
  visitor = mark;
  if (gone) emit({ type: "forget" });
});

export const connect = () => follow("events", emit, () => emit({ type: "lost" }));
