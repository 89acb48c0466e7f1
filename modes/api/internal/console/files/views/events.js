import { queryText } from "../address.js";
import { live, read } from "../api.js";
import { h } from "../dom.js";
import { field, searchForm } from "../parts.js";

const mostShown = 200;

/** @param {{line: string, at: Date}} event @returns {HTMLElement} */
function entry({ line, at }) {
  // Only the tag is read at once, since few events are ever opened.
  const tag = JSON.parse(line.match(/^\{"tag": ("(?:[^"\\]|\\.)*")/)?.[1] ?? '""');
  const content = h("pre");
  const toggle = () => {
    content.textContent = line; // it stays so if it holds a number that only Python's JSON has
    content.textContent = JSON.stringify(JSON.parse(line).data, null, 2);
  };
  return h(
    "details.event",
    { toggle },
    h("summary", {}, h("time.quiet", {}, at.toLocaleTimeString()), h("code", {}, tag)),
    content,
  );
}

/** @type {import("../app.js").View} */
export function events({ query, signal }) {
  const list = h(".card", { id: "events", hidden: true });
  /** @type {{line: string, at: Date}[]} */
  const waiting = [];
  let paused = false;
  const pause = h(
    "button",
    {
      click: () => {
        paused = !paused;
        pause.textContent = paused ? "Go on" : "Pause";
      },
    },
    "Pause",
  );
  const connect = () => {
    const opened = new EventSource("../events" + queryText({ tag: query.tag }));
    opened.onmessage = ({ data }) => waiting.push({ line: data, at: new Date() }) > mostShown && waiting.shift();
    return opened;
  };
  let source = connect();
  const drawing = setInterval(() => {
    if (paused || !waiting.length) return;
    list.hidden = false;
    list.prepend(...waiting.splice(0).reverse().map(entry));
    while (list.children.length > mostShown) list.lastChild?.remove();
  }, 250);
  signal.addEventListener("abort", () => {
    source.close();
    clearInterval(drawing);
  });
  // A stream does not say why it ended, so this finds out whether the master or the session has gone.
  const listening = async () => {
    await read("me");
    if (source.readyState === EventSource.CLOSED && !signal.aborted) source = connect();
    return source.readyState === EventSource.OPEN;
  };
  return [
    h(".row.spread", {}, h("h1", {}, "Events"), pause),
    searchForm(field("Tags", "tag", query.tag, "salt/drift/*")),
    live(
      signal,
      listening,
      (open) => h("p.quiet", {}, open ? `Listening. The latest ${mostShown} events are kept.` : "Connecting…"),
      (open) => !open,
    ),
    list,
  ];
}
