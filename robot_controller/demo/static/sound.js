// Plays sound that arrives in pieces, and knows how loud it is now.
const LEAD_SECONDS = 0.15;
const LEVEL_SECONDS = 0.05;
let context = null;
let endsAt = 0;
const playing = new Set();
/** `{ until, level }`, by the page's clock, since the lips move even while it is silent. */
let levels = [];

const pageSeconds = () => performance.now() / 1000;

function decode(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return Float32Array.from(new Int16Array(bytes.buffer), (sample) => sample / 32768);
}

function measure(samples, rate) {
  const size = Math.round(rate * LEVEL_SECONDS);
  levels = levels.filter(({ until }) => until > pageSeconds());
  if (levels.length === 0) levels.push({ until: pageSeconds() + LEAD_SECONDS, level: 0 });
  for (let start = 0; start < samples.length; start += size) {
    const part = samples.subarray(start, start + size);
    const level = Math.hypot(...part) / Math.sqrt(part.length);
    levels.push({ until: levels.at(-1).until + part.length / rate, level });
  }
}

/** At the sound's own rate, or each piece would be resampled alone and click at its edges. */
function contextFor(sampleRate) {
  if (context?.sampleRate !== sampleRate) {
    context?.close();
    context = new AudioContext({ sampleRate });
    endsAt = 0;
  }
  if (context.state === "suspended") context.resume();
  return context;
}

/** Queue 16-bit samples. Returns false if the browser allows no sound before a click. */
export function play(base64, rate, aloud) {
  const samples = decode(base64);
  measure(samples, rate);
  if (!aloud || samples.length === 0) return true;
  const { state, currentTime, destination } = contextFor(rate);
  if (state !== "running" && !navigator.userActivation?.hasBeenActive) return false;
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  buffer.copyToChannel(samples, 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(destination);
  source.onended = () => playing.delete(source);
  playing.add(source);
  const startsAt = endsAt > currentTime ? endsAt : Math.round((currentTime + LEAD_SECONDS) * rate) / rate;
  source.start(startsAt);
  endsAt = startsAt + buffer.duration;
  return true;
}

export function stop() {
  for (const source of playing) source.stop();
  playing.clear();
  endsAt = 0;
  levels = [];
}

/** The root mean square, from 0 to 1. */
export const loudness = () => levels.find(({ until }) => until > pageSeconds())?.level ?? 0;
