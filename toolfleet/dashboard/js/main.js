import { h, mount, redraw } from "./core/dom.js";
import { isSupported } from "./core/json.js";
import { takeToken } from "./core/router.js";
import { logIn, session } from "./core/session.js";
import { applyTheme } from "./core/theme.js";
import { loginPage } from "./pages/login.js";
import { Shell } from "./pages/shell.js";
import { empty } from "./ui/basics.js";
import { closeDialog } from "./ui/dialog.js";

function arrive() {
  const token = takeToken();
  if (token) logIn(token);
  closeDialog();
}

function app() {
  if (!isSupported) return empty("This browser is too old", "It would round large numbers in JSON. Please update it.");
  return session.token ? h(Shell, { key: session.token }) : loginPage();
}

applyTheme();
arrive();
addEventListener("hashchange", arrive);
mount(document.getElementById("app"), app);
// Ages and durations move on by themselves.
setInterval(redraw, 1000);
