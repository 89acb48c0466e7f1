import { address } from "../address.js";
import { live, post, read } from "../api.js";
import { confirmed, h, toast } from "../dom.js";
import { action, badge, card, count, facts, minionLink, pager, started, table, tabs } from "../parts.js";
import { outcomes, runnerResult } from "../results.js";
import { jobTable, progress, underWay } from "./jobs.js";

/** @typedef {import("../dom.js").Content} Content */
/**
 * @typedef {object} Batch
 * @property {number} batch_size
 * @property {string[]} [batch_check]
 * @property {string[]} [batch_revert]
 * @property {string} [batch_by]
 * @property {string} [domain]
 * @property {string} [revert_jid]
 */
/**
 * @typedef {object} Details
 * @property {string} parent
 * @property {Batch | null} batch
 * @property {{id: string, fun: string, status: string}[]} steps
 * @property {Record<string, number>} standings
 * @property {import("../parts.js").Place} place
 * @property {{id: string, standing: string}[]} targets
 */
/** @typedef {import("./jobs.js").Row & Details} Job */

/** @type {Record<string, string>} */
const reasons = {
  paused: "The first step is done. The rest waits for approval.",
  stop: "This batch was stopped.",
  interrupted: "This batch halted because the command that started it went away.",
};

/** @param {string} fun @param {string} jid @returns {Promise<void>} */
async function steer(fun, jid) {
  const answer = await post("", { client: "runner", fun, kwarg: { jid } });
  if (answer !== true) toast(answer === false ? "The batch had already moved on." : String(answer));
}

/** @param {Job} job @param {import("../app.js").Me} me @returns {Content} */
function controls(job, { can }) {
  const { jid, status } = job;
  const stop = async () => {
    const details = h("p", {}, "The minions that have the job finish it, and no others get it. You can resume it later.");
    if (await confirmed("Stop this batch?", details, "Stop")) await steer("batch.stop", jid);
  };
  return (
    job.batch && [
      can.stop &&
        (status === "running" || status === "paused") &&
        action("button.danger", status === "paused" ? "Decline" : "Stop", stop),
      can.resume &&
        (status === "paused" || (status === "halted" && job.counts.pending > 0)) &&
        action("button.primary", status === "paused" ? "Approve" : "Resume", () => steer("batch.resume", jid)),
    ]
  );
}

/** @param {Job} job @returns {HTMLElement} */
function about({ jid, target, user, parent, batch }) {
  const link = (/** @type {string | undefined} */ other) => other && h("a", { href: address("jobs", other) }, other);
  const call = (/** @type {string[] | undefined} */ words) =>
    words && h("code", {}, words.map((word) => (typeof word === "string" ? word : JSON.stringify(word))).join(" "));
  return card(
    "",
    h(
      ".body",
      {},
      facts([
        ["Job", h("code", {}, jid)],
        ["Target", h("code", {}, target)],
        ["User", user],
        ["Started", started(jid)],
        ["Step of", link(parent)],
        ["At once", batch?.batch_size],
        ["Check", call(batch?.batch_check)],
        ["Revert", call(batch?.batch_revert)],
        ["In turns by", batch?.batch_by],
        ["Now in", batch?.domain],
        ["Reverted by", link(batch?.revert_jid)],
      ]),
    ),
  );
}

/** @param {Job} job @param {import("../address.js").Query} query @returns {HTMLElement} */
function targets(job, query) {
  const choices = Object.entries(job.standings).map(
    ([standing, n]) => /** @type {[string, string]} */ ([standing, `${n} ${standing}`]),
  );
  return card(
    count(job.counts.total, "target"),
    h(".body", {}, tabs([["", "All"], ...choices], query.outcome ? "outcome" : (query.show ?? ""))),
    table(
      ["Minion", "Status"],
      job.targets.map(({ id, standing }) => [h("a", { href: address("jobs", job.jid, { minion: id }) }, id), badge(standing)]),
      "None.",
    ),
    pager(job.place),
  );
}

/** @type {import("../app.js").View} */
export function job({ me, name: jid, query, signal }) {
  const onMaster = (/** @type {Job} */ page) => page.kind === "runner" || page.kind === "orchestration";
  const load = async () => {
    /** @type {Job} */
    const page = await read("job", { jid, show: query.show, outcome: query.outcome, offset: query.offset });
    // After the job, so that one that has ended comes with all of its results.
    /** @type {import("../results.js").Outcomes} */
    const results = await read("outcomes", { jid, minion: query.minion, offset: query.groups });
    /** @type {import("./jobs.js").Page | false} */
    const started = onMaster(page) && (await read("jobs", { parent: jid }));
    return { page, results, children: started ? started.jobs : [] };
  };
  return live(
    signal,
    load,
    ({ page, results, children }) => [
      h(
        ".row.spread",
        {},
        h(".row", {}, h("h1", {}, page.function), badge(page.status), h("code.quiet", {}, page.args)),
        h(".row", {}, controls(page, me)),
      ),
      progress(page.counts),
      page.halted && h("p.notice.warn", {}, reasons[page.halted] ?? `This batch halted on failures (${page.halted}).`),
      h(
        ".columns",
        {},
        h(
          ".stack",
          {},
          page.steps.length > 0 &&
            card(
              "Steps",
              table(
                ["Step", "Function", "Status"],
                page.steps.map((step) => [step.id, h("code", {}, step.fun), badge(step.status)]),
                "",
              ),
            ),
          children.length > 0 && card("Its jobs", jobTable(children)),
          query.minion &&
            h(
              "p",
              {},
              "Only the result of ",
              minionLink(query.minion),
              ". ",
              h("a", { href: address("jobs", jid) }, "Show all"),
            ),
          (onMaster(page) ? runnerResult : outcomes)(jid, results),
        ),
        h(".stack", {}, about(page), !onMaster(page) && targets(page, query)),
      ),
    ],
    ({ page, results }) => underWay(page) || results.unread > 0,
  );
}
