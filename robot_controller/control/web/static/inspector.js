// A closer look at a picture, or at exactly what the model was shown.
import { $, el, words } from "./dom.js";
import { on } from "./events.js";

const ROLES = { system: "System", user: "User", assistant: "Assistant" };
const dialog = $("#inspector");

export function picture(id, alt) {
  const image = Object.assign(el("img"), { alt, loading: "lazy", src: `pictures/${id}` });
  image.onerror = () => image.replaceWith(el("span.gone", "No longer kept"));
  return image;
}

function show(title, ...content) {
  $("#inspector-title").textContent = title;
  $("#inspected").replaceChildren(...content);
  dialog.showModal();
  $("#inspected").scrollTop = 0;
}

export const showPicture = (id, title) => show(title, picture(id, title));

function partNode(part) {
  if (typeof part === "string") return words("p", part);
  const size = `${part.width} × ${part.height}`;
  return el("figure", picture(part.picture, "A picture in the prompt"), el("figcaption", size));
}

export async function showTurn({ visit, turn }, details) {
  const prompt = el("ol.prompt");
  show(`Turn ${turn}`, ...details, el("h3", "What the model was shown"), prompt);
  const response = await fetch(`prompts/${encodeURIComponent(visit)}/${turn}`).catch(() => null);
  if (!response?.ok) return prompt.replaceWith(el("p.hint", "This prompt is no longer kept."));
  for (const { role, parts } of await response.json()) {
    prompt.append(el("li", el("span.label", ROLES[role]), el("div", ...parts.map(partNode))));
  }
}

dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
dialog.addEventListener("close", () => dialog.open || $("#inspected").replaceChildren());
on("forget", () => dialog.close());
