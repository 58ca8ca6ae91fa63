// Puts the simulated robot in the console.
import { post } from "../../static/api.js";
import { $ } from "../../static/dom.js";
import { on } from "../../static/events.js";
import { follow } from "../../static/socket.js";
import { startCamera } from "./camera.js";
import { sendSound } from "./dictation.js";
import * as face from "./face.js";
import * as voice from "./voice.js";

const tab = Math.random().toString(36).slice(2);
let speaksHere = true;
let cameraTried = null;
let sentence = "";

const ACTIONS = {
  async hello({ wants_webcam, wants_sound }) {
    sendSound(wants_sound);
    // The visitor steps up once there is something to see, so the greeting can remark on it.
    await (cameraTried ??= startCamera(wants_webcam));
    post("demo/arrive");
  },
  speaker: (action) => voice.speakHere((speaksHere = action.tab === tab)),
  gaze: ({ text }) => face.look(text),
  led: ({ text }) => face.light(text),
  gesture({ text }) {
    face.gesture(text);
    $("#doing").textContent = text;
    $("#doing").animate({ opacity: [1, 1, 0] }, { duration: 2500, fill: "forwards" });
  },
  audio: ({ pcm, text }) => voice.play(pcm, Number(text)),
  sound_started({ text, streamed }) {
    sentence = text;
    if (streamed) return;
    face.talk("robot", true);
    voice.speak(text, (sounding) => face.talk("browser", sounding));
  },
  sound_ended({ text, streamed }) {
    face.talk("robot", false);
    if (!streamed && text !== sentence) voice.hush();
  },
};

// A visitor types first, whereas a wizard needs the hotkeys. A phone's keyboard would hide the robot.
let opened = false;
on("status_changed", ({ mode }) => {
  const atKeyboard = document.activeElement === document.body && !matchMedia("(pointer: coarse)").matches;
  if (!opened && atKeyboard && mode === "automatic") $("#text").focus();
  opened = true;
});

// The page in use speaks. A browser would not let any other.
for (const type of ["pointerdown", "keydown"]) {
  addEventListener(type, () => speaksHere || post("demo/speak-here", { query: { tab } }));
}

follow(
  `demo/actions?tab=${tab}`,
  (action) => ACTIONS[action.kind]?.(action),
  () => {
    face.talk("robot", false);
    face.light("#000000");
  },
);
