// What the wizard has been told so far, and the script that says the same.

import { block, list, literalPattern, word } from "../lib/tcl.js";

/** @typedef {Api.Column & {kept: boolean, as: string, newType: string, sql: string}} ColumnPlan */
/** @typedef {{table: string, kind: string, strategy: string, column: string}} Rule for one table by name, or all */

/**
 * @typedef {object} TablePlan
 * @property {string} name as the script says it: with its schema, if the source has several
 * @property {string} schema
 * @property {string} table
 * @property {boolean} chosen
 * @property {string} as
 * @property {string} where
 * @property {string} mode empty for that of the replication
 * @property {ColumnPlan[]} [columns] once they have been read
 */

export class Plan {
  name = "";
  source = "";
  target = "";
  /** The connection that `tables` were read from. */
  tablesOf = "";
  /** @type {TablePlan[]} */
  tables = [];
  takesLaterTables = false;
  mode = "sql";
  existing = "refuse";
  /** @type {Rule[]} */
  rules = [];

  get chosen() {
    return this.tables.filter(({ chosen }) => chosen);
  }

  get environment() {
    return environmentOf(this.source);
  }

  /** @param {Api.SourceTable[]} found */
  setTables(found) {
    const isQualified = new Set(found.map(({ schema }) => schema)).size > 1;
    this.tables = found.map(({ schema, table }) => ({
      name: isQualified ? `${schema}.${table}` : table,
      schema,
      table,
      chosen: true,
      as: "",
      where: "",
      mode: "",
    }));
    this.tablesOf = this.source;
    this.rules = [];
  }
}

/** @param {string} connection */
export function environmentOf(connection) {
  return connection.split("@")[1] ?? "";
}

/** @param {string} connection */
function endpointOf(connection) {
  return connection.split("@")[0];
}

/** @param {string} strategy */
export function takesColumn(strategy) {
  return ["minimum", "maximum", "delta"].includes(strategy);
}

/** @param {string} flag @param {string} value */
function option(flag, value) {
  return value ? ` ${flag} ${word(value)}` : "";
}

/** @param {Rule[]} rules @param {string} name */
function ruleLines(rules, name) {
  return rules
    .filter(({ table }) => table === name)
    .map(({ kind, strategy, column }) => {
      const operand = `${column.startsWith("-") ? "-- " : ""}${strategy === "delta" ? list([column]) : word(column)}`;
      return `conflict ${kind} ${strategy}${takesColumn(strategy) ? ` ${operand}` : ""}`;
    });
}

/** @param {TablePlan} table @param {Rule[]} rules */
function tableBody({ name, where, mode, columns = [] }, rules) {
  const omitted = columns.filter(({ kept }) => !kept).map(({ column }) => list([column]));
  const changed = columns
    .filter(({ kept }) => kept)
    .map(({ column, as, newType, sql }) => {
      const options = option("-as", as) + option("-type", newType.trim()) + option("-sql", sql.trim());
      return options && `column ${word(column)}${options}`;
    });
  return [
    where.trim() && `where -sql ${word(where.trim())}`,
    omitted.length ? `omit ${omitted.join(" ")}` : "",
    ...changed,
    mode && `mode ${mode}`,
    ...ruleLines(rules, name),
  ].filter(Boolean);
}

/** @param {Plan} plan */
export function scriptOf(plan) {
  const left = plan.tables.filter((table) => !table.chosen).map(({ name }) => literalPattern(name));
  const defaults = [
    plan.takesLaterTables && `tables *${left.length ? ` -except ${list(left)}` : ""}`,
    plan.mode !== "sql" && `mode ${plan.mode}`,
    plan.existing !== "refuse" && `existing ${plan.existing}`,
    ...ruleLines(plan.rules, ""),
  ].filter((line) => line !== false);
  const { chosen } = plan;
  const blocks = chosen.map((table) =>
    block(`table ${word(table.name)}${option("-as", table.as)}`, tableBody(table, plan.rules)),
  );
  const bare = blocks.filter((lines, index) => lines.length === 1 && (!plan.takesLaterTables || chosen[index].as));
  const paragraphs = [defaults, bare.flat(), ...blocks.filter((lines) => lines.length > 1)];
  const body = paragraphs
    .filter((lines) => lines.length)
    .flatMap((lines) => ["", ...lines])
    .slice(1);
  const ends = `-from ${word(endpointOf(plan.source))} -to ${word(endpointOf(plan.target))}`;
  return `${block(`replicate ${word(plan.name)} ${ends}`, body).join("\n")}\n`;
}
