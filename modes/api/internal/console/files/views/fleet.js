import { address, varied } from "../address.js";
import { live, post, read } from "../api.js";
import { h, toast } from "../dom.js";
import { action, ago, badge, bar, card, count, field, minionLink, pager, presence, searchForm, table, tone } from "../parts.js";

/** @typedef {{status: string, checked: string | null, since: string | null, error?: string, jid?: string}} Drift */
/** @typedef {{title: string, status: string, function: string, sls: string, count: number}} Cause */
/**
 * @typedef {object} Page
 * @property {import("../parts.js").Place} place
 * @property {Record<string, number>} counts
 * @property {Cause[]} causes
 * @property {string[]} grains
 * @property {{id: string, connected: boolean, version: string, drift: Drift | null, grains: string[]}[]} minions
 */

/** @param {string} target @param {string} kind @returns {HTMLElement} */
export function checkDrift(target, kind) {
  return action("button", "Check for drift", async () => {
    /** @type {{jid: string}} */
    const { jid } = await post("", {
      client: "runner_async",
      fun: "drift.check",
      kwarg: { tgt: target, tgt_type: kind, by: "state" },
    });
    toast(["Checking. This page follows the results. ", h("a", { href: address("jobs", jid) }, "See the job")]);
  });
}

/** @param {Page} page @param {string[]} kinds @param {string} chosen @returns {HTMLElement} */
function tiles({ counts }, kinds, chosen) {
  return h(
    "nav.tiles",
    { "aria-label": "Filter" },
    kinds.map((kind) => {
      const [show, n] = [kind === "all" ? "" : kind, counts[kind] ?? 0];
      const toned = n && show && kind !== "connected" ? tone(kind) : "";
      return h(
        `a.tile.card.${toned}`,
        { href: varied({ show, cause: "" }), "aria-current": show === chosen && "true" },
        h("b", {}, n.toLocaleString("en")),
        kind === "all" ? "minions" : kind,
      );
    }),
  );
}

/** @param {Page} page @param {string | undefined} chosen @returns {HTMLElement} */
function causes(page, chosen) {
  return h(
    "aside.causes",
    {},
    card(
      "What differs",
      page.causes.map((cause) =>
        h(
          "a.cause",
          {
            href: varied({ cause: cause.title === chosen ? "" : cause.title, show: "" }),
            "aria-current": cause.title === chosen && "true",
          },
          h(".row.spread", {}, h("b", {}, cause.title), h("span.quiet", {}, count(cause.count, "minion"))),
          bar({ [cause.status]: cause.count, unchanged: page.counts.all - cause.count }),
          cause.function && h("code.quiet", {}, `${cause.function} in ${cause.sls}`),
        ),
      ),
    ),
  );
}

/** @type {import("../app.js").View} */
export function fleet({ me, query, signal }) {
  const target = query.target || "*";
  const grains = query.grains || "osfinger";
  const kinds = ["all", "connected", "away", ...(me.can.drift ? ["clean", "drifted", "failed", "unknown"] : [])];
  const render = (/** @type {Page} */ page) => {
    const rows = page.minions.map(({ id, connected, version, drift, grains: values }) => [
      minionLink(id),
      presence(connected),
      ...(drift ? [badge(drift.status), ago(drift.checked)] : []),
      version,
      ...values,
    ]);
    const headings = ["Minion", "Link", ...(me.can.drift ? ["State", "Checked"] : []), "Version", ...page.grains];
    const title = query.cause && [`Where ${query.cause} differs · `, h("a", { href: varied({ cause: "" }) }, "show all")];
    return [
      tiles(page, kinds, query.show ?? ""),
      h(
        ".columns",
        {},
        card(title, table(headings, rows, "No minion matches."), pager(page.place)),
        page.causes.length > 0 && causes(page, query.cause),
      ),
    ];
  };
  return [
    h(
      ".row.spread",
      {},
      h("h1", {}, "Fleet"),
      h(
        ".row",
        {},
        me.can.check_drift && checkDrift(target, "compound"),
        me.can.run && h("a.button.primary", { href: address("run", "", { target }) }, "Run on the target"),
      ),
    ),
    searchForm(field("Target", "target", query.target, "web* and G@os:Debian"), field("Grains to show", "grains", grains)),
    live(signal, () => read("fleet", { target, grains, show: query.show, cause: query.cause, offset: query.offset }), render),
  ];
}
