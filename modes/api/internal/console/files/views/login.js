import { post, read } from "../api.js";
import { fill, h } from "../dom.js";
import { valuesOf } from "../parts.js";

/** @param {string} notice @param {() => void} done @returns {Promise<HTMLElement>} */
export async function login(notice, done) {
  const asked = /** @type {Promise<{backends: string[], sso: boolean}>} */ (read("login"));
  const { backends, sso } = await asked.catch(() => ({ backends: [], sso: false }));
  const message = h("div", { role: "alert" }, notice && h("p.notice.warn", {}, notice));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    post("login", valuesOf(form)).then(done, (/** @type {Error} */ failure) =>
      fill(message, h("p.notice.bad", {}, failure.message)),
    );
  };
  const form = h(
    "form.stack",
    { submit },
    h("label", {}, "User", h("input", { name: "username", autocomplete: "username", autocapitalize: "off", required: true })),
    h(
      "label",
      {},
      "Password",
      h("input", { name: "password", type: "password", autocomplete: "current-password", required: true }),
    ),
    h(
      "label",
      { hidden: backends.length < 2 },
      "Checked by",
      h(
        "select",
        { name: "eauth" },
        backends.map((name) => h("option", {}, name)),
      ),
    ),
    h("button.primary", {}, "Log in"),
  );
  const remember = () => sessionStorage.setItem("return", location.hash);
  return h(
    ".login.card",
    {},
    h(
      ".body.stack",
      {},
      h("h1", {}, "Log in"),
      message,
      backends.length > 0 && form,
      sso && h("a.button", { href: "../login/oidc", click: remember }, "Use single sign-on"),
      !sso &&
        !backends.length &&
        h("p.quiet", {}, "No way to log in is on offer. Set external_auth in the master's config, and reload."),
    ),
  );
}
