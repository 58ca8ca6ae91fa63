// Asks for one frame at a time, so a slow connection sees fewer frames rather than older ones.
import { $, sleep } from "./dom.js";

const FRAME_EVERY = 150;
const OFF = { paused: "Camera and microphone are off", resting: "Off outside the opening hours" };
const view = $("#view");

async function nextFrame() {
  const response = await fetch("camera", { signal: AbortSignal.timeout(3000) });
  return response.status === 200 ? createImageBitmap(await response.blob()) : null;
}

function show(frame) {
  view.hidden = !frame;
  $("#no-view").hidden = Boolean(frame);
  $("#no-view").textContent = OFF[document.body.dataset.state] ?? "No picture";
  if (!frame) return;
  Object.assign(view, { width: frame.width, height: frame.height });
  view.getContext("bitmaprenderer").transferFromImageBitmap(frame);
}

async function watch() {
  for (;;) {
    const wanted = !document.hidden && document.body.dataset.state !== "offline";
    const frame = wanted ? await nextFrame().catch(() => null) : null;
    show(frame);
    await sleep(frame ? FRAME_EVERY : 3 * FRAME_EVERY);
  }
}

watch();
