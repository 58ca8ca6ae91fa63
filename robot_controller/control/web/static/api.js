import { complain } from "./toasts.js";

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

let previous = Promise.resolve();

/** Commands arrive in the order given, apart from `attach`, which must not hold up a `stop`. */
export function send(command, fields = {}) {
  const body = JSON.stringify({ command, ...fields });
  if (command === "attach") return post("commands", body);
  previous = previous.then(() =>
    post("commands", body, { keepalive: true, signal: AbortSignal.timeout(5000) }),
  );
  return previous;
}
