// Eases the drawing towards a pose made of gaze, gesture, speech and blinking.
import { $ } from "../../static/dom.js";
import { loudness } from "./sound.js";

const REST = { x: 0, y: 0, nod: 0, turn: 0, roll: 0, brows: 0, frown: 0, smile: 0.6, open: 0, left: 1, right: 1 };
const SILENT = 0.005;
const GESTURE_SECONDS = 1.3;
const wave = (seconds) => Math.sin((seconds / GESTURE_SECONDS) * 4 * Math.PI);
const GESTURES = {
  BigSmile: () => ({ smile: 1.4, open: 0.6, brows: 0.5, left: 0.7, right: 0.7 }),
  Blink: (seconds) => (seconds < 0.2 ? { left: 0, right: 0 } : {}),
  BrowFrown: () => ({ frown: 1, smile: 0 }),
  BrowRaise: () => ({ brows: 1 }),
  CloseEyes: () => ({ left: 0, right: 0 }),
  ExpressAnger: () => ({ frown: 1.4, smile: -0.6, left: 0.7, right: 0.7 }),
  ExpressDisgust: () => ({ frown: 1, smile: -0.7, open: 0.3, left: 0.5, right: 0.7 }),
  ExpressFear: () => ({ brows: 1, frown: -1, smile: -0.5, open: 0.6, left: 1.2, right: 1.2 }),
  ExpressSad: () => ({ frown: -1.2, smile: -0.8, y: 0.6, left: 0.7, right: 0.7 }),
  GazeAway: () => ({ x: -1, y: 0.3 }),
  Nod: (seconds) => ({ nod: wave(seconds) }),
  Oh: () => ({ brows: 0.7, smile: 0, open: 0.8 }),
  OpenEyes: () => ({ left: 1.2, right: 1.2 }),
  Roll: (seconds) => ({ roll: wave(seconds / 2) }),
  Shake: (seconds) => ({ turn: wave(seconds) }),
  Smile: () => ({ smile: 1.2 }),
  Surprise: () => ({ brows: 1.3, smile: 0, open: 1, left: 1.25, right: 1.25 }),
  Thoughtful: () => ({ x: 0.8, y: -0.8, frown: 0.5, smile: 0, roll: 0.4 }),
  Wink: (seconds) => (seconds < 0.6 ? { right: 0, smile: 0.9 } : {}),
};

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const pose = { ...REST };
const talking = new Set();
let gaze = {};
let made = { name: null, at: 0 };
let drawnAt = 0;

/** At a person, or at a point "x,y,z" in metres with y up and z forward. */
export function look(target) {
  const [x, y, z] = target.split(",").map(Number);
  const within = (value) => Math.max(-1, Math.min(1, value));
  gaze = z > 0 ? { x: within((3 * x) / z), y: within((-3 * y) / z) } : {};
}

export function light(colour) {
  $("#face").style.setProperty("--led", colour === "#000000" ? "" : colour);
}

export const gesture = (name) => (made = { name, at: performance.now() / 1000 });

/** The mouth moves while any source is sounding. */
export const talk = (source, sounding) => talking[sounding ? "add" : "delete"](source);

function wanted(seconds) {
  const into = Math.max(0, seconds - made.at);
  const blinking = seconds % 4.3 < 0.13 && !stillness.matches;
  return {
    ...REST,
    ...gaze,
    ...(into < GESTURE_SECONDS && GESTURES[made.name]?.(into)),
    ...(talking.size > 0 && { open: 0.4 + 0.3 * Math.sin(seconds * 21) + 0.2 * Math.sin(seconds * 8) }),
    ...(loudness() > SILENT && { open: Math.min(1, 2 * Math.sqrt(loudness())) }),
    ...(blinking && { left: 0, right: 0 }),
  };
}

function set(selector, name, value) {
  if ($(selector).getAttribute(name) !== value) $(selector).setAttribute(name, value);
}

function draw({ x, y, nod, turn, roll, brows, frown, smile, open, left, right }) {
  const [across, down] = [3 * x + 6 * turn, 2 * y + 5 * nod];
  set("#head", "transform", `translate(${across} ${down}) rotate(${9 * roll + 2 * x} 120 130)`);
  set("#features", "transform", `translate(${across * 0.7} ${down * 0.6})`);
  for (const [eye, middle, lid] of [["#left-eye", 100, left], ["#right-eye", 140, right]]) {
    set(eye, "transform", `translate(${middle} 71) scale(1 ${Math.max(0.1, lid)})`);
    set(`${eye} .pupil`, "transform", `translate(${4.5 * x} ${3 * y})`);
  }
  const [outer, inner] = [56 - 6 * brows - frown, 54 - 6 * brows + 5 * frown];
  const arch = (outer + inner) / 2 - 4;
  set("#brows", "d", `M89 ${outer}Q99 ${arch} 110 ${inner}M151 ${outer}Q141 ${arch} 130 ${inner}`);
  const [half, corner, lip] = [13 + 5 * smile - 3 * open, 109 - 3 * smile, 109 + 8 * smile];
  const [from, to] = [`${120 - half} ${corner}`, `${120 + half} ${corner}`];
  set("#mouth", "d", `M${from}Q120 ${lip - 8 * open} ${to}Q120 ${lip + 18 * open} ${from}z`);
}

function animate(milliseconds) {
  const ease = 1 - Math.exp((drawnAt - milliseconds) / 55);
  drawnAt = milliseconds;
  for (const [key, value] of Object.entries(wanted(milliseconds / 1000))) {
    // It comes to rest exactly, so that a still face costs no painting.
    pose[key] = Math.abs(value - pose[key]) < 0.01 ? value : pose[key] + (value - pose[key]) * ease;
  }
  draw(pose);
  requestAnimationFrame(animate);
}

requestAnimationFrame(animate);
