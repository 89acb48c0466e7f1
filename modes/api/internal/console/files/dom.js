// Building the page. Text only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | unknown[]} Content A list holds more of it. */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => void)>} Attributes */

/** @param {Content[]} content @returns {(Node | string)[]} */
function nodes(content) {
  return content
    .flat(4)
    .filter((leaf) => leaf || leaf === 0)
    .map((leaf) => (leaf instanceof Node ? leaf : String(leaf)));
}

/**
 * Makes an element, such as "p.quiet". An attribute that is a function listens for the event of its name.
 * @param {string} selector @param {Attributes} [attributes] @param {...Content} content @returns {HTMLElement}
 */
export function h(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  for (const [name, setting] of Object.entries(attributes)) {
    if (typeof setting === "function") {
      element.addEventListener(name, setting);
    } else if (setting !== undefined && setting !== false) {
      element.setAttribute(name, setting === true ? "" : setting);
    }
  }
  for (const node of nodes(content)) element.append(node);
  return element;
}

const focusable = "a[href], button, summary";

/** @param {Element} element @returns {string} */
function identity(element) {
  return (
    element.closest("[data-key]")?.getAttribute("data-key") +
    (element.getAttribute("href") ?? element.tagName) +
    (element.tagName === "BUTTON" ? element.textContent : "")
  );
}

/**
 * Replaces what an element holds. The keyboard's focus stays, and so does each fold that has a data-key.
 * @param {HTMLElement} parent @param {...Content} content
 */
export function fill(parent, ...content) {
  const active = document.activeElement;
  const focused = active && active !== parent && parent.contains(active) ? identity(active) : "";
  const folds = new Map([...parent.querySelectorAll("details")].map((fold) => [fold.dataset.key, fold.open]));
  parent.replaceChildren(...nodes(content));
  for (const fold of parent.querySelectorAll("details")) {
    fold.open = (fold.dataset.key ? folds.get(fold.dataset.key) : undefined) ?? fold.open;
  }
  const again = focused && [...parent.querySelectorAll(focusable)].find((element) => identity(element) === focused);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Content} message */
export function toast(message) {
  const note = h("p", {}, message);
  byId("toast").replaceChildren(note);
  setTimeout(() => note.remove(), 8000);
}

/**
 * Asks before something is done.
 * @param {string} question @param {Content} details @param {string} verb @returns {Promise<boolean>}
 */
export function confirmed(question, details, verb) {
  return new Promise((resolve) => {
    const dialog = /** @type {HTMLDialogElement} */ (
      h(
        "dialog",
        { "aria-label": question },
        h(
          ".stack",
          {},
          h("h2", {}, question),
          details,
          h(
            ".row.end",
            {},
            h("button", { click: () => dialog.close(), autofocus: true }, "Cancel"),
            h("button.primary", { click: () => dialog.close("yes") }, verb),
          ),
        ),
      )
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}
