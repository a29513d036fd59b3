// The script editor: a real text area, so that undo, selection and screen readers work, made transparent over a
// coloured copy of its text. Tab moves the focus, as everywhere.

import { fill, h, update } from "../lib/dom.js";
import { highlighted } from "./code.js";
import { filterBox } from "./forms.js";
import { card, padded } from "./widgets.js";

/** @param {string} script @param {Api.Entry[]} words @param {() => unknown} [onsave] for Ctrl-S */
export function editor(script, words, onsave) {
  const numbers = h("pre", { class: "numbers", "aria-hidden": "true" });
  const colours = h("pre", { "aria-hidden": "true" });
  const area = h("textarea", { "aria-label": "Script", spellcheck: "false", autocapitalize: "off", wrap: "off" });
  const paint = () => {
    update(colours, highlighted(`${area.value}\n`, words));
    numbers.textContent = area.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
  };
  const setText = (/** @type {string} */ text) => {
    area.value = text;
    paint();
  };
  area.oninput = paint;
  area.onkeydown = (event) => {
    if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      onsave?.();
    } else if (event.key === "Enter" && !event.isComposing && !area.readOnly) {
      event.preventDefault();
      const line = area.value.slice(0, area.selectionStart).split("\n").pop() ?? "";
      // The only way to insert text that undo knows of.
      document.execCommand("insertText", false, `\n${line.match(/^ */)?.[0]}${line.endsWith("{") ? "    " : ""}`);
    }
  };
  const goToLine = (/** @type {number} */ number) => {
    const lines = area.value.split("\n").slice(0, number);
    const end = lines.join("\n").length;
    area.setSelectionRange(end - (lines.pop()?.length ?? 0), end);
    area.focus();
  };
  setText(script);
  const element = h("div", { class: "editor" }, numbers, h("div", {}, colours, area));
  return { element, area, setText, goToLine };
}

/** @param {Api.Entry[]} words */
export function referenceCard(words) {
  const found = h("div", { class: "reference" });
  const search = (/** @type {string} */ text) => {
    const matches = words.filter(({ name, summary }) => `${name} ${summary}`.toLowerCase().includes(text));
    fill(
      found,
      !matches.length && h("p", { class: "muted" }, "No word matches."),
      matches.map((entry) =>
        h(
          "details",
          {},
          h("summary", {}, h("code", {}, entry.name), h("small", {}, entry.summary)),
          h("pre", {}, entry.usage.join("\n")),
          h("p", {}, entry.text),
        ),
      ),
    );
  };
  search("");
  return card("Reference", padded(filterBox("Find a word", search), found));
}
