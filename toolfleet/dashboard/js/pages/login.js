import { h } from "../core/dom.js";
import { logIn, session } from "../core/session.js";
import { notice } from "../ui/basics.js";
import { checkbox, field } from "../ui/dialog.js";

function onsubmit(event) {
  event.preventDefault();
  const { token, stay } = event.target.elements;
  logIn(token.value.trim(), { stay: stay.checked });
}

export function loginPage() {
  const mounted = (node) => node.focus();
  const token = h("input", {
    name: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    mounted,
  });
  return h(
    "main.login",
    null,
    h(
      "form.card",
      { onsubmit },
      h("h1.brand", null, h("img", { src: "icon.svg", alt: "" }), "Toolfleet"),
      field("API token", token, ["Make one with ", h("code", null, "toolfleet token create --role admin")]),
      checkbox("Stay logged in on this browser", "stay"),
      session.notice && notice("bad", session.notice),
      h("button", { "data-tone": "primary" }, "Log in"),
    ),
  );
}
