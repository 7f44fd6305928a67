// Empty, loading and error states, error banners, and screen reader announcements.

import { createElement } from "./dom.js";

export function renderEmptyState(title, ...lines) {
  const content = lines.map((line) => (typeof line === "string" ? createElement("p", {}, line) : line));
  return createElement("div.empty", {}, createElement("h2", {}, title), content);
}

export const renderCommand = (text) => createElement("code", {}, text);

export function renderLabelCommandState(title) {
  return renderEmptyState(
    title,
    "This view works on your files, and saves each edit. Start it with:",
    renderCommand("turnsense label FILES"),
  );
}

export function renderLoadingState(text) {
  return createElement("div.empty", { role: "status" }, createElement("div.spinner"), createElement("p", {}, text));
}

export function renderErrorState(error, onRetry) {
  const state = renderEmptyState(
    "The request failed",
    error.message,
    createElement("button.button", { onclick: onRetry }, "Try again"),
  );
  state.setAttribute("role", "alert");
  return state;
}

/** Shows a banner until `clearErrors` is called or, with `isPersistent`, until the user dismisses it. */
export function showError({ message }, { isPersistent = false } = {}) {
  const container = document.getElementById("alerts");
  if ([...container.querySelectorAll("p")].some((paragraph) => paragraph.textContent === message)) return;
  clearErrors();
  const dismissButton = createElement("button.link", { onclick: () => banner.remove() }, "Dismiss");
  const banner = createElement(
    "div",
    { "data-persistent": isPersistent },
    createElement("p", {}, message),
    dismissButton,
  );
  container.append(banner);
}

export function clearErrors() {
  for (const banner of document.querySelectorAll("#alerts > :not([data-persistent])")) banner.remove();
}

export function announceText(text) {
  document.getElementById("announcements").textContent = text;
}
