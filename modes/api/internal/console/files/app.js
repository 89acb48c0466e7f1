// The frame: who is logged in, and which view the address names.

import { address, here } from "./address.js";
import { post, read, showOutage } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { action } from "./parts.js";
import { events } from "./views/events.js";
import { fleet } from "./views/fleet.js";
import { job } from "./views/job.js";
import { jobs } from "./views/jobs.js";
import { keys } from "./views/keys.js";
import { login } from "./views/login.js";
import { minion } from "./views/minion.js";
import { run } from "./views/run.js";

/** @typedef {"minions" | "run" | "drift" | "check_drift" | "stop" | "resume" | "keys" | "accept" | "reject"} Ability */
/** @typedef {{user: string, can: Record<Ability, boolean>, functions: string[]}} Me */
/** @typedef {{me: Me, name: string, query: import("./address.js").Query, signal: AbortSignal}} Visit */
/** @typedef {(visit: Visit) => import("./dom.js").Content} View */

/** @type {{section: string, title: string, needs?: Ability, list: View, one?: View}[]} */
const sections = [
  { section: "fleet", title: "Fleet", needs: "minions", list: fleet, one: minion },
  { section: "jobs", title: "Jobs", list: jobs, one: job },
  { section: "run", title: "Run", needs: "run", list: run },
  { section: "keys", title: "Keys", needs: "keys", list: keys },
  { section: "events", title: "Events", list: events },
];

/** @type {Me | undefined} */
let me;
let leaving = new AbortController();
let lastPath = "";

/** Ends the view that is shown. @returns {AbortSignal} the end of the next */
function leave() {
  leaving.abort();
  leaving = new AbortController();
  return leaving.signal;
}

function show() {
  if (!me) return;
  const { can } = me;
  const offered = sections.filter(({ needs }) => !needs || can[needs]);
  if (!here().section) history.replaceState(null, "", location.pathname + address(offered[0].section));
  const { section, name, query } = here();
  const found = offered.find((entry) => entry.section === section);
  const view = name ? found?.one : found?.list;
  const main = byId("main");
  const typingIn = document.activeElement?.getAttribute("name");
  fill(
    byId("sections"),
    offered.map((entry) => h("a", { href: address(entry.section), "aria-current": entry === found && "page" }, entry.title)),
  );
  const signal = leave();
  const missing = h("p.notice.warn", {}, "There is no such page, or your rules do not allow it.");
  main.replaceChildren(h(".stack", {}, view ? view({ me, name, query, signal }) : missing));
  document.title = `${name || found?.title || "Not found"} · Salt`;
  const samePage = lastPath === `${section}/${name}`;
  const input = samePage && [...main.querySelectorAll("input")].find((element) => element.name === typingIn);
  (input || main).focus({ preventScroll: true });
  if (input) input.setSelectionRange(input.value.length, input.value.length);
  if (!samePage) {
    scrollTo(0, 0);
    fill(byId("toast"));
  }
  lastPath = `${section}/${name}`;
}

/** The address stays, so that a login leads back to it. @param {string} notice */
async function askForLogin(notice) {
  me = undefined;
  leave();
  showOutage();
  document.querySelector("dialog")?.close();
  fill(byId("sections"));
  fill(byId("account"));
  document.title = "Log in · Salt";
  fill(byId("main"), await login(notice, start));
  byId("main").querySelector("input")?.focus();
}

async function start() {
  try {
    me = /** @type {Me} */ (await read("me"));
  } catch (error) {
    const failure = /** @type {import("./api.js").Failure} */ (error);
    const refused = location.search.includes("sso=failed") ? "Single sign-on did not succeed; salt-api's log says why." : "";
    if (!failure.away) return askForLogin(failure.status === 401 ? refused : failure.message);
    showOutage(failure);
    setTimeout(start, 2000);
    return;
  }
  showOutage();
  history.replaceState(null, "", location.pathname + (sessionStorage.getItem("return") ?? location.hash));
  sessionStorage.removeItem("return");
  fill(
    byId("account"),
    me.user,
    action("button", "Log out", async () => {
      await post("logout", {});
      await askForLogin("");
    }),
  );
  show();
}

addEventListener("hashchange", show);
addEventListener("session-ended", () => me && askForLogin("Your session has ended. Log in to go on where you were."));
addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    byId("main").querySelector("input")?.focus();
  }
});
byId("skip").addEventListener("click", () => byId("main").focus());
start();
