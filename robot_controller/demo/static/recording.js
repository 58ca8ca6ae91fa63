// Records the real microphone for a speech model, to be played into the simulated robot's.
import { post } from "../../static/api.js";

const RATE = 24000;
const MARGIN = RATE / 5;
const QUIET = 0.05;

/** 16-bit samples in base64, without the silence at either end. */
async function encode(blob) {
  const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await blob.arrayBuffer());
  const all = sound.getChannelData(0);
  const peak = all.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  const isLoud = (sample) => Math.abs(sample) >= QUIET * peak;
  const kept = all.subarray(Math.max(0, all.findIndex(isLoud) - MARGIN), all.findLastIndex(isLoud) + MARGIN);
  const { buffer } = Int16Array.from(kept, (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
  return btoa(Array.from(new Uint8Array(buffer), (byte) => String.fromCharCode(byte)).join(""));
}

/** `stop` turns the microphone off. `send` does too, and resolves to false if there is no sound. */
export async function record() {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  recorder.start();

  function stop() {
    recorder.stop();
    for (const track of stream.getTracks()) track.stop();
  }

  async function send(text) {
    stop();
    const pcm = await encode(await recorded).catch(() => "");
    if (pcm) await post("demo/speech", { body: JSON.stringify({ text, pcm }) });
    return Boolean(pcm);
  }

  return { stop, send };
}
