import { address } from "../address.js";
import { live, post, read } from "../api.js";
import { confirmed, fill, h } from "../dom.js";
import { action, card, count, field, valuesOf } from "../parts.js";
import { outcomes } from "../results.js";
import { progress, underWay } from "./jobs.js";

/** @typedef {import("../address.js").Query} Query */
/** @typedef {{total: number, away: number, minions: string[]}} Preview */

const gates = ["batch", "batch_max_fail", "batch_by", "batch_check", "batch_revert", "batch_pause"];

// Any other function might ignore test=True, and act.
const hasDryRun = /^state\.(apply|highstate|sls|sls_id|top|single)$/;

/** Splits a line into words, as a shell does. @param {string} line @returns {string[]} */
function words(line) {
  const word = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+/g;
  if (line.replace(word, "").trim()) throw new Error("A quotation mark in the arguments is not closed.");
  return (line.match(word) ?? []).map((text) =>
    text.replace(
      /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/g,
      (_, single, double, escaped) => single ?? escaped ?? double.replace(/\\(["\\$`])/g, "$1"),
    ),
  );
}

/** @param {Query} form @param {string[]} moreArgs @param {string[]} settings @returns {Promise<string>} the job's id */
async function publish(form, moreArgs, settings) {
  const body = new URLSearchParams({ client: "local_async", tgt: form.target, tgt_type: "compound", fun: form.fun });
  for (const arg of [...words(form.args), ...moreArgs]) body.append("arg", arg);
  for (const name of settings.filter((setting) => form[setting])) body.set(name, form[name]);
  /** @type {{jid?: string}} */
  const { jid } = await post("", body);
  if (!jid) throw new Error("No minion matches that target.");
  return jid;
}

/** @param {Preview} preview @returns {import("../dom.js").Content} */
function matches({ total, away, minions }) {
  return h(
    ".row",
    {},
    h("b", {}, count(total, "minion")),
    away > 0 && h("span.badge.warn", {}, `${away} away`),
    minions.slice(0, 20).map((id) => h("span.chip", {}, id)),
    total > 20 && h("span.quiet", {}, "…"),
  );
}

/** @param {string} jid @param {string | undefined} offset @param {AbortSignal} signal @returns {HTMLElement} */
function plan(jid, offset, signal) {
  const load = async () => ({
    job: /** @type {import("./jobs.js").Row} */ (await read("job", { jid })),
    results: /** @type {import("../results.js").Outcomes} */ (await read("outcomes", { jid, offset })),
  });
  return live(
    signal,
    load,
    ({ job, results }) => [
      h(
        ".row",
        {},
        h("h2", {}, underWay(job) ? "Finding out what would change…" : "What would change"),
        h("a", { href: address("jobs", jid) }, h("code", {}, `${job.target} ${job.function} ${job.args}`)),
      ),
      progress(job.counts),
      outcomes(jid, results),
    ],
    ({ job, results }) => underWay(job) || results.unread > 0,
  );
}

/** @param {Query} form @returns {Promise<void>} */
async function rollOut(form) {
  if (!form.batch && gates.some((name) => form[name])) throw new Error("Gates need a batch: say how many minions run at once.");
  words(form.args);
  /** @type {Preview} */
  const preview = await read("preview", { target: form.target });
  const details = h(
    ".stack",
    {},
    h("pre", {}, `${form.fun} ${form.args}`),
    matches(preview),
    h("p.quiet", {}, form.batch ? `In steps of ${form.batch}.` : "On all of them at once."),
  );
  if (await confirmed(`Run this on ${count(preview.total, "minion")}?`, details, "Run")) {
    location.hash = address("jobs", await publish(form, [], gates));
  }
}

/** @param {Query} query @returns {HTMLElement} */
function gateFields(query) {
  return h(
    ".stack",
    {},
    h(
      ".fields",
      {},
      field("At once (empty for all)", "batch", query.batch, "1,25%"),
      field("Failures to allow", "batch_max_fail", query.batch_max_fail, "5%"),
      field("In turns by the grain", "batch_by", query.batch_by, "zone"),
    ),
    h(
      ".fields",
      {},
      field("Check each minion with", "batch_check", query.batch_check, "service.status nginx"),
      field("On failure, revert with", "batch_revert", query.batch_revert, "state.apply previous"),
    ),
    h(
      "label.check",
      {},
      h("input", { type: "checkbox", name: "batch_pause", value: "true", checked: Boolean(query.batch_pause) }),
      "Wait for approval after the first step",
    ),
  );
}

/** @type {import("../app.js").View} */
export function run({ me, query, signal }) {
  const values = () => valuesOf(form);
  const valid = () => /** @type {HTMLFormElement} */ (form).reportValidity();
  const preview = h("div", { id: "preview", "aria-live": "polite" });
  const planned = h("div", {}, query.plan && plan(query.plan, query.groups, signal));
  const dryRun = action("button", "Dry run", async () => {
    if (valid()) location.hash = address("run", "", { ...values(), plan: await publish(values(), ["test=True"], []) });
  });
  const showMatches = async () => {
    const { target } = values();
    const asked = /** @type {Promise<Preview>} */ (read("preview", { target }));
    const shown = await asked.then(matches, (/** @type {Error} */ failure) => h("p.notice.warn", {}, failure.message));
    if (target === values().target) fill(preview, target.trim() && shown);
  };
  let typing = 0;
  const input = (/** @type {Event} */ event) => {
    const { name } = /** @type {HTMLInputElement} */ (event.target);
    dryRun.hidden = !hasDryRun.test(values().fun);
    // A plan is for the job as it was then.
    planned.hidden ||= !gates.includes(name);
    history.replaceState(null, "", address("run", "", { ...values(), plan: planned.hidden ? "" : query.plan }));
    if (name === "target") {
      clearTimeout(typing);
      typing = setTimeout(showMatches, 250);
    }
  };
  const fun = query.fun ?? (me.functions.includes("state.apply") ? "state.apply" : "");
  const form = h(
    "form.stack",
    { input, submit: (event) => event.preventDefault() },
    card(
      "What, and where",
      h(
        ".body.stack",
        {},
        h(
          ".fields",
          {},
          field("Target", "target", query.target, "web* and G@os:Debian", { required: true }),
          field("Function", "fun", fun, "test.ping", { required: true, list: "functions" }),
          field("Arguments", "args", query.args, "nginx pillar='{release: 4}'"),
        ),
        h(
          "datalist",
          { id: "functions" },
          me.functions.map((name) => h("option", { value: name })),
        ),
        h(".row.spread", {}, preview, dryRun),
      ),
    ),
    planned,
    card(
      "How to roll it out",
      h(
        ".body.stack",
        {},
        gateFields(query),
        h(
          ".row.end",
          {},
          action("button.primary", "Run…", async () => (valid() ? rollOut(values()) : undefined)),
        ),
      ),
    ),
  );
  dryRun.hidden = !hasDryRun.test(fun);
  planned.hidden = !query.plan;
  if (query.target) showMatches();
  return [h("h1", {}, "Run"), form];
}
