// The first page: how everything is doing.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, highest, seconds, sum } from "../lib/format.js";
import { ask, filterBox } from "../parts/forms.js";
import { graph } from "../parts/graph.js";
import {
  address,
  badge,
  button,
  card,
  configurationLink,
  empty,
  heading,
  stats,
  table,
  titled,
  toneOf,
} from "../parts/widgets.js";

/** @type {Promise<[{configurations: Api.Summary[]}, {nodes: Api.Node[], edges: Api.Edge[]}]> | undefined} */
let early;

function load() {
  const answer = early ?? Promise.all([call("GET /configurations"), call("GET /topology")]);
  early = undefined;
  return answer;
}

/** Lets the server work while the browser still builds the page. Without a login it fails, and is asked again. */
export function prefetch() {
  early = load();
  early.catch(() => (early = undefined));
}

/** @param {Api.Summary} summary */
function isTroubled({ state, problem }) {
  return Boolean(problem) || ["bad", "warn"].includes(toneOf(state));
}

function importConfiguration() {
  ask("Import a configuration", {
    about: "One of the same name gets a new revision. Connections are not imported.",
    action: "Import",
    fields: [
      { name: "file", label: "Exported file", type: "file", required: true },
      { name: "name", label: "Name", hint: "Leave it empty to keep the name in the file." },
    ],
    async submit({ file, name }) {
      const made = await call("POST /configurations/import", { bundle: JSON.parse(await file.text()), name });
      location.hash = address("configurations", made.name);
    },
  });
}

/** @param {Api.Summary[]} all */
function figures(all) {
  const troubled = all.filter(isTroubled);
  const lag = highest(all.map((each) => each.lag_seconds));
  const running = all.filter(({ state }) => ["good", "busy"].includes(toneOf(state)));
  return stats([
    ["Running", count(running.length), `of ${count(all.length)}`],
    ["Need attention", h("span", { class: troubled.length > 0 && "alarming" }, troubled.length), troubled[0]?.name],
    ["Throughput", compact(sum(all.map(({ rate }) => rate))), "rows/s"],
    ["Highest lag", seconds(lag), lag ? all.find((each) => each.lag_seconds === lag)?.name : ""],
  ]);
}

/** @param {Api.Summary[]} some */
function list(some) {
  return table(
    some.toSorted((a, b) => Number(isTroubled(b)) - Number(isTroubled(a))),
    [
      [
        "Name",
        (each) =>
          titled(configurationLink(each.name), (each.problem || each.last_error).split("\n")[0] || each.description),
        "wide",
      ],
      ["State", ({ state, problem }) => badge(problem && state === "new" ? "problem" : state)],
      ["Server", ({ server, apply_server }) => (apply_server ? `${server} → ${apply_server}` : server)],
      ["Rows/s", ({ rate }) => compact(rate), "number"],
      ["Lag", ({ lag_seconds }) => seconds(lag_seconds), "number"],
    ],
    empty("No match", "No configuration has that in its name."),
  );
}

/** @type {import("../router.js").Page} */
export function page(view) {
  let wanted = "";
  const start = (/** @type {string} */ text) => h("a", { class: "button primary", href: address("wizard") }, text);
  const filter = (/** @type {string} */ text) => {
    wanted = text;
    view.refresh();
  };
  return [
    heading(
      "Overview",
      "Every replication, as it is now.",
      may("edit") && [
        button("Import", importConfiguration),
        h("a", { class: "button", href: address("script") }, "Write a script"),
        start("New replication"),
      ],
    ),
    view.live(load, ([{ configurations }, topology]) => {
      if (!configurations.length) {
        return card(
          "",
          may("edit")
            ? empty(
                "Nothing is replicated yet",
                "Name a source and a target, and pick the tables. Tailrace copies " +
                  "them, and then follows every change.",
                start("Set up the first replication"),
              )
            : empty(
                "Nothing to show yet",
                "There is no configuration that you may view. An administrator can add one.",
              ),
        );
      }
      return [
        figures(configurations),
        topology.edges.length > 0 && card("Topology", graph(topology)),
        card(
          "Configurations",
          list(configurations.filter(({ name }) => name.toLowerCase().includes(wanted))),
          filterBox("Filter the configurations", filter, wanted),
        ),
      ];
    }),
  ];
}
