import { address, varied } from "../address.js";
import { live, read } from "../api.js";
import { h } from "../dom.js";
import { badge, bar, card, field, searchForm, started, table, tabs } from "../parts.js";

/** @typedef {{total: number, completed: number, active: number, pending: number, failed: number}} Counts */
/**
 * @typedef {object} Row
 * @property {string} jid
 * @property {string} kind
 * @property {string} function
 * @property {string} args
 * @property {string} target
 * @property {string} user
 * @property {string} status
 * @property {string} halted
 * @property {Counts} counts
 */
/** @typedef {{jobs: Row[], next: string}} Page */

/** @param {Row} row @returns {boolean} */
export function underWay(row) {
  return row.status === "running" || row.status === "reverting" || row.counts.active > 0;
}

/** @param {Counts} counts @returns {HTMLElement} */
export function progress({ total, active, pending, failed }) {
  return bar({ succeeded: total - active - pending - failed, failed, running: active, pending });
}

/** @param {Row[]} rows @returns {HTMLElement} */
export function jobTable(rows) {
  return table(
    ["Job", "Target", "Status", "Progress", "", "User", "Started"],
    rows.map((row) => [
      [h("a", { href: address("jobs", row.jid) }, row.function), " ", h("code.quiet", {}, row.args)],
      h("code", {}, row.target),
      badge(row.status),
      progress(row.counts),
      h("span.quiet", {}, `${row.counts.total - row.counts.active - row.counts.pending}/${row.counts.total}`),
      row.user,
      started(row.jid),
    ]),
    "No job matches.",
  );
}

/** @type {import("../app.js").View} */
export function jobs({ query, signal }) {
  const render = (/** @type {Page} */ page) =>
    card(
      "",
      jobTable(page.jobs),
      (page.next || query.before) &&
        h(
          "nav.pager.row.end",
          { "aria-label": "Pages" },
          query.before && h("a.button", { href: varied({}) }, "Newest"),
          page.next && h("a.button", { href: varied({ before: page.next }) }, "Older"),
        ),
    );
  return [
    h("h1", {}, "Jobs"),
    searchForm(field("Function, target, user or job id", "search", query.search, "state.apply")),
    tabs(
      [
        ["", "All"],
        ["active", "Running"],
        ["batch", "Batches"],
        ["orchestration", "Orchestrations"],
        ["runner", "Runners"],
        ["own", "Started by minions"],
      ],
      query.show ?? "",
    ),
    live(
      signal,
      () => read("jobs", { show: query.show, search: query.search, before: query.before }),
      render,
      (page) => page.jobs.some(underWay),
    ),
  ];
}
