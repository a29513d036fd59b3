// A log, which follows its end unless it has been scrolled up.

import { h } from "../lib/dom.js";
import { timestamp } from "../lib/format.js";
import { filterBox, select } from "./forms.js";
import { card, empty, toneOf } from "./widgets.js";

/** @import {View} from "../lib/view.js" */

/**
 * @param {View} view @param {string} title @param {(lines: number) => Promise<{lines: Api.LogLine[]}>} load
 * @param {HTMLElement} [chooser]
 */
export function logCard(view, title, load, chooser) {
  let wanted = "";
  let most = "200";
  const lines = view.live(
    () => load(Number(most)),
    (answer) => {
      const shown = answer.lines.filter(({ level, message }) => `${level} ${message}`.toLowerCase().includes(wanted));
      if (!shown.length) return empty("No lines", wanted ? "None holds that text." : "Nothing has been logged yet.");
      return h(
        "div",
        { class: "log", tabindex: 0, role: "group", "aria-label": title },
        h(
          "div",
          {},
          shown.map((line) =>
            h(
              "div",
              { class: toneOf(line.level) },
              h("time", {}, timestamp(line.time)),
              h("b", {}, line.level),
              h("span", {}, line.message),
            ),
          ),
        ),
      );
    },
  );
  return card(
    title,
    lines,
    chooser,
    select(
      ["200", "1000", "5000"].map((each) => [each, `Last ${each} lines`]),
      most,
      (value) => {
        most = value;
        view.refresh();
      },
      { "aria-label": "How many lines" },
    ),
    filterBox("Filter the log", (text) => {
      wanted = text;
      view.refresh();
    }),
  );
}
