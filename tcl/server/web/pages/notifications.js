// Notifications: who is told of alerts, and how.

import { call } from "../lib/api.js";
import { label } from "../lib/format.js";
import { ask, guarded, is } from "../parts/forms.js";
import { badge, button, card, complaint, empty, heading, table, titled, toast } from "../parts/widgets.js";

const kEvents = ["failure", "lag", "conflict", "low_disk"];

/** @param {() => unknown} onsaved @param {Api.Notification} [old] */
async function edit(onsaved, old) {
  const names = (await call("GET /configurations")).configurations.map(({ name }) => name);
  const isMail = is("channel", "email");
  const isSent = is("channel", "email", "webhook");
  ask(old ? `Edit ${old.name}` : "New notification", {
    action: "Save notification",
    fields: [
      !old && { name: "name", label: "Name", required: true },
      {
        name: "channel",
        label: "Channel",
        value: old?.channel,
        choices: [
          ["webhook", "Webhook"],
          ["email", "E-mail"],
          ["tcl", "Tcl script"],
        ],
      },
      {
        name: "url",
        label: "URL",
        required: !old,
        when: isSent,
        hint: old ? "Leave it empty to keep the stored one." : "https://… for a webhook, smtp://host:587 for e-mail.",
      },
      { name: "from", label: "Sender", value: old?.from, required: true, when: isMail },
      {
        name: "to",
        label: "Recipients",
        type: "lines",
        value: old?.to,
        hint: "One a line.",
        required: true,
        when: isMail,
      },
      { name: "user", label: "Login", value: old?.user, when: isMail },
      { name: "password", label: "Password or bearer token", type: "password", when: isSent },
      {
        name: "script",
        label: "Script",
        type: "code",
        value: old?.script,
        required: true,
        when: is("channel", "tcl"),
        example: "exec page [dict get $alert message]",
      },
      {
        name: "events",
        label: "Events",
        type: "some",
        value: old?.events ?? kEvents,
        choices: kEvents.map((event) => [event, label(event)]),
      },
      { name: "configuration", label: "Configuration", value: old?.configuration, choices: [["", "All"], ...names] },
    ],
    async submit(values) {
      const given = { ...values, url: values.url || undefined, notification: old?.name };
      await call(old ? "PATCH /notifications/{notification}" : "POST /notifications", given);
      await onsaved();
    },
  });
}

/** @param {string} notification */
async function test(notification) {
  const { ok, message } = await call("POST /notifications/{notification}/test", { notification });
  toast(ok ? `A test message went to ${notification}` : complaint(`${notification} was not reached\n${message}`));
}

/** @type {import("../router.js").Page} */
export function page(view) {
  const add = () => button("New notification", () => edit(view.refresh), "primary");
  const actions = (/** @type {Api.Notification} */ each) => {
    const notification = each.name;
    const toggle = () => call("PATCH /notifications/{notification}", { notification, enabled: !each.enabled });
    return [
      button("Test", () => test(notification), "quiet"),
      button(each.enabled ? "Disable" : "Enable", () => toggle().then(view.refresh), "quiet"),
      button("Edit", () => edit(view.refresh, each), "quiet"),
      guarded("Delete", notification, "Alerts are still raised, but no longer sent this way.", () =>
        call("DELETE /notifications/{notification}", { notification }).then(view.refresh),
      ),
    ];
  };
  return [
    heading("Notifications", "Who is told of an alert, and how.", add()),
    card(
      "",
      view.live(
        () => call("GET /notifications"),
        ({ notifications }) =>
          table(
            notifications,
            [
              [
                "Name",
                ({ name, channel, host, to }) =>
                  titled(name, [channel, to.join(", ") || host].filter(Boolean).join(" · ")),
              ],
              ["Events", ({ events }) => events.map(label).join(", "), "wide"],
              ["Configuration", ({ configuration }) => configuration || "All"],
              ["State", ({ enabled }) => badge(enabled ? "active" : "disabled")],
              ["Actions", actions, "actions"],
            ],
            empty("Nobody is told yet", "Send failures and lag to a chat's webhook, to e-mail or to a script.", add()),
          ),
        0,
      ),
    ),
  ];
}
