import { live, post, read } from "../api.js";
import { confirmed, h, toast } from "../dom.js";
import { action, card, field, pager, searchForm, table, tabs } from "../parts.js";

/** @typedef {{id: string, fingerprint: string}} Key */
/** @typedef {{place: import("../parts.js").Place, counts: Record<string, number>, keys: Key[]}} Page */

/** @param {Key} key @param {"Accept" | "Reject"} verb @returns {HTMLElement} */
function decide({ id, fingerprint }, verb) {
  return action(verb === "Accept" ? "button" : "button.danger", verb, async () => {
    const details = [
      h("pre", {}, fingerprint),
      h("p.quiet", {}, "On the minion, salt-call --local key.finger prints its fingerprint."),
    ];
    if (!(await confirmed(`${verb} the key of ${id}?`, details, verb))) return;
    /** @type {{data: {success: boolean, return: Record<string, string[]>}}} */
    const { data } = await post("", { client: "wheel", fun: `key.${verb.toLowerCase()}`, match: { minions_pre: [id] } });
    if (!data.success) throw new Error(String(data.return));
    toast(Object.values(data.return).flat().includes(id) ? `${verb}ed ${id}.` : `The key of ${id} was no longer waiting.`);
  });
}

/** @type {import("../app.js").View} */
export function keys({ me, query, signal }) {
  const show = query.show || "pending";
  const row = (/** @type {Key} */ key) => [
    h("b", {}, key.id),
    h("code", {}, key.fingerprint),
    show === "pending" &&
      h(".row.end", { "data-key": key.id }, me.can.accept && decide(key, "Accept"), me.can.reject && decide(key, "Reject")),
  ];
  const render = (/** @type {Page} */ page) => [
    tabs(
      ["pending", "accepted", "rejected", "denied"].map((standing) => [
        standing,
        `${page.counts[standing].toLocaleString("en")} ${standing}`,
      ]),
      show,
    ),
    card("", table(["Minion", "Fingerprint", ""], page.keys.map(row), `No key is ${show}.`), pager(page.place)),
  ];
  return [
    h("h1", {}, "Keys"),
    searchForm(field("Part of an id", "search", query.search)),
    live(signal, () => read("keys", { show, search: query.search, offset: query.offset }), render),
  ];
}
