// The open dialogue with its tools. Edits are applied optimistically and saved in the background.

import { callApi } from "../shared/api.js";
import { createElement, setChildren } from "../shared/dom.js";
import { announceText, clearErrors, showError } from "../shared/notices.js";
import { createActions } from "./actions.js";
import { applyChanges, buildChanges, invertChanges } from "./fields.js";
import { getActionName, pickCommand } from "./keys.js";
import { SaveQueue } from "./save_queue.js";
import { TurnList } from "./turn_list.js";
import { Vocabulary } from "./vocabulary.js";

const HELD_OUT_TOOLTIP = "Retraining scores the models on this conversation, and does not train on it";

export class Editor {
  key = null;
  saveQueue = new SaveQueue();
  #turnList = new TurnList((actionName, detail) => this.#runAction(actionName, detail));
  #undoStack = [];
  #redoStack = [];
  #openRequestCount = 0;
  #isLoading = false;
  #actions;
  #onSaved;

  #title = createElement("div.chips.grow");
  #body = createElement("div.scroll", { tabindex: -1 });
  #undoButton = this.#renderTool("undoEdit", "Undo", "U", "quiet");
  #redoButton = this.#renderTool("redoEdit", "Redo", "Shift+U", "quiet");
  #nextButton = this.#renderTool("openNextDialogue", "Next", "N", "align-end");
  #tools = createElement(
    "div.tools",
    { role: "group", "aria-label": "Tools" },
    this.#renderTool("confirmTurn", "Confirm", "Enter", "primary"),
    this.#renderTool("editIntent", "Intent", "I"),
    this.#renderTool("editSlot", "Slot", "S"),
    this.#renderTool("editFinding", "Finding", "F"),
    this.#renderTool("confirmAll", "Confirm all", "A"),
    this.#renderTool("openCommandMenu", "More", "?"),
    this.#nextButton,
  );
  #footer = createElement("footer", {}, this.#turnList.hintElement, this.#tools);
  element = createElement(
    "section.card.editor",
    { "aria-label": "Conversation", onkeydown: (event) => this.#handleKey(event) },
    createElement("header", {}, this.#title, this.saveQueue.element, this.#undoButton, this.#redoButton),
    this.#body,
    this.#footer,
  );

  /** `openNextDialogue` closes the open dialogue. `onSaved` is called when all edits so far are on disk. */
  constructor(openNextDialogue, onSaved) {
    this.#onSaved = onSaved;
    this.#actions = {
      ...createActions(
        this.#turnList,
        (edits) => this.#applyEdits(edits),
        () => this.#nextButton.focus(),
      ),
      undoEdit: () => this.#revertStep(this.#undoStack, this.#redoStack, "Undone"),
      redoEdit: () => this.#revertStep(this.#redoStack, this.#undoStack, "Redone"),
      openCommandMenu: async () => this.#actions[await pickCommand()]?.({}),
      openNextDialogue: () => this.#blockInputDuring(openNextDialogue),
    };
  }

  setVocabulary(names) {
    this.#turnList.vocabulary = new Vocabulary(names);
    this.#renderEditor();
  }

  /** Call this after a rename, because the steps in the history have the old name. */
  clearHistory() {
    this.#undoStack.length = this.#redoStack.length = 0;
  }

  focusCurrentTurn() {
    if (this.key) this.#turnList.focusTurn(this.#turnList.turnIndex);
  }

  /** Shows an empty or loading state instead of a dialogue. */
  showPlaceholder(placeholder) {
    if (this.key) this.#body.focus(); // keeps the undo key working
    this.key = null;
    this.#footer.hidden = true;
    setChildren(this.#title);
    setChildren(this.#body, placeholder);
  }

  /** Opens the dialogue `key`, or refreshes it if it is open already. */
  async openDialogue(key) {
    const requestNumber = ++this.#openRequestCount;
    await this.saveQueue.waitUntilIdle();
    const { enqueuedCount } = this.saveQueue;
    const view = await callApi("GET", `label/dialogues/${key}`);
    if (requestNumber !== this.#openRequestCount) return;
    if (enqueuedCount !== this.saveQueue.enqueuedCount) return this.openDialogue(key);
    const isUpdate = key === this.key;
    // An open picker shows the old labels, so its edit must be checked for conflicts against those.
    if (isUpdate && document.querySelector("dialog[open]")) return;
    this.key = key;
    this.#turnList.setDialogue(view, isUpdate);
    this.#renderEditor();
    const heldOutChip = view.held_out && createElement("span.chip", { title: HELD_OUT_TOOLTIP }, "held out");
    setChildren(this.#title, createElement("h2", {}, view.id ?? "Conversation"), heldOutChip);
    if (isUpdate) return;
    setChildren(this.#body, view.note && createElement("p.note", {}, view.note), this.#turnList.element).scrollTop = 0;
    this.#footer.hidden = false;
    this.#turnList.focusTurn(this.#turnList.findFirstPendingIndex());
  }

  #renderTool(actionName, caption, shortcut, className = "") {
    const attributes = { onclick: () => this.#runAction(actionName), "aria-keyshortcuts": shortcut };
    const symbol = shortcut.replace("Enter", "↵").replace("Shift+", "⇧");
    return createElement(
      `button.button.${className}`,
      attributes,
      caption,
      createElement("kbd", { "aria-hidden": "true" }, symbol),
    );
  }

  #handleKey(event) {
    const actionName = getActionName(event);
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    if (!actionName || (event.key === "Enter" && event.target.matches("button"))) return;
    event.preventDefault();
    this.#runAction(actionName, { extend: event.shiftKey });
  }

  async #runAction(actionName, detail = {}) {
    if (this.#isLoading || !(this.key || ["undoEdit", "redoEdit"].includes(actionName))) return;
    if (this.key) this.#turnList.focusCurrentTurn();
    try {
      await this.#actions[actionName](detail);
    } catch (error) {
      showError(error);
    }
  }

  /** Ignores input during `task`, so that keys meant for one dialogue do not edit the next. */
  async #blockInputDuring(task) {
    this.#isLoading = true;
    try {
      await task();
    } finally {
      this.#isLoading = false;
    }
  }

  #applyEdits(edits) {
    const changes = buildChanges(this.#turnList.getRecord, edits);
    document.getSelection().removeAllRanges();
    this.#turnList.setSelection(null);
    if (!changes.length) return;
    this.#redoStack.length = 0;
    this.#commitStep({ key: this.key, turnIndex: this.#turnList.turnIndex, changes }, this.#undoStack);
  }

  async #revertStep(sourceStack, targetStack, announcement) {
    const step = sourceStack.at(-1);
    if (!step) return;
    if (step.key !== this.key) await this.#blockInputDuring(() => this.openDialogue(step.key));
    if (step.key !== this.key) return;
    sourceStack.pop();
    this.#turnList.focusTurn(step.turnIndex);
    this.#commitStep({ ...step, changes: invertChanges(step.changes) }, targetStack);
    announceText(announcement);
  }

  async #commitStep(step, stack) {
    clearErrors();
    stack.push(step);
    applyChanges(this.#turnList.getRecord, step.changes);
    this.#renderEditor();
    // Roles determine the suggestions, and after a rejected edit the page differs from the saved labels.
    let isStale = step.changes.every(({ field }) => field === "speaker_role");
    try {
      await this.saveQueue.saveChanges(step.key, step.changes);
    } catch (error) {
      showError(error, { isPersistent: true });
      if (stack.includes(step)) stack.splice(stack.indexOf(step), 1);
      isStale = true;
    }
    if (isStale && step.key === this.key) await this.openDialogue(step.key).catch(showError);
    if (!this.saveQueue.isBusy) this.#onSaved();
  }

  #renderEditor() {
    const { turns, dialogue, vocabulary } = this.#turnList;
    for (const turn of turns) vocabulary.addTurnLabels(turn);
    this.#turnList.renderTurns();
    this.#undoButton.disabled = !this.#undoStack.length;
    this.#redoButton.disabled = !this.#redoStack.length;
    const hasLabels = [dialogue, ...turns].some((record) => Object.keys(record.labels).length);
    this.#nextButton.firstChild.textContent = hasLabels ? "Next" : "Skip";
  }
}
