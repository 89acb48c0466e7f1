// Asking salt-api, and keeping a part of the page up to date.

import { queryText } from "./address.js";
import { byId, fill, h } from "./dom.js";

export class Failure extends Error {
  /** @param {number} status 0 if salt-api did not answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get away() {
    return this.status === 0 || this.status >= 502;
  }
}

/** @template T @param {string} path @param {RequestInit} init @returns {Promise<T>} */
async function request(path, init) {
  const response = await fetch(path, init).catch(() => {
    throw new Failure(0, "salt-api does not answer.");
  });
  const body = await response.json().catch(() => ({ return: "salt-api does not answer." }));
  if (!response.ok) throw new Failure(response.status, response.status === 503 ? "The master is away." : body.return);
  return body;
}

/** @template T @param {string} view @param {import("./address.js").Settings} [settings] @returns {Promise<T>} */
export function read(view, settings = {}) {
  return request(`data/${view}${queryText(settings)}`, { signal: AbortSignal.timeout(30_000) });
}

/**
 * Posts to one of salt-api's routes, and returns the first result. A form's arguments are typed as on a command line.
 * @template T @param {string} route @param {URLSearchParams | object} body @returns {Promise<T>}
 */
export async function post(route, body) {
  const init =
    body instanceof URLSearchParams
      ? { body }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  /** @type {{return: T[]}} */
  const answer = await request("../" + route, { method: "POST", ...init });
  return answer.return[0];
}

/** @param {Failure} [failure] */
export function showOutage(failure) {
  const banner = byId("outage");
  const message = failure ? `${failure.message} What you see may be out of date. Trying again…` : "";
  banner.hidden = !failure;
  if (banner.textContent !== message) banner.textContent = message;
}

/** Has every live part ask again now. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

/** @param {number} seconds @param {AbortSignal} signal @returns {Promise<void>} */
function rest(seconds, signal) {
  return new Promise((resolve) => {
    const woken = new AbortController();
    const wake = () => {
      woken.abort();
      resolve();
    };
    const until = { signal: AbortSignal.any([signal, woken.signal]) };
    addEventListener("refresh", wake, until);
    document.addEventListener("visibilitychange", wake, until);
    setTimeout(() => document.hidden || wake(), seconds * 1000);
  });
}

/**
 * Returns an element that shows what load gives, again and again until signal ends it.
 * @template T
 * @param {AbortSignal} signal @param {() => Promise<T>} load @param {(page: T) => import("./dom.js").Content} render
 * @param {(page: T) => boolean} [moving] whether the page is expected to change soon
 * @returns {HTMLElement}
 */
export function live(signal, load, render, moving = () => false) {
  const part = h(".stack", { "aria-busy": "true" }, h("p.empty", {}, "Loading…"));
  let shown = "";
  /** @returns {Promise<number>} seconds until the next time */
  const update = async () => {
    const began = performance.now();
    const page = await load();
    if (signal.aborted) return 0;
    showOutage();
    // The minute is there for the times that say how long ago.
    const version = JSON.stringify([page, Math.floor(Date.now() / 60_000)]);
    const selection = getSelection();
    if (version !== shown && !(selection?.type === "Range" && part.contains(selection.anchorNode))) {
      shown = version;
      fill(part, render(page));
    }
    // A page that is costly for the master is asked for less often.
    return Math.max(moving(page) ? 0.5 : 4, (performance.now() - began) / (moving(page) ? 1000 : 250));
  };
  /** @param {Failure} failure @returns {number} */
  const report = (failure) => {
    if (signal.aborted) return 0;
    if (failure.status === 401) {
      dispatchEvent(new Event("session-ended"));
    } else if (failure.away) {
      showOutage(failure);
    } else {
      shown = "";
      showOutage();
      fill(part, h("p.notice.bad", { role: "alert" }, failure.message));
    }
    return failure.away ? 2 : 30;
  };
  (async () => {
    while (!signal.aborted) {
      const seconds = await update().catch(report);
      part.removeAttribute("aria-busy");
      await rest(seconds, signal);
    }
  })();
  return part;
}
