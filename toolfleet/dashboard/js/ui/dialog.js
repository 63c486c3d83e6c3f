// Every change to the fleet goes through one modal form, which holds still while the page beneath it updates.

import { h, redraw } from "../core/dom.js";
import { refreshAll } from "../core/live.js";
import { button, notice } from "./basics.js";

let current = null;
let opened = 0;

/** `body()` gives the content. `send(fields)` gets the form's values by name; what it throws is shown. */
export function openDialog({ title, confirm, tone = "primary", body, send }) {
  current = { key: ++opened, title, confirm, tone, body, send };
}

export function closeDialog() {
  // Closing the element, rather than just removing it, gives the focus back to where it was.
  document.querySelector("dialog")?.close();
  current = null;
  redraw();
}

export const dialog = () => current && h(Dialog, current);

export const field = (label, control, hint) =>
  h("div.field", null, h("label", null, h("span", null, label), control), hint && h("small", null, hint));

export const checkbox = (label, name) => h("label.check", null, h("input", { type: "checkbox", name }), label);

function Dialog({ key, title, confirm, tone, body, send }) {
  let isSending = false;
  let problem = "";
  const forget = () => current?.key === key && (current = null);

  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    [isSending, problem] = [true, ""];
    try {
      await send(Object.fromEntries(new FormData(event.target)));
      if (current?.key === key) closeDialog();
    } catch (error) {
      problem = error.message;
    }
    isSending = false;
    refreshAll();
    redraw();
  }

  return () =>
    h(
      "dialog",
      { "aria-label": title, mounted: (node) => node.showModal(), onclose: forget },
      h(
        "form",
        { onsubmit, autocomplete: "off" },
        h("h2", null, title),
        h("div.dialog-body", null, body()),
        problem && notice("bad", problem),
        h(
          "footer",
          null,
          button("Close", closeDialog),
          h("button", { "data-tone": tone, "aria-disabled": String(isSending) }, confirm),
        ),
      ),
    );
}
