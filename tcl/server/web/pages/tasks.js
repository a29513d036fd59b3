// Tasks: their history, and one of them with its log.

import { call } from "../lib/api.js";
import { kUnknown, label, seconds, timestamp } from "../lib/format.js";
import { ask, checkbox } from "../parts/forms.js";
import { logCard } from "../parts/log.js";
import { paged } from "../parts/pager.js";
import { chosen, operable, taskFields } from "../parts/task_fields.js";
import {
  badge,
  button,
  card,
  complaint,
  configurationLink,
  empty,
  facts,
  heading,
  link,
  moment,
  padded,
  showTask,
  table,
} from "../parts/widgets.js";

/** @import {View} from "../lib/view.js" */

/** @param {Api.Task} task */
function duration({ created, ended }) {
  return seconds(Math.max(0, (ended ?? Date.now()) - (created ?? 0)) / 1000);
}

/** @param {string} [configuration] */
async function startTask(configuration) {
  ask("Start a task", {
    action: "Start task",
    fields: await taskFields(configuration),
    submit: (values) => call("POST /tasks", chosen(values)).then(showTask),
  });
}

/** @param {View} view @param {Api.Task} task */
function stopButton(view, { id, kind, configuration }, style = "") {
  return button(
    "Stop",
    () =>
      ask(`Stop ${kind} in ${configuration}?`, {
        about: "If it is of a continuous schedule, that stops too.",
        action: "Stop task",
        fields: [{ name: "force", label: "Give it up, if its server cannot be reached", type: "checkbox" }],
        submit: ({ force }) => call("POST /tasks/{task}/stop", { task: id, force }).then(view.refresh),
      }),
    style,
  );
}

/** @param {View} view @param {string} [configuration] */
export async function taskHistory(view, configuration) {
  const mine = await operable();
  /** @type {true | undefined} */
  let active;
  const load = async (/** @type {object} */ range) =>
    (await call("GET /tasks", { ...range, configuration, active })).tasks;
  return card(
    "History",
    paged(view, load, (tasks) =>
      table(
        tasks,
        [
          ["Task", ({ id, kind }) => link(`#${id} ${kind}`, "tasks", id)],
          ["Configuration", (task) => configurationLink(task.configuration)],
          ["State", ({ state }) => badge(state)],
          ["Message", ({ message }) => message.split("\n")[0], "wide"],
          ["Started by", ({ user, schedule }) => user || schedule || kUnknown],
          ["Started", ({ created }) => moment(created)],
          ["Duration", duration, "number"],
          ["Actions", (task) => !task.ended && mine(task.configuration) && stopButton(view, task, "quiet"), "actions"],
        ],
        empty("No tasks", "Each run, verification and load is listed here with its log."),
      ),
    ),
    checkbox("Only those running", false, (checked) => {
      active = checked || undefined;
      view.refresh();
    }),
    mine(configuration) && button("Start a task", () => startTask(configuration)),
  );
}

/** @param {View} view @param {string} id */
async function oneTask(view, id) {
  const mine = await operable();
  const entries = (/** @type {object} */ values) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [label(name), [value].flat().join(", ")]));
  return [
    view.live(
      () => call("GET /tasks/{task}", { task: id }),
      (task) => [
        heading(
          `Task #${task.id}: ${task.kind}`,
          badge(task.state),
          !task.ended && mine(task.configuration) && stopButton(view, task),
        ),
        card(
          "",
          padded(
            task.state === "failed" && complaint(task.message),
            facts({
              Configuration: configurationLink(task.configuration),
              Server: task.server,
              "Started by": task.user || task.schedule,
              Started: timestamp(task.created),
              Duration: duration(task),
              ...entries(chosen(task.options)),
              ...(task.state !== "failed" && task.message ? { Message: task.message } : {}),
            }),
          ),
        ),
        task.result && card("Result", padded(facts(entries(task.result)))),
      ],
    ),
    logCard(view, "Log", (lines) => call("GET /tasks/{task}/log", { task: id, lines })),
  ];
}

/** @type {import("../router.js").Page} */
export async function page(view, id) {
  return id
    ? oneTask(view, id)
    : [heading("Tasks", "Each is a process with a log of its own."), await taskHistory(view)];
}
