// Throughput and lag over time, and each table's progress and counts.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, compact, count, highest, seconds, sum } from "../lib/format.js";
import { chart } from "../parts/chart.js";
import { select } from "../parts/forms.js";
import { badge, button, card, empty, facts, notice, padded, row, stats, table } from "../parts/widgets.js";

const kHistoryMs = 5000;
const kTablesAtFirst = 100;

/** The source's number of rows is an estimate, so a copy that is under way stops short of 100%. */
function progress(/** @type {Api.TableStatus} */ { name, phase, copied, estimated_rows: estimate }) {
  const isDone = ["indexing", "catching_up", "streaming"].includes(phase);
  const share = isDone ? 100 : Math.min(99, Math.floor((100 * (copied ?? 0)) / (estimate || Infinity)));
  const isUnknown = phase === "copying" && !estimate;
  return h(
    "div",
    { class: "progress" },
    h("progress", { max: 100, value: !isUnknown && share, "aria-label": `Initial sync of ${name}` }),
    h("small", {}, !isUnknown && `${share}%`),
  );
}

/** @param {Api.Status} status @param {number} most @param {() => unknown} showAll */
function replication(status, most, showAll) {
  const isCopying = (/** @type {Api.TableStatus} */ { phase }) => Number(phase === "copying");
  const tables = status.tables.toSorted((a, b) => isCopying(b) - isCopying(a));
  return card(
    `${status.name}: ${status.source} → ${status.target}`,
    [
      padded(
        facts({
          "Applied up to": status.position && h("code", {}, status.position),
          "Captured up to": status.captured_position && h("code", {}, status.captured_position),
          Lag: seconds(status.lag_seconds),
          Trail: bytes(status.trail_bytes),
        }),
      ),
      table(
        tables.slice(0, most),
        [
          ["Table", ({ name }) => name, "wide"],
          ["Phase", ({ phase }) => badge(status.running ? phase : "stopped")],
          ["Initial sync", progress],
          ["Copied", ({ copied }) => count(copied), "number"],
          ["Inserts", ({ inserts }) => count(inserts), "number"],
          ["Updates", ({ updates }) => count(updates), "number"],
          ["Deletes", ({ deletes }) => count(deletes), "number"],
          ["Conflicts", ({ conflicts }) => count(conflicts), "number"],
        ],
        empty("No tables yet", "They are listed once the replication has started."),
      ),
      tables.length > most && padded(row(button(`Show all ${count(tables.length)} tables`, showAll))),
    ],
    badge(status.phase),
  );
}

/** @type {import("./page.js").Tab} */
export function tab(view, configuration) {
  const shown = { span: "15m", table: "", most: kTablesAtFirst };
  const show = (/** @type {Partial<typeof shown>} */ change) => {
    Object.assign(shown, change);
    return view.refresh();
  };
  /** @type {Promise<{replications: Api.Status[], stale: boolean}> | undefined} */
  let pending;
  // Two parts of the page show it, and ask at about the same time.
  const status = () =>
    (pending ??= call("GET /configurations/{configuration}/status", { configuration }).finally(
      () => (pending = undefined),
    ));
  const history = () =>
    call("GET /configurations/{configuration}/history", { configuration, span: shown.span, table: shown.table });
  return [
    view.live(status, ({ replications: all, stale }) => {
      const tables = all.flatMap((each) => each.tables);
      const names = [...new Set(tables.map(({ name }) => name))];
      return [
        stale && notice("warn", "Its server cannot be reached", "These are the last figures that it sent."),
        stats([
          ["Lag", seconds(highest(all.map((each) => each.lag_seconds)))],
          ["Throughput", compact(sum(all.map(({ rate }) => rate))), "rows/s"],
          ["Transactions", count(sum(all.map(({ transactions }) => transactions)))],
          ["Conflicts settled", count(sum(all.map(({ conflicts }) => conflicts)))],
        ]),
        row(
          select(
            [
              ["15m", "Last 15 minutes"],
              ["1h", "Last hour"],
              ["6h", "Last 6 hours"],
              ["24h", "Last day"],
              ["168h", "Last week"],
            ],
            shown.span,
            (span) => show({ span }),
            { "aria-label": "Period" },
          ),
          select([["", "All tables"], ...names], shown.table, (name) => show({ table: name }), {
            "aria-label": "Table",
          }),
        ),
      ];
    }),
    view.live(
      history,
      ({ points }) =>
        h(
          "div",
          { class: "halves" },
          chart(
            "Rows per second",
            // The last step is not over, so its rate would be too low.
            points.map(({ at, rate }, index) => ({ at, value: index < points.length - 1 ? rate : null })),
            compact,
          ),
          chart(
            "Lag",
            points.map(({ at, lag_seconds: value }) => ({ at, value })),
            seconds,
          ),
        ),
      kHistoryMs,
    ),
    view.live(status, ({ replications }) =>
      replications.length
        ? replications.map((each) => replication(each, shown.most, () => show({ most: Infinity })))
        : card("", empty("No replication", "The script declares none. Load tasks are started under Tasks.")),
    ),
  ];
}
