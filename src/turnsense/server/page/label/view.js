// The Label view.

import { callApi } from "../shared/api.js";
import { formatCount, createElement, setChildren } from "../shared/dom.js";
import {
  announceText,
  renderCommand,
  renderEmptyState,
  renderLabelCommandState,
  renderLoadingState,
  showError,
} from "../shared/notices.js";
import { DialogueLists } from "./dialogue_lists.js";
import { Editor } from "./editor.js";
import { promptForRename } from "./label_manager.js";
import { ModelPanel } from "./model_panel.js";

const POLL_INTERVAL_MILLISECONDS = 700;

export async function mountView(root) {
  let overview = null;
  let requestCount = 0;
  let pollTimer = null;
  const updateOrShowError = () => updateView().catch(showError);
  const editor = new Editor(openNextDialogue, updateOrShowError);
  const lists = new DialogueLists((key) => openDialogue(key).catch(showError), updateOrShowError);
  const modelPanel = new ModelPanel(
    updateOrShowError,
    () => editor.focusCurrentTurn(),
    () => renameLabel().catch(showError),
  );
  const getActiveModelNumber = () => overview?.models.find((model) => model.in_use)?.number;

  async function refreshOverview() {
    const [requestNumber, { enqueuedCount }] = [++requestCount, editor.saveQueue];
    const newOverview = await callApi("GET", "label");
    await lists.loadEntries(newOverview);
    if (requestNumber !== requestCount) return;
    const [oldModelNumber, oldOverview] = [getActiveModelNumber(), overview];
    if (!overview || enqueuedCount === editor.saveQueue.enqueuedCount) editor.setVocabulary(newOverview.names);
    overview = newOverview;
    modelPanel.renderOverview(overview);
    if (oldOverview?.training.running && !overview.training.running) announceText("Training has ended");
    if (editor.key && oldModelNumber !== getActiveModelNumber()) await editor.openDialogue(editor.key);
    lists.renderList(editor.key);
    schedulePoll();
  }

  function schedulePoll() {
    clearTimeout(pollTimer);
    if (!(overview.choosing || overview.reviewing || overview.training.running)) return;
    pollTimer = setTimeout(() => updateView().catch(schedulePoll), POLL_INTERVAL_MILLISECONDS);
  }

  async function updateView() {
    await refreshOverview();
    if (!editor.key && lists.listName === "todo") await openDialogue(lists.entries[0]?.key);
  }

  /** Loads what another tab or view may have changed. */
  async function reloadView() {
    if (editor.key) await editor.openDialogue(editor.key);
    await updateView();
  }

  async function openDialogue(key) {
    if (key) await editor.openDialogue(key);
    else editor.showPlaceholder(renderPlaceholder(overview, lists.listName));
    lists.renderList(editor.key);
  }

  async function openNextDialogue() {
    const { key } = editor;
    await editor.saveQueue.waitUntilIdle();
    const nextEntry = lists.listName !== "todo" && (await lists.findNextEntry(key));
    await callApi("POST", `label/dialogues/${key}/close`);
    await refreshOverview();
    await openDialogue((lists.listName === "todo" ? lists.entries.find((entry) => entry.key !== key) : nextEntry)?.key);
  }

  async function renameLabel() {
    await editor.saveQueue.waitUntilIdle();
    const rename = await promptForRename((await callApi("GET", "label")).names.counts);
    if (!rename) return;
    await callApi("POST", "label/renames", rename);
    editor.clearHistory();
    await reloadView();
    editor.focusCurrentTurn();
  }

  try {
    await updateView();
  } catch (error) {
    if (error.status !== 404) throw error;
    setChildren(root, renderLabelCommandState("Label your own conversations"));
    return;
  }
  addEventListener("focus", () => editor.key && reloadView().catch(() => {}));
  setChildren(
    root,
    createElement(
      "div.columns",
      {},
      editor.element,
      createElement("aside.stack", {}, modelPanel.element, lists.element),
    ),
  );
  let isFirstActivation = true;
  return () => {
    editor.focusCurrentTurn();
    if (!isFirstActivation) reloadView().catch(showError);
    isFirstActivation = false;
  };
}

function renderPlaceholder({ choosing, file, labelled_turns: labelledTurnCount }, listName) {
  if (listName !== "todo") return renderEmptyState("That was the last of this list", "Choose a conversation to open.");
  if (choosing) return renderLoadingState("Ranking the conversations to label…");
  if (!labelledTurnCount) return renderEmptyState("Nothing is left to do", "Open a skipped conversation to label it.");
  const advice = `${formatCount(labelledTurnCount, "turn")} have labels. To train on all of them, run:`;
  return renderEmptyState("Nothing is left to do", advice, renderCommand(`turnsense train ${file} --out model`));
}
