import { address } from "../address.js";
import { live, read } from "../api.js";
import { h } from "../dom.js";
import { ago, badge, card, count, facts, pager, presence } from "../parts.js";
import { data, stateResult } from "../results.js";
import { checkDrift } from "./fleet.js";

/** @typedef {import("../results.js").State} State */
/** @typedef {{jid: string, time: string, user: string, fun: string, states: State[]}} Entry */
/**
 * @typedef {object} Page
 * @property {string} id
 * @property {string} address
 * @property {Record<string, unknown>} grains
 * @property {import("./fleet.js").Drift | null} drift
 * @property {State[]} states
 * @property {import("../parts.js").Place | null} place
 * @property {Entry[]} history
 */

/** @param {Page} page @returns {import("../dom.js").Content} */
function lastRun({ id, drift, states }) {
  return (
    drift &&
    card(
      "Last full highstate",
      h(
        ".body.stack",
        {},
        facts([
          ["State", badge(drift.status)],
          ["Checked", ago(drift.checked)],
          ["Has differed since", drift.since && ago(drift.since)],
          [
            "Job",
            drift.jid &&
              h("a", { href: address("jobs", drift.jid, { minion: id }) }, states.length ? "See the diffs" : drift.jid),
          ],
        ]),
        drift.error && h("pre", {}, drift.error),
        states.map(stateResult),
      ),
    )
  );
}

/** @param {Page} page @returns {import("../dom.js").Content} */
function changes({ id, history, place }) {
  return (
    place &&
    [
      h("h2", {}, "History"),
      ...history.map((entry, i) =>
        h(
          "details.card",
          { "data-key": entry.jid + entry.fun, open: i < 3 },
          h(
            "summary",
            {},
            h("b", {}, entry.fun),
            h("span", {}, `by ${entry.user}`),
            ago(entry.time),
            h("span.quiet", {}, count(entry.states.length, "change")),
          ),
          h(
            ".body.stack",
            {},
            entry.states.map(stateResult),
            h("a", { href: address("jobs", entry.jid, { minion: id }) }, `Job ${entry.jid}`),
          ),
        ),
      ),
      !history.length && h("p.card.empty", {}, "No state has changed anything here yet."),
      pager(place),
    ].flat()
  );
}

/** @param {Page} page @returns {HTMLElement} */
function grains(page) {
  const names = Object.keys(page.grains).sort();
  const chief = ["osfinger", "kernelrelease", "cpuarch", "num_cpus", "mem_total", "saltversion"].filter((name) =>
    names.includes(name),
  );
  const list = (/** @type {string[]} */ some) => facts(some.map((name) => [name, data(page.grains[name])]));
  return card(
    "Grains",
    h(
      ".body.stack",
      {},
      h("p", {}, presence(page.address !== ""), page.address && h("span.quiet", {}, ` from ${page.address}`)),
      list(chief),
      h("details", { "data-key": "grains" }, h("summary", {}, `All ${names.length}`), list(names)),
    ),
  );
}

/** @type {import("../app.js").View} */
export function minion({ me, name, query, signal }) {
  return [
    h(
      ".row.spread",
      {},
      h("h1", {}, name),
      h(
        ".row",
        {},
        me.can.check_drift && checkDrift(name, "list"),
        me.can.run && h("a.button.primary", { href: address("run", "", { target: `L@${name}` }) }, "Run here"),
      ),
    ),
    live(
      signal,
      () => read("minion", { id: name, offset: query.offset }),
      (/** @type {Page} */ page) =>
        h(".columns", {}, (page.drift || page.place) && h(".stack", {}, lastRun(page), changes(page)), grains(page)),
    ),
  ];
}
