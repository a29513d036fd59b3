// Fields, forms and dialogs.

import { fill, h } from "../lib/dom.js";
import { button, failure, notice, row, whileBusy } from "./widgets.js";

/** @import {Attributes, Content} from "../lib/dom.js" */
/** @typedef {(string | [value: string, text: string])[]} Choices */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"password" | "checkbox" | "file" | "code" | "lines" | "pairs" | "some"} [type] text, or one of `choices`.
 *     `lines` gives a list, `pairs` an object from lines of NAME = VALUE, and `some` a list of `choices`.
 * @property {any} [value]
 * @property {Choices} [choices]
 * @property {string} [hint]
 * @property {string} [example]
 * @property {string} [autocomplete]
 * @property {boolean} [required]
 * @property {(values: any) => boolean} [when] Otherwise it is hidden, and gives no value.
 */

/** A field's `when`: another field has one of these values. @param {string} name @param {...string} wanted */
export function is(name, ...wanted) {
  return (/** @type {Record<string, string>} */ values) => wanted.includes(values[name]);
}

let serial = 0;

/** @param {string} title @param {HTMLElement} control @param {string} [hint] */
export function labelled(title, control, hint) {
  control.id = `field-${++serial}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, title),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** @param {string} value @param {(value: string) => unknown} onchange @param {Attributes} [attributes] */
export function input(value, onchange, attributes) {
  const oninput = (/** @type {any} */ event) => onchange(event.target.value);
  return h("input", { value, oninput, spellcheck: "false", autocomplete: "off", ...attributes });
}

/** @param {string} title @param {(text: string) => unknown} onchange gets the text in lower case */
export function filterBox(title, onchange, value = "") {
  const attributes = { type: "search", placeholder: "Filter", "aria-label": title };
  return input(value, (text) => onchange(text.toLowerCase()), attributes);
}

/**
 * @param {Choices} choices @param {string} chosen @param {(value: string) => unknown} [onchange]
 * @param {Attributes} [attributes]
 */
export function select(choices, chosen, onchange, attributes) {
  return h(
    "select",
    { onchange: (event) => onchange?.(event.target.value), ...attributes },
    choices.map((choice) => {
      const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
      return h("option", { value, selected: value === chosen }, text);
    }),
  );
}

/**
 * @param {Content} text @param {boolean} checked @param {(checked: boolean) => unknown} [onchange]
 * @param {Attributes} [attributes]
 */
export function checkbox(text, checked, onchange, attributes) {
  const box = h("input", { type: "checkbox", checked, onchange: (e) => onchange?.(e.target.checked), ...attributes });
  return h("label", { class: "check" }, box, h("span", {}, text));
}

/** @param {string} text */
function linesOf(text) {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** @param {Field} field @returns {[element: HTMLElement, read: () => unknown]} */
function makeControl({ name, label, type, value, choices, hint, example, required, autocomplete }) {
  const common = { name, required, placeholder: example, spellcheck: "false" };
  if (type === "checkbox") {
    const box = checkbox(label, Boolean(value), undefined, { name });
    return [box, () => Boolean(box.querySelector(":checked"))];
  }
  if (type === "some") {
    const boxes = (choices ?? []).map(([key, text]) => checkbox(text, value.includes(key), undefined, { value: key }));
    const set = h("fieldset", {}, h("legend", {}, label), row(boxes));
    return [set, () => [...set.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value)];
  }
  if (type === "code" || type === "lines" || type === "pairs") {
    const lines = type === "pairs" ? Object.entries(value ?? {}).map((pair) => pair.join(" = ")) : [value ?? []].flat();
    const area = h("textarea", { ...common, rows: 3 }, lines.join("\n"));
    const pair = (/** @type {string} */ line) => [line.split("=")[0].trim(), line.replace(/^[^=]*=?/, "").trim()];
    const readers = {
      code: () => area.value,
      lines: () => linesOf(area.value),
      pairs: () => Object.fromEntries(linesOf(area.value).map(pair)),
    };
    return [labelled(label, area, hint), readers[type]];
  }
  const element = choices
    ? select(choices, value, undefined, { name, required })
    : h("input", { ...common, type, value, autocomplete: autocomplete ?? (type ? "new-password" : "off") });
  // An empty password leaves the stored one alone.
  const read = () => (type === "password" && !element.value ? undefined : element.value);
  return [labelled(label, element, hint), type === "file" ? () => Reflect.get(element, "files")[0] : read];
}

/**
 * @typedef {object} Form
 * @property {(Field | false)[]} [fields]
 * @property {string} action the text of its button
 * @property {boolean} [dangerous]
 * @property {(values: any) => unknown} submit What it throws is shown in the form, which stays as it was.
 */

/** @param {Form} spec @param {Content} [cancel] */
export function form({ fields = [], action, dangerous, submit }, cancel) {
  const controls = fields
    .filter((field) => field !== false)
    .map((field) => {
      const [element, read] = makeControl(field);
      return { field, read, element: h("fieldset", {}, element) };
    });
  const valuesOf = (/** @type {typeof controls} */ some) =>
    Object.fromEntries(some.map(({ field, read }) => [field.name, read()]));
  const arrange = () => {
    const values = valuesOf(controls);
    for (const { field, element } of controls) element.hidden = element.disabled = field.when?.(values) === false;
  };
  const trouble = h("div", { class: "stack" });
  const send = h("button", { class: dangerous ? "danger" : "primary" }, action);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    fill(trouble);
    const values = valuesOf(controls.filter(({ element }) => !element.hidden));
    whileBusy(
      send,
      () => submit(values),
      (error) => fill(trouble, failure(error)),
    );
  };
  arrange();
  return h(
    "form",
    { class: "stack", onsubmit, onchange: arrange },
    controls.map(({ element }) => element),
    trouble,
    h("footer", { class: "row" }, cancel, send),
  );
}

/** @param {string} title @param {(close: () => void) => Content} content @param {string} [kind] */
function modal(title, content, kind) {
  const dialog = h("dialog", { "aria-label": title, class: kind });
  dialog.onclose = () => dialog.remove();
  dialog.append(
    h(
      "div",
      { class: "stack" },
      h("h2", {}, title),
      content(() => dialog.close()),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** A form in a dialog, which closes once it is sent. @param {string} title @param {Form & {about?: string}} spec */
export function ask(title, spec) {
  modal(title, (close) => {
    const submit = async (/** @type {unknown} */ values) => {
      await spec.submit(values);
      close();
    };
    return [spec.about && h("p", { class: "muted" }, spec.about), form({ ...spec, submit }, button("Cancel", close))];
  });
}

/**
 * A button for what cannot be undone, which asks first.
 * @param {string} action @param {string} name @param {string} about @param {() => unknown} submit
 */
export function guarded(action, name, about, submit, kind = "quiet") {
  return button(action, () => ask(`${action} ${name}?`, { about, action, dangerous: true, submit }), kind);
}

/** @param {string} title @param {Content} content */
export function tell(title, content, kind = "large") {
  modal(
    title,
    (close) => [h("div", { class: "stack" }, content), h("footer", { class: "row" }, button("Close", close))],
    kind,
  );
}

/** @param {string} title @param {string} secret @param {string} use */
export function showOnce(title, secret, use) {
  const field = h("input", { value: secret, readonly: true, class: "code", onfocus: (event) => event.target.select() });
  tell(title, [notice("warn", "Copy it now. It is not shown again."), labelled("Token", field, use)], "");
}
