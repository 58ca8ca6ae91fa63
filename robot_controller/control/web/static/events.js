// The controller's events by type. Each connection starts with `hello` and ends with `lost`.
import { follow } from "./socket.js";

const events = new EventTarget();
const emit = (event) => events.dispatchEvent(new CustomEvent(event.type, { detail: event }));

/** `types` are separated by spaces. */
export function on(types, handler) {
  for (const type of types.split(" ")) {
    events.addEventListener(type, ({ detail }) => handler(detail));
  }
}

export const connect = () => follow("events", emit, () => emit({ type: "lost" }));
