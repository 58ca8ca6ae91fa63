// A double click, a double tap or a held Enter works a control once.
// Its second half may land on another control, which the first has put there.
const DOUBLE_TAP = { milliseconds: 400, pixels: 24 };
let last = null;
let tappedAgain = false;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// Not every browser counts taps as it counts clicks.
function onPointerDown(event) {
  tappedAgain =
    event.pointerType === "touch" &&
    last !== null &&
    event.timeStamp - last.timeStamp < DOUBLE_TAP.milliseconds &&
    Math.hypot(event.x - last.x, event.y - last.y) < DOUBLE_TAP.pixels;
  last = event;
}

function onClick(event) {
  if (event.detail > 1 || (event.detail === 1 && tappedAgain)) swallow(event);
}

function onKeyDown(event) {
  if (event.key === "Enter" && event.repeat) swallow(event);
}

addEventListener("pointerdown", onPointerDown, { capture: true });
addEventListener("click", onClick, { capture: true });
addEventListener("keydown", onKeyDown, { capture: true });
