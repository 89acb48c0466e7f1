// Small parts that the views share.

import { address, varied } from "./address.js";
import { refresh } from "./api.js";
import { h, toast } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {{offset: number, size: number, total: number}} Place */

const tones = {
  good: ["clean", "succeeded", "healthy", "connected", "accepted"],
  warn: ["drifted", "differs", "paused", "halted", "reverted"],
  busy: ["changed", "running", "sent", "checking", "rebooting", "reverting"],
  idle: ["unknown", "pending", "skipped", "away", "unchanged"],
};

/** @param {string} status @returns {string} */
export function tone(status) {
  return Object.entries(tones).find(([, statuses]) => statuses.includes(status))?.[0] ?? "bad";
}

/** @param {string} status @returns {HTMLElement} */
export function badge(status) {
  return h(`span.badge.${tone(status)}`, {}, status);
}

/** @param {boolean} connected @returns {HTMLElement} */
export function presence(connected) {
  return h(`span.dot.${connected ? "good" : "idle"}`, {}, connected ? "connected" : "away");
}

/** @param {number} n @param {string} noun @returns {string} */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {string | null} stamp @returns {Content} */
export function ago(stamp) {
  if (!stamp) return h("span.quiet", {}, "never");
  const time = new Date(stamp);
  const minutes = Math.floor((Date.now() - time.getTime()) / 60_000);
  const age =
    minutes >= 2880
      ? count(Math.floor(minutes / 1440), "day")
      : minutes >= 120
        ? `${Math.floor(minutes / 60)} h`
        : `${minutes} min`;
  return h("time", { datetime: stamp, title: time.toLocaleString() }, minutes < 1 ? "just now" : `${age} ago`);
}

/** @param {string} jid @returns {Content} */
export function started(jid) {
  return ago(jid.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\d+$/, "$1-$2-$3T$4:$5:$6Z"));
}

/** @param {Record<string, number>} counts by status @returns {HTMLElement} */
export function bar(counts) {
  const shares = Object.entries(counts).filter(([, n]) => n > 0);
  const label = shares.map(([status, n]) => `${n} ${status}`).join(", ");
  return h(
    ".bar",
    { role: "img", "aria-label": label, title: label },
    shares.map(([status, n]) => {
      const share = h(`span.${tone(status)}`);
      share.style.flexGrow = String(n);
      return share;
    }),
  );
}

/** @param {Content} title @param {...Content} content @returns {HTMLElement} */
export function card(title, ...content) {
  return h("section.card", {}, title && h(".head", {}, h("h2", {}, title)), ...content);
}

/** @param {string[]} headings @param {Content[][]} rows @param {string} empty @returns {HTMLElement} */
export function table(headings, rows, empty) {
  if (!rows.length) return h("p.empty", {}, empty);
  return h(
    ".scroll",
    {},
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          headings.map((heading) => h("th", { scope: "col" }, heading)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((cells) =>
          h(
            "tr",
            {},
            cells.map((cell) => h("td", {}, cell)),
          ),
        ),
      ),
    ),
  );
}

/** @param {[string, Content][]} pairs @returns {HTMLElement} */
export function facts(pairs) {
  return h(
    "dl",
    {},
    pairs.filter(([, fact]) => fact || fact === 0).map(([name, fact]) => [h("dt", {}, name), h("dd", {}, fact)]),
  );
}

/** @param {Place} place @param {string} [key] the setting that holds the offset @returns {Content} */
export function pager({ offset, size, total }, key = "offset") {
  const number = (/** @type {number} */ n) => n.toLocaleString("en");
  return (
    total > size &&
    h(
      "nav.pager.row.spread",
      { "aria-label": "Pages" },
      h("span.quiet", {}, `${number(offset + 1)}–${number(Math.min(offset + size, total))} of ${number(total)}`),
      h(
        ".row",
        {},
        offset > 0 && h("a.button", { href: varied({ [key]: Math.max(offset - size, 0) }) }, "Previous"),
        offset + size < total && h("a.button", { href: varied({ [key]: offset + size }) }, "Next"),
      ),
    )
  );
}

/** @param {[string, string][]} choices each a value of "show", and its label @param {string} chosen @returns {HTMLElement} */
export function tabs(choices, chosen) {
  return h(
    "nav.tabs.row",
    { "aria-label": "Filter" },
    choices.map(([show, label]) =>
      h("a", { href: varied({ show, outcome: "" }), "aria-current": show === chosen && "true" }, label),
    ),
  );
}

/** @param {string} id @returns {HTMLElement} */
export function minionLink(id) {
  return h("a", { href: address("fleet", id) }, id);
}

/**
 * @param {string} label @param {string} name @param {string | undefined} value @param {string} [example]
 * @param {import("./dom.js").Attributes} [attributes] @returns {HTMLElement}
 */
export function field(label, name, value, example = "", attributes = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("label", {}, label, h("input.code", { name, value: value ?? "", placeholder: example, ...plain, ...attributes }));
}

/** @param {HTMLElement} form @returns {Record<string, string>} */
export function valuesOf(form) {
  return Object.fromEntries(
    [...new FormData(/** @type {HTMLFormElement} */ (form))].map(([name, value]) => [name, String(value)]),
  );
}

/** A form that puts its fields into the address. @param {...HTMLElement} fields @returns {HTMLElement} */
export function searchForm(...fields) {
  fields[0].classList.add("wide");
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = varied(valuesOf(form));
    refresh();
  };
  const form = h("form.fields", { role: "search", submit }, fields, h("button", {}, "Search"));
  return form;
}

/**
 * A button that waits for its work, and says so if that fails.
 * @param {string} selector @param {string} label @param {() => Promise<void>} work @returns {HTMLElement}
 */
export function action(selector, label, work) {
  const click = async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    await work().catch((/** @type {Error} */ failure) => toast(failure.message));
    button.ariaBusy = null;
    refresh();
  };
  const button = h(selector, { type: "button", click }, label);
  return button;
}
