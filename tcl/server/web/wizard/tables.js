// The second step: which tables.

import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { checkbox, filterBox } from "../parts/forms.js";
import { button, card, empty, padded } from "../parts/widgets.js";

/** @type {import("./page.js").Step} */
export async function tablesStep(plan) {
  let matching = plan.tables;
  const tally = h("small", { role: "status" });
  const boxes = h("div");
  const recount = () => fill(tally, `${count(plan.chosen.length)} of ${count(plan.tables.length)} chosen`);
  const draw = () => {
    const advice = plan.tables.length
      ? "None has that in its name."
      : `Check that the URL of ${plan.source} names the right database, and that its login may read it.`;
    fill(
      boxes,
      !matching.length
        ? empty("No tables", advice)
        : h(
            "div",
            { class: "picks" },
            matching.map((table) =>
              checkbox(table.name, table.chosen, (checked) => {
                table.chosen = checked;
                recount();
              }),
            ),
          ),
    );
    recount();
  };
  const chooseAll = (/** @type {boolean} */ chosen) => () => {
    for (const table of matching) table.chosen = chosen;
    draw();
  };
  const filter = (/** @type {string} */ text) => {
    matching = plan.tables.filter(({ name }) => name.toLowerCase().includes(text));
    draw();
  };
  draw();
  const later = checkbox(
    "Also replicate tables that are created later",
    plan.takesLaterTables,
    (checked) => (plan.takesLaterTables = checked),
  );
  return {
    content: card(
      `Tables of ${plan.source}`,
      [boxes, padded(later)],
      tally,
      button("All", chooseAll(true), "quiet"),
      button("None", chooseAll(false), "quiet"),
      filterBox("Filter the tables", filter),
    ),
    finish() {
      if (!plan.chosen.length) throw new Error("Choose at least one table");
    },
  };
}
