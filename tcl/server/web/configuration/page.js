// One configuration: its state and controls above, and one of its tabs below.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { label } from "../lib/format.js";
import { ask, guarded, tell } from "../parts/forms.js";
import { address, badge, button, complaint, heading, link, notice, showTask, toneOf } from "../parts/widgets.js";

/** @import {Content} from "../lib/dom.js" */
/** @import {View} from "../lib/view.js" */
/** @typedef {(view: View, configuration: string) => Content | Promise<Content>} Tab */

/** @type {Map<string, () => Promise<Tab>>} */
const kTabs = new Map(
  Object.entries({
    status: async () => (await import("./status.js")).tab,
    script: async () => (await import("./script.js")).tab,
    logs: async () => (await import("./logs.js")).tab,
    conflicts: async () => (await import("./conflicts.js")).tab,
    transactions: async () => (await import("./transactions.js")).tab,
    trail: async () => (await import("./trail.js")).tab,
    tasks: async () => (await import("../pages/tasks.js")).taskHistory,
    revisions: async () => (await import("./revisions.js")).tab,
    settings: async () => (await import("./settings.js")).tab,
  }),
);

/** @param {string} configuration */
function verify(configuration) {
  ask(`Verify ${configuration}`, {
    about: "Compares every row of source and target. The replication may go on meanwhile.",
    action: "Start verification",
    fields: [{ name: "repair", label: "Repair the rows that differ", type: "checkbox" }],
    submit: ({ repair }) =>
      call("POST /tasks", { configuration, kind: "verify", repair: repair || undefined }).then(showTask),
  });
}

/** @param {string} configuration */
async function check(configuration) {
  const { findings } = await import("../parts/trials.js");
  tell(configuration, findings(await call("POST /configurations/{configuration}/check", { configuration })));
}

/** @param {View} view @param {Api.Configuration} shown */
function controls(view, { name: configuration, state }) {
  const isIdle = toneOf(state) === "idle";
  // One that has failed is restarted with a growing delay: it can be stopped, or started at once.
  const hasFailed = state === "failed";
  const start = () => call("POST /configurations/{configuration}/start", { configuration }).then(view.refresh);
  const stop = () => call("POST /configurations/{configuration}/stop", { configuration }).then(view.refresh);
  const clean = () =>
    stop()
      .then(() => call("POST /configurations/{configuration}/clean", { configuration }))
      .then(showTask);
  return [
    button("Check", () => check(configuration)),
    button("Verify", () => verify(configuration)),
    (isIdle || hasFailed) &&
      guarded(
        "Clean",
        configuration,
        "Removes its replication slots, recovery rows and state. " +
          "Replicated tables stay, but it cannot go on from where it was.",
        clean,
        "",
      ),
    !isIdle && button("Stop", stop),
    (isIdle || hasFailed) && button("Start", start, "primary"),
  ];
}

/** @type {import("../router.js").Page} */
export async function page(view, configuration = "", section = "status") {
  const load = () => call("GET /configurations/{configuration}", { configuration });
  const to = (/** @type {string} */ text, /** @type {string} */ tab) =>
    tab !== section && link(text, "configurations", configuration, tab);
  const top = view.live(load, (shown) => [
    heading(shown.name, [badge(shown.state), shown.description], may("operate", shown) && controls(view, shown)),
    shown.problem
      ? complaint(shown.problem, to("Open the script", "script"))
      : shown.last_error && complaint(shown.last_error, to("Open the log", "logs")),
    shown.warnings.map((warning) => notice("warn", warning)),
  ]);
  const tabs = h(
    "nav",
    { class: "tabs", "aria-label": configuration },
    [...kTabs.keys()].map((name) =>
      h(
        "a",
        { href: address("configurations", configuration, name), "aria-current": name === section && "page" },
        label(name),
      ),
    ),
  );
  const tab = await kTabs.get(section)?.();
  return [top, tabs, h("div", { class: "stack" }, await tab?.(view, configuration))];
}
