// Follows the conversation, unless the operator has scrolled back to read.
import { $ } from "./dom.js";
import { on } from "./events.js";

const scroller = $("#scroller");
const latest = $("#latest");
let lastTop = 0;

function toEnd() {
  latest.hidden = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

scroller.addEventListener("scroll", () => {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  if (atEnd || scroller.scrollTop < lastTop) latest.hidden = atEnd;
  lastTop = scroller.scrollTop;
});

const keepUp = () => latest.hidden && toEnd();
new ResizeObserver(keepUp).observe(scroller);
new MutationObserver(keepUp).observe($("#entries"), { childList: true, subtree: true });
latest.addEventListener("click", toEnd);
on("hello visit_started forget", toEnd);
