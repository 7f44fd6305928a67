// The Discover view: groups of unlabelled requests, to rename, merge and split, and then to train on.

import { callApi } from "../shared/api.js";
import { formatCount, createElement, setChildren } from "../shared/dom.js";
import { renderEmptyState, renderLabelCommandState, renderLoadingState, showError } from "../shared/notices.js";
import { createNameOptions, pickOption } from "../shared/picker.js";
import { renderGroupCard } from "./group_card.js";

const POLL_INTERVAL_MILLISECONDS = 700;

export async function mountView(root) {
  let groups = [];
  let undoStack = [];
  let lastRequest = Promise.resolve();

  /** The server keeps the edited groups, so that they survive a reload. */
  function saveGroups() {
    lastRequest = lastRequest.then(() => callApi("PUT", "label/discovery", groups)).catch(showError);
  }

  function editGroups(applyEdit) {
    undoStack.push(structuredClone(groups));
    applyEdit();
    groups = groups.filter((group) => group.members.length);
    saveGroups();
    renderGroups();
  }

  async function transferMembers(source, members, title) {
    const options = groups.filter((group) => group !== source).map((group) => ({ title: group.name, value: group }));
    const option = await pickOption({
      title,
      quote: "Choose a group, or type a new name.",
      options,
      createOptions: createNameOptions,
    });
    if (!option) return;
    editGroups(() => {
      const target = options.includes(option)
        ? option.value
        : { name: option.value, members: [], size: 0, phrases: [] };
      if (!groups.includes(target)) groups.splice(groups.indexOf(source) + 1, 0, target);
      const movedSize = Math.round((source.size * members.size) / source.members.length);
      [source.size, target.size] = [source.size - movedSize, target.size + movedSize];
      source.members = source.members.filter((member) => !members.has(member));
      target.members.push(...members);
    });
  }

  const groupActions = {
    saveGroups,
    mergeGroup: (group) => transferMembers(group, new Set(group.members), `Merge ${group.name} into`),
    moveMembers: (group, members) => transferMembers(group, members, `Move ${formatCount(members.size, "example")} to`),
    removeGroup: (group) => editGroups(() => (group.members = [])),
  };

  function undoEdit() {
    groups = undoStack.pop();
    saveGroups();
    renderGroups();
  }

  async function trainOnGroups() {
    await lastRequest;
    await callApi("PUT", "label/discovery", groups);
    await callApi("POST", "label/discovery/labels");
    await loadStatus();
    await callApi("POST", "label/training");
    location.hash = "#label";
  }

  function renderGroups() {
    const toolbar = createElement(
      "div.tools",
      {},
      createElement(
        "p.muted.grow",
        {},
        `${formatCount(groups.length, "group")}. Each name becomes the intent of its examples.`,
      ),
      createElement("button.button.quiet", { onclick: undoEdit, disabled: !undoStack.length }, "Undo"),
      createElement(
        "button.button.primary",
        { onclick: () => trainOnGroups().catch(showError), disabled: !groups.length },
        "Save as labels and train",
      ),
    );
    setChildren(
      root,
      createElement(
        "div.stack",
        {},
        createElement("div", {}, toolbar),
        groups.map((group) => renderGroupCard(group, groupActions)),
      ),
    );
  }

  async function loadStatus() {
    const status = await callApi("GET", "label/discovery");
    [groups, undoStack] = [status.groups ?? [], []];
    if (groups.length) return renderGroups();
    if (status.running) {
      if (!root.querySelector(".spinner"))
        setChildren(root, renderLoadingState("Grouping the unlabelled conversations…"));
      return schedulePoll();
    }
    const onclick = () => callApi("POST", "label/discovery").then(loadStatus).catch(showError);
    const problem = status.error ?? (status.groups && "No groups were found. Discovery needs more conversations.");
    const description = "Group the unlabelled conversations by their request. Then edit the groups and train on them.";
    const startButton = createElement("button.button.primary", { onclick }, "Find groups");
    setChildren(
      root,
      renderEmptyState(
        "Discover intents",
        description,
        problem && createElement("p.error", { role: "alert" }, problem),
        startButton,
      ),
    );
  }

  function schedulePoll() {
    setTimeout(() => loadStatus().catch(schedulePoll), POLL_INTERVAL_MILLISECONDS);
  }

  try {
    await loadStatus();
  } catch (error) {
    if (error.status !== 404) throw error;
    setChildren(root, renderLabelCommandState("Discover intents in your own conversations"));
    return;
  }
  return () => {};
}
