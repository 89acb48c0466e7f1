// Every view's address is "#/SECTION[/NAME][?QUERY]".

/** @typedef {Record<string, string>} Query */
/** @typedef {Record<string, string | number | undefined>} Settings */

/** @param {Settings} settings @returns {string} */
export function queryText(settings) {
  const given = Object.entries(settings)
    .filter(([, setting]) => setting)
    .map(([key, setting]) => [key, String(setting)]);
  return given.length ? "?" + new URLSearchParams(given) : "";
}

/** @returns {{section: string, name: string, query: Query}} */
export function here() {
  const [path, ...search] = location.hash.slice(2).split("?");
  const [section, name = ""] = path.split("/");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  return { section, name: new URLSearchParams("name=" + name).get("name") ?? "", query };
}

/** @param {string} section @param {string} [name] @param {Settings} [settings] @returns {string} */
export function address(section, name = "", settings = {}) {
  return `#/${section}${name && "/" + encodeURIComponent(name)}${queryText(settings)}`;
}

/**
 * The present address with some settings changed, on its first page unless they say otherwise.
 * @param {Settings} changes @returns {string}
 */
export function varied(changes) {
  const { section, name, query } = here();
  return address(section, name, { ...query, offset: "", before: "", ...changes });
}
