// Showing what minions returned.

import { address } from "./address.js";
import { h } from "./dom.js";
import { badge, card, count, facts, pager, tone } from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {Record<"id" | "function" | "name" | "sls" | "outcome" | "comment", string> & {changes: unknown}} State */
/**
 * @typedef {object} Group
 * @property {string} key
 * @property {string} standing
 * @property {boolean} failed
 * @property {number} count
 * @property {string[]} minions
 * @property {State[]} states
 * @property {number} total
 * @property {unknown} value
 * @property {boolean} answered
 * @property {boolean} too_large
 * @property {string} check
 */
/** @typedef {{place: import("./parts.js").Place, groups: Group[], unread: number}} Outcomes */

/** @param {string} text @returns {HTMLElement} */
function diff(text) {
  const toneOf = (/** @type {string} */ line) =>
    /^(--- |\+\+\+ |@@ |\\)/.test(line) ? "idle" : ({ "+": "good", "-": "bad" }[line[0]] ?? "");
  const lines = text
    .replace(/^--- *\n\+\+\+ *\n/, "")
    .replace(/\n$/, "")
    .split("\n");
  return h(
    "pre.diff",
    {},
    lines.map((line) => h(`span.${toneOf(line)}`, {}, line + "\n")),
  );
}

/** @param {unknown} value @returns {Content} */
export function data(value) {
  if (typeof value === "string") {
    if (/^@@ -\d/m.test(value)) return diff(value);
    return h(value.includes("\n") ? "pre" : "code", {}, value || '""');
  }
  if (Array.isArray(value) && value.length)
    return h(
      ".stack.tight",
      {},
      value.map((item) => h("div", {}, data(item))),
    );
  if (value && typeof value === "object" && Object.keys(value).length) {
    return facts(Object.entries(value).map(([key, item]) => [key, data(item)]));
  }
  return h("code", {}, JSON.stringify(value));
}

/** @param {State} state @returns {HTMLElement} */
export function stateResult(state) {
  const { changes } = state;
  const onlyDiff = changes && typeof changes === "object" && "diff" in changes && Object.keys(changes).length === 1;
  return h(
    `.state.stack.tight.${tone(state.outcome)}`,
    {},
    h(
      ".row",
      {},
      h("b", {}, state.id),
      badge(state.outcome),
      h("code.quiet", {}, state.function, state.name !== state.id && ` ${state.name}`),
    ),
    state.comment && h("p.quiet", {}, state.comment),
    changes !== null && h("div", {}, data(onlyDiff ? changes.diff : changes)),
  );
}

/** @param {Group} group @returns {string} */
function summary(group) {
  if (!group.total) return "";
  const words = { failed: "failed", differs: "would change", changed: "changed" };
  const said = Object.entries(words).map(([outcome, word]) => ({
    word,
    n: group.states.filter((s) => s.outcome === outcome).length,
  }));
  return (
    (said
      .filter(({ n }) => n)
      .map(({ n, word }) => `${n} ${word}`)
      .join(", ") || "no changes") + ` of ${count(group.total, "state")}`
  );
}

/** @param {string} jid @param {Group} group @returns {Content} */
function result(jid, group) {
  if (group.too_large)
    return h("p.quiet", {}, "This result is too large for a page. See ", h("code", {}, `salt-run jobs.lookup_jid ${jid}`));
  if (!group.answered) return h("p.quiet", {}, "No result came.");
  return group.total ? group.states.map(stateResult) : h("div", {}, data(group.value));
}

/** What a runner returned. @param {string} jid @param {Outcomes} page @returns {Content} */
export function runnerResult(jid, { groups: [group] }) {
  return group && card(["Result ", h("span.quiet", {}, summary(group))], h(".body.stack", {}, result(jid, group)));
}

/** The results of a job, in groups of those that are alike. @param {string} jid @param {Outcomes} page @returns {Content} */
export function outcomes(jid, { groups, place, unread }) {
  if (!groups.length) return h("p.card.empty", {}, "No results yet.");
  const shown = groups.map((group) =>
    h(
      "details.card.group",
      { "data-key": group.key, open: group.failed || !group.total || group.states.length > 0 },
      h("summary", {}, badge(group.standing), h("b", {}, count(group.count, "minion")), h("span.quiet", {}, summary(group))),
      h(
        ".body.stack",
        {},
        h(
          ".row",
          {},
          group.minions.map((minion) => h("a.chip", { href: address("jobs", jid, { minion }) }, minion)),
          group.count > group.minions.length &&
            h(
              "a",
              { href: address("jobs", jid, { outcome: group.key }) },
              `and ${(group.count - group.minions.length).toLocaleString("en")} more`,
            ),
          group.count > 1 && group.states.length > 0 && h("span.quiet", {}, `as on ${group.minions[0]}:`),
        ),
        group.check &&
          h(
            "p.notice.bad",
            {},
            "The check did not pass. ",
            h("a", { href: address("jobs", group.check) }, "See its last answer"),
          ),
        result(jid, group),
      ),
    ),
  );
  const reading = unread > 0 && h("p.notice.busy", {}, `Still sorting ${count(unread, "result")} into these groups…`);
  return [reading, ...shown, pager(place, "groups")].flat();
}
