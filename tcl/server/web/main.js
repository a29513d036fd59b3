// The console's start: who is logged in, and the way back in when a login has ended.

import { ApiError, call, session } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { failure } from "./parts/widgets.js";
import { preloadPage, startRouter } from "./router.js";
import { applyTheme, shell } from "./shell.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const gate = /** @type {HTMLElement} */ (document.getElementById("gate"));

/** The page stays behind the form, so that nothing typed into it is lost. @param {boolean} isFirstUser */
async function logIn(isFirstUser) {
  app.hidden = true;
  gate.hidden = false;
  // An open dialog would cover the form. Closing it would discard it, and taking it out of the page does not.
  const dialogs = document.querySelectorAll("dialog");
  for (const dialog of dialogs) dialog.remove();
  const identity = await (await import("./pages/login.js")).login(gate, isFirstUser);
  fill(gate);
  gate.hidden = true;
  app.hidden = false;
  for (const dialog of dialogs) {
    dialog.open = false;
    document.body.appendChild(dialog).showModal();
  }
  return identity;
}

async function identify() {
  try {
    return await call("GET /session");
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return logIn(error.setup);
    throw error;
  }
}

session.onlost = async () => {
  if (gate.hidden && (await logIn(false)).name !== session.name) location.reload();
};

applyTheme();
preloadPage();
try {
  const { name, role, rights } = await identify();
  Object.assign(session, { name, role, rights });
  startRouter(shell(app));
} catch (error) {
  gate.hidden = false;
  fill(
    gate,
    failure(error, () => location.reload()),
  );
}
