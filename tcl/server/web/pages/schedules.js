// Schedules: when tasks start by themselves.

import { call } from "../lib/api.js";
import { kUnknown } from "../lib/format.js";
import { ask, guarded, is } from "../parts/forms.js";
import { chosen, operable, taskFields } from "../parts/task_fields.js";
import {
  badge,
  button,
  card,
  configurationLink,
  empty,
  heading,
  link,
  moment,
  showTask,
  table,
  titled,
} from "../parts/widgets.js";

/** @param {Api.Schedule} schedule */
function timing({ mode, every, cron, timezone, after, on }) {
  if (mode === "periodic") return `Every ${every}`;
  if (mode === "cron") return `${cron} (${timezone || "UTC"})`;
  if (mode === "chain") return `On ${on} of ${after}`;
  return mode === "demand" ? "On demand" : "Continuously";
}

/** @param {Api.Schedule} [old] @returns {Promise<import("../parts/forms.js").Field[]>} */
async function timingFields(old) {
  const others = (await call("GET /schedules")).schedules.map(({ name }) => name).filter((name) => name !== old?.name);
  return [
    {
      name: "mode",
      label: "When",
      value: old?.mode,
      choices: [
        ["periodic", "At an interval"],
        ["cron", "At set times"],
        ["chain", "After another schedule"],
        ["continuous", "Continuously, with restarts"],
        ["demand", "On demand"],
      ],
    },
    {
      name: "every",
      label: "Interval",
      value: old?.every,
      example: "15m",
      required: true,
      when: is("mode", "periodic"),
    },
    {
      name: "cron",
      label: "Times",
      value: old?.cron,
      example: "30 2 * * mon-fri",
      required: true,
      when: is("mode", "cron"),
      hint: "As in cron: minute, hour, day, month and weekday.",
    },
    {
      name: "timezone",
      label: "Time zone",
      when: is("mode", "cron"),
      value: old?.timezone || Intl.DateTimeFormat().resolvedOptions().timeZone,
    },
    { name: "after", label: "After", value: old?.after, choices: others, required: true, when: is("mode", "chain") },
    { name: "on", label: "On its", value: old?.on, choices: ["success", "failure", "end"], when: is("mode", "chain") },
  ];
}

/** @type {import("../router.js").Page} */
export async function page(view) {
  const mine = await operable();
  const add = () =>
    mine() &&
    button(
      "New schedule",
      async () =>
        ask("New schedule", {
          action: "Save schedule",
          fields: [{ name: "name", label: "Name", required: true }, ...(await taskFields()), ...(await timingFields())],
          submit: (values) => call("POST /schedules", chosen(values)).then(view.refresh),
        }),
      "primary",
    );
  const actions = (/** @type {Api.Schedule} */ each) => {
    if (!mine(each.configuration)) return null;
    const schedule = each.name;
    const change = (/** @type {object} */ values) =>
      call("PATCH /schedules/{schedule}", { ...values, schedule }).then(view.refresh);
    const edit = async () =>
      ask(`Edit ${schedule}`, { action: "Save schedule", fields: await timingFields(each), submit: change });
    return [
      button("Run now", () => call("POST /schedules/{schedule}/run", { schedule }).then(showTask), "quiet"),
      button(each.enabled ? "Disable" : "Enable", () => change({ enabled: !each.enabled }), "quiet"),
      button("Edit", edit, "quiet"),
      guarded("Delete", schedule, "A task that it has started goes on.", () =>
        call("DELETE /schedules/{schedule}", { schedule }).then(view.refresh),
      ),
    ];
  };
  return [
    heading("Schedules", "Tasks that start by themselves.", add()),
    card(
      "",
      view.live(
        () => call("GET /schedules"),
        ({ schedules }) =>
          table(
            schedules,
            [
              ["Name", ({ name, kind }) => titled(name, kind)],
              ["Configuration", ({ configuration }) => configurationLink(configuration)],
              ["When", timing, "wide"],
              ["Next", ({ enabled, next }) => (enabled ? moment(next) : badge("disabled"))],
              [
                "Last task",
                (each) => (each.last_task ? link(badge(each.last_state), "tasks", each.last_task) : kUnknown),
              ],
              ["Actions", actions, "actions"],
            ],
            empty(
              "No schedules yet",
              "Starting a configuration makes one. Add your own to verify each night, say.",
              add(),
            ),
          ),
      ),
    ),
  ];
}
