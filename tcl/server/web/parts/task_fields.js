// The fields that say what a task does, for starting one and for scheduling one.

import { call, may, session } from "../lib/api.js";
import { is } from "./forms.js";

/** @import {Field} from "./forms.js" */

/** @type {[string, string][]} */
const kKinds = [
  ["verify", "verify: compare source and target"],
  ["resync", "resync: copy tables again"],
  ["load", "load: run the load tasks"],
  ["run", "run: initial sync, capture and apply"],
  ["sync", "sync: only the initial sync"],
  ["capture", "capture: only read the source's log"],
  ["apply", "apply: only write the target"],
  ["copy", "copy: the trail to a folder"],
  ["send", "send: the trail to the applying server"],
  ["command", "command: run a program"],
];

/** Returns a test of whether the user may operate a configuration, or with no name, any. */
export async function operable() {
  if (session.role === "administrator") return () => true;
  const mine = (await call("GET /configurations")).configurations.filter((each) => may("operate", each));
  return (wanted = "") => mine.some(({ name }) => !wanted || name === wanted);
}

/** @param {string} [configuration] @returns {Promise<Field[]>} */
export async function taskFields(configuration) {
  const { configurations } = await call("GET /configurations");
  const choices = configurations.filter((each) => may("operate", each)).map(({ name }) => name);
  if (!choices.length) throw new Error("There is no configuration yet\nA task belongs to one, so add that first.");
  const mayEdit = configurations.some((each) => may("edit", each));
  const kinds = kKinds.filter(([kind]) => mayEdit || (kind !== "copy" && kind !== "command"));
  const hint = "One a line. Leave it empty for all.";
  return [
    { name: "configuration", label: "Configuration", choices, value: configuration },
    { name: "kind", label: "Task", choices: kinds },
    { name: "tables", label: "Tables", type: "lines", hint, when: is("kind", "verify", "resync") },
    { name: "names", label: "Replications", type: "lines", hint, when: is("kind", "run", "sync", "capture", "apply") },
    {
      name: "names",
      label: "Load tasks",
      type: "lines",
      hint: "One a line.",
      required: true,
      when: is("kind", "load"),
    },
    { name: "repair", label: "Repair the rows that differ", type: "checkbox", when: is("kind", "verify") },
    { name: "full", label: "Load every row, not only the new ones", type: "checkbox", when: is("kind", "load") },
    {
      name: "once",
      label: "End when caught up",
      type: "checkbox",
      when: is("kind", "run", "capture", "apply", "copy", "send"),
    },
    { name: "folder", label: "Folder", required: true, when: is("kind", "copy") },
    {
      name: "command",
      label: "Program and arguments",
      type: "lines",
      hint: "One a line. No shell reads them.",
      required: true,
      when: is("kind", "command"),
    },
  ];
}

/** Leaves out the options that were not chosen. @param {Record<string, unknown>} values @returns {any} */
export function chosen(values) {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value && String(value)));
}
