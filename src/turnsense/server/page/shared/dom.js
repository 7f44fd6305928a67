// DOM helpers. Elements are built from nodes and strings, never from HTML, so user text is never parsed.

/** Example: `createElement("button.link", { onclick }, "Text")`. Null and false attributes and children are omitted. */
export function createElement(selector, attributes = {}, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  element.classList.add(...classNames.filter(Boolean));
  if (tagName === "button") element.type = "button";
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity).filter(isPresent)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** Like `setChildren`, but moves the focus to the new element with the focused element's `data-focus`. */
export function setChildrenKeepingFocus(element, ...children) {
  const focusKey = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  setChildren(element, children);
  if (focusKey) element.querySelector(`[data-focus="${CSS.escape(focusKey)}"]`)?.focus({ preventScroll: true });
}

export function renderCard(title, ...children) {
  return createElement(
    "section.card",
    { "aria-label": title },
    createElement("header", {}, createElement("h2", {}, title)),
    children,
  );
}

/** A segmented radio group. `choices` are pairs of a value and its caption. */
export function renderRadioGroup(name, choices, selectedValue, onChange) {
  const buttons = choices.map(([value, caption]) => {
    const attributes = {
      type: "radio",
      name,
      value,
      checked: value === selectedValue,
      "data-focus": `${name} ${value}`,
    };
    return createElement(
      "label",
      {},
      createElement("input", { ...attributes, onchange: () => onChange(value) }),
      caption,
    );
  });
  return createElement("div.switch", { role: "radiogroup", "aria-label": name }, buttons);
}

let datalistCount = 0;

/** A captioned text input that offers `suggestions`. The returned label's `control` is the input. */
export function renderTextField(caption, suggestions = [], attributes = {}) {
  const id = `suggestions-${++datalistCount}`;
  const input = createElement("input.field", { list: id, autocomplete: "off", dir: "auto", ...attributes });
  const options = suggestions.map((value) => createElement("option", { value }));
  return createElement("label.labelled-field", {}, caption, input, createElement("datalist", { id }, options));
}

/** Opens a modal dialog, which is removed from the document when it closes. */
export function openDialog(title, ...children) {
  const dialog = createElement("dialog", { "aria-label": title, onclose: () => dialog.remove() }, children);
  dialog.addEventListener("mousedown", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Closes `dialog` synchronously: the close event comes too late for a fast typist's next key. */
export function closeDialog(dialog) {
  dialog.close();
  dialog.remove();
}

/** Shows `content` in a modal form. Resolves to whether the user submitted it. */
export function promptForm(title, submitCaption, ...content) {
  return new Promise((resolve) => {
    const finishPrompt = (isSubmitted) => {
      closeDialog(dialog);
      resolve(isSubmitted);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      finishPrompt(true);
    };
    const buttons = createElement(
      "div.tools",
      {},
      createElement("button.button.align-end", { onclick: () => finishPrompt(false) }, "Cancel"),
      createElement("button.button.primary", { type: "submit" }, submitCaption),
    );
    const dialog = openDialog(
      title,
      createElement("form.padded", { onsubmit }, createElement("h2", {}, title), content, buttons),
    );
    dialog.addEventListener("close", () => resolve(false));
  });
}

export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

const isPresent = (value) => value !== null && value !== undefined && value !== false;
