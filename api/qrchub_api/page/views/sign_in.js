// For a browser that has no token.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { whileBusy } from "../parts/actions.js";
import { labelled, notice, prose } from "../parts/blocks.js";

export function signInView() {
  const failure = h("div", session.remark && notice("warning", session.remark));
  const input = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    autofocus: true,
  });
  const submit = h("button.primary", "Sign in");

  async function signIn() {
    const token = input.value.trim();
    if (!/^[!-~]+$/.test(token)) throw { status: 401 };
    await get("/v1/me", { token });
    session.begin(token);
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, signIn).catch(({ status, message }) =>
      fill(failure, notice("error", status === 401 ? "This token is wrong or revoked." : message)),
    );
  }

  return h(
    "form.card.stack.sign-in",
    { onsubmit },
    h("h1", "Sign in"),
    h("p", prose("Run `qrchub open` for a link that signs you in, or paste your token here.")),
    failure,
    labelled("Token", input),
    submit,
    h("p.help", "This browser keeps the token until you sign out."),
  );
}
