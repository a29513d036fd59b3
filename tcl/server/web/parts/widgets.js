// The small pieces that pages are made of.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { kUnknown, label, relative, timestamp } from "../lib/format.js";

/** @import {Content} from "../lib/dom.js" */

const kToastMs = 8000;
const kTones = {
  good: "streaming running succeeded sent online active ok",
  busy: "syncing copying indexing catching_up starting stopping waiting",
  warn: "retrying paused held_back stale interrupted warning lag conflict low_disk locked",
  bad: "failed failure unreachable offline problem error refused",
};

/** @param {string} state */
export function toneOf(state) {
  return Object.entries(kTones).find(([, states]) => states.split(" ").includes(state))?.[0] ?? "idle";
}

/** @param {string} state @param {string} [text] */
export function badge(state, text = label(state)) {
  return h("span", { class: `badge ${toneOf(state)}` }, text);
}

/** @param {...(string | number)} segments */
export function address(...segments) {
  return `#/${segments.map(encodeURIComponent).join("/")}`;
}

/** @param {Content} text @param {...(string | number)} segments */
export function link(text, ...segments) {
  return h("a", { href: address(...segments) }, text);
}

/** @param {string} name */
export function configurationLink(name) {
  return name ? link(name, "configurations", name) : kUnknown;
}

/** @param {Api.Task} task */
export function showTask({ id }) {
  location.hash = address("tasks", id);
}

/**
 * Marks a control as busy while the work lasts, which it does not start twice.
 * @param {Element} control @param {() => unknown} work @param {(error: unknown) => void} [onerror]
 */
export async function whileBusy(control, work, onerror = (error) => toast(failure(error))) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onerror(error);
  } finally {
    control.ariaBusy = null;
  }
}

/** @param {string} text @param {() => unknown} work @param {string} [kind] primary, danger or quiet */
export function button(text, work, kind = "") {
  return h("button", { type: "button", class: kind, onclick: (event) => whileBusy(event.currentTarget, work) }, text);
}

/** @param {...Content} content */
export function row(...content) {
  return h("div", { class: "row" }, ...content);
}

/** @param {string} title @param {Content} about @param {...Content} actions */
export function heading(title, about, ...actions) {
  return h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", {}, about)), row(...actions));
}

/** @param {string} title @param {Content} content @param {...Content} actions */
export function card(title, content, ...actions) {
  return h("section", { class: "card" }, title && h("header", {}, h("h2", {}, title), row(...actions)), content);
}

/** @param {...Content} content */
export function padded(...content) {
  return h("div", { class: "padded stack" }, ...content);
}

/** @param {string} title @param {string} advice @param {...Content} actions */
export function empty(title, advice, ...actions) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice), row(...actions));
}

/** @param {string} tone @param {string} title @param {string} [detail] @param {...Content} actions */
export function notice(tone, title, detail = "", ...actions) {
  return h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" && "alert" },
    h("div", {}, h("strong", {}, title), detail && h("p", {}, detail)),
    row(...actions),
  );
}

/** Our messages say what is wrong on their first line, and what to do below. @param {string} message */
export function complaint(message, /** @type {Content} */ action = null) {
  const [first, ...rest] = message.split("\n");
  return notice(
    "bad",
    first,
    rest
      .map((line) => line.trim())
      .join("\n")
      .trim(),
    action,
  );
}

/** @param {unknown} error @param {() => unknown} [retry] */
export function failure(error, retry) {
  if (!(error instanceof Error) || error.constructor === TypeError) reportError(error);
  const message = error instanceof Error ? error.message : String(error);
  return complaint(`${message}\n${error instanceof ApiError ? error.remedy : ""}`, retry && button("Try again", retry));
}

/** @param {string | HTMLElement} news @param {boolean} [stays] until it is dismissed; by default, bad news does */
export function toast(news, stays = typeof news !== "string" && news.classList.contains("bad")) {
  const element = typeof news === "string" ? notice("good", news) : news;
  const dismiss = () => element.remove();
  element.lastElementChild?.append(h("button", { class: "quiet", "aria-label": "Dismiss", onclick: dismiss }, "×"));
  const toasts = /** @type {HTMLElement} */ (document.getElementById("toasts"));
  toasts.append(element);
  if (toasts.childElementCount > 3) toasts.firstElementChild?.remove();
  if (!stays) setTimeout(dismiss, kToastMs);
}

/**
 * @template T
 * @param {T[]} rows
 * @param {[title: string, cell: (row: T) => Content, kind?: "number" | "code" | "actions" | "wide"][]} columns
 * @param {Content} [otherwise] what to show if there are no rows
 */
export function table(rows, columns, otherwise) {
  if (!rows.length && otherwise) return h("div", {}, otherwise);
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, h("span", {}, title)));
  const lines = rows.map((each) =>
    h(
      "tr",
      {},
      columns.map(([, show, kind]) => h("td", { class: kind }, show(each))),
    ),
  );
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, lines)));
}

/** A name, with a remark below it. @param {Content} name @param {Content} remark */
export function titled(name, remark) {
  return h("div", {}, h("div", { class: "name" }, name), remark && h("small", {}, remark));
}

/** @param {[title: string, value: Content, remark?: Content][]} figures */
export function stats(figures) {
  return h(
    "dl",
    { class: "stats" },
    figures.map(([title, value, remark]) =>
      h("div", { class: "card" }, h("dt", {}, title), h("dd", {}, value, h("small", {}, remark))),
    ),
  );
}

/** @param {Record<string, Content>} entries */
export function facts(entries) {
  return h(
    "dl",
    { class: "facts" },
    Object.entries(entries).map(([title, value]) => h("div", {}, h("dt", {}, title), h("dd", {}, value || kUnknown))),
  );
}

/** @param {number | null} time @param {string} [otherwise] */
export function moment(time, otherwise = kUnknown) {
  return time ? h("time", { title: timestamp(time) }, relative(time)) : otherwise;
}

/** A database's value, where NULL looks like no text does. @param {unknown} value */
export function cell(value) {
  if (value === null) return h("em", { class: "muted" }, "NULL");
  if (value === undefined) return "";
  return h("span", { class: "value" }, typeof value === "object" ? JSON.stringify(value) : String(value));
}
