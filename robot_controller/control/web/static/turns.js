// A turn's stage timings and tokens.
import { button, count, el, words } from "./dom.js";
import { showTurn } from "./inspector.js";

/** Each stage by the timing that ends it. */
const STAGES = {
  turn_end: "End silence",
  first_token: "Model",
  first_sentence: "First sentence",
  first_sound: "Until sound",
};
const KINDS = {
  greeting: "Greeting",
  line: "The study's line",
  operator: "From the operator",
  remark: "Spoke first",
  repair: "Asked them to speak",
};
const DECISIONS = { accepted: "Accepted", edited: "Edited", discarded: "Discarded" };
const FULL_BAR_SECONDS = 2.5;

const seconds = (value) => `${value.toFixed(2)} s`;

/** The time that each stage added to the gap. Work done while thinking ahead adds none. */
function stagesOf(timings) {
  let reached = 0;
  return Object.entries(STAGES).map(([key, name]) => {
    const added = Math.max(0, (timings[key] ?? reached) - reached);
    reached += added;
    return { key, name, added };
  });
}

function bar(stages) {
  const scale = Math.max(FULL_BAR_SECONDS, stages.reduce((sum, { added }) => sum + added, 0));
  const parts = stages.map(({ key, added }) => {
    const part = el(`i.${key}`);
    part.style.width = `${(100 * added) / scale}%`;
    return part;
  });
  const title = stages.map(({ name, added }) => `${name} ${seconds(added)}`).join(", ");
  return Object.assign(el("span.bar", ...parts), { title, role: "img" });
}

function details({ timings, usage, model, requests, generated, spoken }, stages) {
  const legend = stages.map(({ key, name, added }) =>
    el("li", el(`i.${key}`), `${name} `, el("strong", seconds(added))),
  );
  const asked = timings.request;
  const facts = {
    Model: model,
    Asked:
      asked !== null &&
      `${seconds(Math.abs(asked))} ${asked < 0 ? "before" : "after"} the end of speech` +
        (requests > 1 ? `, the last of ${requests} requests` : ""),
    Tokens:
      `${usage.prompt_tokens} in the prompt (${usage.cached_tokens} cached), ` +
      `${usage.completion_tokens} in the reply`,
    Generated: generated,
    Spoken: spoken !== generated && spoken,
  };
  const pairs = Object.entries(facts).filter(([, value]) => value);
  return [
    bar(stages),
    el("ul.legend", ...legend),
    el("dl.facts", ...pairs.flatMap(([name, value]) => [el("dt", name), el("dd", value)])),
  ];
}

const pagesOf = (name, pages) =>
  words("span", `${name}, ${pages.length === 1 ? "page" : "pages"} ${pages.join(", ")}`);

export function turnNode(turn) {
  const stages = stagesOf(turn.timings);
  const gap = turn.timings.first_sound;
  const timed = gap !== null && ["answer", "greeting"].includes(turn.kind);
  const tokens = turn.usage.prompt_tokens + turn.usage.completion_tokens;
  const flags = [
    turn.outcome !== "spoken" && turn.outcome,
    turn.fault?.replaceAll("_", " "),
    turn.fallback && "fallback model",
  ];
  const labels = [KINDS[turn.kind], turn.speaker && `To ${turn.speaker}`, DECISIONS[turn.decision]];
  const pages = Object.entries(turn.pages).filter(([, numbers]) => numbers.length > 0);
  const inspect = () => showTurn(turn, details(turn, stages));
  return el(
    "li.turn",
    timed && bar(stages),
    timed && el("strong", seconds(gap)),
    ...labels.map((label) => label && el("span", label)),
    tokens > 0 && el("span", count(tokens, "token")),
    ...flags.map((flag) => flag && el("span.flag", flag)),
    ...pages.map(([name, numbers]) => pagesOf(name, numbers)),
    turn.shown && button("button.link", inspect, "What the model saw"),
  );
}
