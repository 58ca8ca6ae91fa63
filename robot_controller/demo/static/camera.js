// Sends the webcam, a video or a picture to the simulated robot as its camera.
import { $, el, sleep } from "../../static/dom.js";
import { onDrop } from "../../static/drops.js";
import { on } from "../../static/events.js";
import { complain } from "../../static/toasts.js";

const LONGEST_SIDE = 960;
const FRAME_EVERY = 100;
const PROMPT_WAIT = 2000;
const canvas = el("canvas");
/** `{ image, size(), close(), isWebcam, isStill }` */
let source = null;
let paused = false;
let webcamWanted = false;

const [sources, sourceNote] = $("#demo-camera").content.children;
$("#camera header").append(sources);
$("#camera").append(sourceNote);

async function playing(properties, release) {
  const video = Object.assign(el("video"), { muted: true, loop: true, playsInline: true }, properties);
  try {
    await video.play();
    if (!video.videoWidth) throw new Error("It holds only sound.");
  } catch (error) {
    release();
    throw error;
  }
  const close = () => {
    video.pause();
    release();
  };
  return { image: video, size: () => [video.videoWidth, video.videoHeight], close };
}

async function openWebcam() {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480 } });
  const release = () => stream.getTracks().forEach((track) => track.stop());
  // An unplugged webcam leaves its last frame behind, which is not the present.
  stream.getVideoTracks()[0].onended = () => wantWebcam(false);
  return { ...(await playing({ srcObject: stream }, release)), isWebcam: true };
}

async function openFile(file) {
  const image = await createImageBitmap(file).catch(() => null);
  if (image) {
    return { image, size: () => [image.width, image.height], close: () => image.close(), isStill: true };
  }
  const src = URL.createObjectURL(file);
  return playing({ src }, () => URL.revokeObjectURL(src));
}

function snapshot({ image, size }) {
  const scale = Math.min(1, LONGEST_SIDE / Math.max(...size()));
  [canvas.width, canvas.height] = size().map((side) => Math.max(1, Math.round(side * scale)));
  const context = canvas.getContext("2d");
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.85));
}

async function stream(from) {
  const path = `demo/frame?since=${Date.now()}${from.isStill ? "&still" : ""}`;
  while (source === from) {
    const pace = sleep(FRAME_EVERY);
    if (!paused) await fetch(path, { method: "POST", body: await snapshot(from) }).catch(() => {});
    await pace;
  }
}

const tell = (note) => Object.assign(sourceNote, { textContent: note, hidden: !note });

function use(next) {
  source?.close();
  source = next;
  $("#webcam").ariaPressed = Boolean(next?.isWebcam);
  tell("");
  if (next) stream(next);
}

/** The webcam is on only while it is wanted and the robot is not paused. */
async function wantWebcam(wanted) {
  webcamWanted = wanted;
  tell("");
  if (!wanted || paused) return source?.isWebcam && use(null);
  tell("Waiting for the webcam. Allow it if the browser asks, or drop a video or picture here.");
  try {
    const webcam = await openWebcam();
    if (webcamWanted && !paused) use(webcam);
    else webcam.close();
  } catch {
    if (!webcamWanted) return;
    webcamWanted = false;
    tell("No webcam, or no permission to use it. Drop a video or picture here.");
  }
}

async function useFile([file]) {
  try {
    use(await openFile(file));
    webcamWanted = false;
    localStorage.setItem("camera", source.isStill ? "picture" : "video");
  } catch {
    complain(`This browser cannot show ${file.name}. Use a JPEG, PNG, MP4 or WebM file.`);
  }
}

/** Resolves once there is something to see, or soon anyway: a permission prompt may stay open. */
export async function startCamera(withWebcam) {
  const chosen = localStorage.getItem("camera") ?? "webcam";
  if (!withWebcam) return;
  if (chosen === "webcam") await Promise.race([wantWebcam(true), sleep(PROMPT_WAIT)]);
  else if (chosen === "video") tell("The webcam stays off. Choose your video again to play it.");
}

$("#webcam").addEventListener("click", () => {
  localStorage.setItem("camera", webcamWanted ? "off" : "webcam");
  wantWebcam(!webcamWanted);
});
// Turned off in one tab, it is off in all.
addEventListener("storage", ({ key, newValue }) => {
  if (key === "camera" && newValue !== "webcam") wantWebcam(false);
});
$("#choose").addEventListener("click", () => $("#footage").click());
$("#footage").addEventListener("change", ({ target }) => {
  useFile([...target.files]);
  target.value = "";
});
onDrop($("#camera"), useFile);

function suspend(suspended) {
  if (paused === suspended) return;
  paused = suspended;
  wantWebcam(webcamWanted);
}

on("status_changed", ({ state }) => suspend(state === "paused" || state === "resting"));
on("lost", () => suspend(true));
