export const $ = (selector) => document.querySelector(selector);

/** Build an element: `el("p.note", "text")`. Strings become text, never markup. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

/** An element for someone's words, in whichever direction they are written. */
export const words = (selector, text) => Object.assign(el(selector, text), { dir: "auto" });

export const button = (selector, onclick, ...children) =>
  Object.assign(el(selector, ...children), { type: "button", onclick });

/** While a promise from the handler is pending, the form is not submitted again. */
export function onSubmit(form, handler) {
  let underWay = false;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (underWay) return;
    underWay = true;
    try {
      await handler(form.elements);
    } finally {
      underWay = false;
    }
  });
}

/** Empty a field so that Undo cannot fill it again. A browser forgets one that leaves the page. */
export function wipe(field) {
  const [hadFocus, parent, next] = [document.activeElement === field, field.parentNode, field.nextSibling];
  field.value = "";
  field.remove();
  parent.insertBefore(field, next);
  if (hadFocus) field.focus();
}

/** Fill a select from `[value, label]` pairs. If they are the same, an open list stays open. */
export function setOptions(select, pairs) {
  const listed = JSON.stringify(pairs);
  if (select.dataset.listed === listed) return;
  select.dataset.listed = listed;
  select.replaceChildren(...pairs.map(([value, label]) => new Option(label, value)));
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const clock = (unixSeconds) => new Date(unixSeconds * 1000).toLocaleTimeString("en-GB");

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
