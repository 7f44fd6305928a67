// Shows the view that the URL fragment names. Each view is initialised once and keeps its state while hidden.

import * as discoverView from "./discover/view.js";
import * as labelView from "./label/view.js";
import * as searchView from "./search/view.js";
import { callApi } from "./shared/api.js";
import { setChildren } from "./shared/dom.js";
import { clearErrors, renderErrorState, renderLoadingState } from "./shared/notices.js";
import { getColourClass } from "./shared/text.js";
import * as tryView from "./try/view.js";

const VIEWS = new Map(Object.entries({ try: tryView, label: labelView, discover: discoverView, search: searchView }));
const activationCallbacks = new Map();

async function showCurrentView() {
  const name = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "try";
  const root = document.getElementById(name);
  for (const view of document.querySelectorAll(".view")) view.hidden = view !== root;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · turnsense`;
  }
  clearErrors();
  root.parentElement.scrollTop = 0;
  if (!activationCallbacks.has(name)) activationCallbacks.set(name, initialiseView(name, root));
  const onActivate = await activationCallbacks.get(name);
  // A view that is not available yet, such as Try without a model, is initialised again on the next visit.
  if (!onActivate) activationCallbacks.delete(name);
  else if (!root.hidden) onActivate();
}

/** A view's `mountView(root, info)` fills `root`, and returns a callback for each time that it is shown. */
async function initialiseView(name, root) {
  setChildren(root, renderLoadingState("Loading…"));
  try {
    const info = await callApi("GET", "info");
    info.card?.slots.forEach(getColourClass);
    return await VIEWS.get(name).mountView(root, info);
  } catch (error) {
    setChildren(root, renderErrorState(error, showCurrentView));
  }
}

// By default, a browser navigates to a file that is dropped outside a drop target, and ignores a drop that directly
// follows a dragenter event.
for (const eventType of ["dragenter", "dragover", "drop"]) {
  addEventListener(eventType, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", showCurrentView);
showCurrentView();
