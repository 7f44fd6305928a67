// A combobox dialog that selects an existing name or creates a new one.

import { closeDialog, createElement, openDialog, setChildren } from "./dom.js";

const MAX_OPTION_COUNT = 300;
const normaliseName = (text) =>
  text
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();

/**
 * Each option has a `title` and a `value`, and may have a `hint` and `synonyms`. `createOptions(text)` returns
 * the options for a new name. Resolves to the selected option, or to null if the dialog is dismissed.
 */
export function pickOption({ title, quote, options, createOptions, initialValue }) {
  return new Promise((resolve) => {
    let visibleOptions = [];
    let activeIndex = 0;
    const list = createElement("ul.options", { id: "options", role: "listbox", "aria-label": title, tabindex: -1 });
    const input = createElement("input.field", {
      role: "combobox",
      "aria-label": title,
      "aria-controls": "options",
      "aria-expanded": "true",
      "aria-autocomplete": "list",
      autocomplete: "off",
      autocapitalize: "none",
      spellcheck: "false",
      maxlength: 200,
      placeholder: createOptions ? "Type a name; Tab completes it" : "Type to filter",
      oninput: filterOptions,
      onkeydown: handleKey,
    });
    const heading = createElement(
      "div",
      {},
      createElement("h2", {}, title),
      createElement("p.muted.one-line", { dir: "auto" }, quote),
    );
    const dialog = openDialog(title, createElement("div.padded", {}, heading, input), list);
    dialog.addEventListener("close", () => resolve(null));
    filterOptions();
    if (initialValue !== undefined)
      activateOption(
        Math.max(
          0,
          options.findIndex(({ value }) => value === initialValue),
        ),
      );

    function filterOptions() {
      visibleOptions = rankOptions(options, input.value.trim(), createOptions).slice(0, MAX_OPTION_COUNT);
      const rows = visibleOptions.map((option, index) => {
        const attributes = { id: `option-${index}`, role: "option", onclick: () => finishPicking(option) };
        return createElement(
          "li",
          attributes,
          createElement("span", {}, option.title),
          createElement("small.one-line", {}, option.hint),
        );
      });
      setChildren(list, rows).hidden = !rows.length;
      activateOption(0);
    }

    function activateOption(index) {
      activeIndex = (index + visibleOptions.length) % visibleOptions.length;
      [...list.children].forEach((row, rowIndex) => row.setAttribute("aria-selected", rowIndex === activeIndex));
      input.setAttribute("aria-activedescendant", list.children[activeIndex]?.id ?? "");
      list.children[activeIndex]?.scrollIntoView({ block: "nearest" });
    }

    function handleKey(event) {
      if (event.isComposing) return;
      const completion = visibleOptions.slice(activeIndex).find((option) => options.includes(option));
      if (event.key === "ArrowDown") activateOption(activeIndex + 1);
      else if (event.key === "ArrowUp") activateOption(activeIndex - 1);
      else if (event.key === "Escape") finishPicking(null);
      else if (event.key === "Enter" && visibleOptions[activeIndex] && !event.repeat)
        finishPicking(visibleOptions[activeIndex]);
      else if (event.key === "Tab" && completion) {
        input.value = completion.title;
        filterOptions();
      } else return;
      event.preventDefault();
    }

    function finishPicking(option) {
      closeDialog(dialog);
      resolve(option);
    }
  });
}

/** Orders exact matches first, then the new name, then partial matches, so that Enter takes what was typed. */
function rankOptions(options, text, createOptions) {
  if (!text) return options;
  const name = normaliseName(text);
  const exactMatches = options.filter(({ title }) => title === text);
  const rankedOptions = [
    exactMatches,
    options.filter(({ title }) => normaliseName(title) === name),
    options.filter(({ synonyms = [] }) => synonyms.some((synonym) => normaliseName(synonym) === name)),
    createOptions && !exactMatches.length ? createOptions(text) : [],
    options.filter(({ title }) => normaliseName(title).startsWith(name)),
    options.filter(({ title }) => normaliseName(title).includes(name)),
    options.filter(({ synonyms = [] }) => synonyms.some((synonym) => normaliseName(synonym).includes(name))),
  ];
  return [...new Set(rankedOptions.flat())];
}

export const toOption = (value) => ({ title: String(value), value });
export const createNameOptions = (text) => [{ title: text, hint: "New", value: text }];
