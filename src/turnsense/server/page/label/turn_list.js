// The turns of the open dialogue, with the current turn and its selection.

import { createElement, setChildren } from "../shared/dom.js";
import { announceText } from "../shared/notices.js";
import { groupFindingRanges, sliceText } from "../shared/text.js";
import { TASK_FIELDS, getDisplayedValue, needsConfirmation } from "./fields.js";
import { createSelection, readBrowserSelection } from "./selection.js";
import { renderDialogueBar, renderTurnRow } from "./turn_row.js";

const HINTS = {
  noLabels: "Press I to name this turn's intent, or F for a finding. To mark a span, drag over it or press →.",
  default: "Dashed labels are suggestions until you confirm them. To mark a span, drag over it or press →.",
  selection: "← and → move the selection, and Shift extends it. Press S for a slot, F for a finding or E for evidence.",
};

export class TurnList {
  #dialogueBar = createElement("div.chips.dialogue-labels");
  #rowContainer = createElement("div.turns", { role: "application", "aria-label": "Turns. Press ? for the keys" });
  element = createElement("div", {}, this.#dialogueBar, this.#rowContainer);
  hintElement = createElement("p.hint");
  turns = [];
  dialogue = { labels: {}, suggested: {} };
  vocabulary = null;
  turnIndex = 0;
  selection = null;
  granularity = "word";
  #rows = [];
  #renderedStates = [];
  #isPointerDown = false;

  /** `runAction(name, detail)` is called for a click on a label, and for a pointer selection. */
  constructor(runAction) {
    const { element } = this;
    element.addEventListener("focusin", ({ target }) =>
      this.#setCurrentTurn(this.#rows.indexOf(target.closest(".turn"))),
    );
    element.addEventListener("click", ({ target }) => {
      const [button, mark] = [target.closest("[data-action]"), target.closest("mark")];
      if (button) runAction(button.dataset.action, { name: button.dataset.name });
      else if (mark && !this.#readBrowserSelection()) {
        this.setSelection(createSelection({ start: Number(mark.dataset.start), end: Number(mark.dataset.end) }));
        runAction("editSlot");
      }
    });
    // A touch selection ends without a mouseup event.
    document.addEventListener("selectionchange", () => {
      const selection = this.#readBrowserSelection();
      if (selection) this.selection = selection;
      else if (this.selection) this.renderTurns();
    });
    element.addEventListener("mousedown", ({ button }) => (this.#isPointerDown = button === 0));
    element.addEventListener("dragend", () => (this.#isPointerDown = false));
    document.addEventListener("mouseup", ({ button, target }) => {
      const selection = button === 0 && !target.closest?.("button") && this.#readBrowserSelection();
      if (this.#isPointerDown) setTimeout(() => this.renderTurns()); // after the click event
      this.#isPointerDown = false;
      if (!selection) return;
      document.getSelection().removeAllRanges();
      this.setSelection(selection);
      runAction("labelSelection");
    });
  }

  get turn() {
    return this.turns[this.turnIndex];
  }

  /** Returns the turn at `turnIndex`, or the dialogue's own record for null. */
  getRecord = (turnIndex) => (turnIndex === null ? this.dialogue : this.turns[turnIndex]);

  /** With `isUpdate`, `view` is a newer version of the open dialogue, so the current turn and selection stay. */
  setDialogue(view, isUpdate) {
    const wrapLabels = (labels) => (labels ? { labels } : {});
    this.turns = view.turns;
    this.dialogue = { labels: wrapLabels(view.labels), suggested: wrapLabels(view.suggested_labels) };
    if (isUpdate) return;
    this.#rows = view.turns.map(() => createElement("div.turn", { role: "group", tabindex: -1 }));
    [this.#renderedStates, this.turnIndex, this.selection] = [[], 0, null];
    setChildren(this.#rowContainer, this.#rows);
  }

  /** Renders only changed turns, and none under a drag: replacing text nodes would end the browser's selection. */
  renderTurns() {
    const { turns, vocabulary, selection } = this;
    const findings = turns.flatMap((turn) => getDisplayedValue(turn, "findings", vocabulary) ?? []);
    const findingRanges = groupFindingRanges(findings, turns.length);
    const isSelecting = this.#isPointerDown || this.#readBrowserSelection();
    turns.forEach((turn, index) => {
      const [row, isCurrent] = [this.#rows[index], index === this.turnIndex];
      const ranges = [
        ...findingRanges[index],
        ...(isCurrent && selection ? [{ ...selection, className: "cursor" }] : []),
      ];
      const expectedFields = TASK_FIELDS.map((field) => vocabulary.expectsField(turn, field));
      const state = JSON.stringify([turn, ranges, expectedFields, vocabulary.hasExpectedFields]);
      if (state !== this.#renderedStates[index] && !(isSelecting && isCurrent)) {
        if (row.contains(document.activeElement)) row.focus({ preventScroll: true });
        renderTurnRow(row, turn, vocabulary, ranges);
        this.#renderedStates[index] = state;
      }
      row.classList.toggle("current", isCurrent);
      row.tabIndex = isCurrent ? 0 : -1;
    });
    if (isSelecting) return;
    setChildren(this.#dialogueBar, renderDialogueBar(this));
    this.hintElement.textContent =
      HINTS[selection ? "selection" : vocabulary.hasExpectedFields ? "default" : "noLabels"];
  }

  findFirstPendingIndex() {
    const reviewIndex = this.turns.findIndex((turn) => turn.review_reasons.length);
    return reviewIndex >= 0 ? reviewIndex : this.turns.findIndex((turn) => needsConfirmation(turn, this.vocabulary));
  }

  focusCurrentTurn() {
    this.#rows[this.turnIndex].focus({ preventScroll: true });
  }

  focusTurn(turnIndex) {
    this.#setCurrentTurn(Math.max(0, Math.min(turnIndex, this.turns.length - 1)));
    this.focusCurrentTurn();
    this.#rows[this.turnIndex].scrollIntoView({ block: "nearest" });
  }

  setSelection(selection) {
    this.selection = selection;
    this.renderTurns();
    if (!selection) return;
    announceText(sliceText(this.turn.text, selection));
    this.element.querySelector(".cursor")?.scrollIntoView({ block: "nearest" });
  }

  #setCurrentTurn(turnIndex) {
    if (turnIndex === this.turnIndex || turnIndex < 0) return;
    this.turnIndex = turnIndex;
    this.setSelection(null);
  }

  #readBrowserSelection() {
    const paragraph = this.#rows[this.turnIndex]?.querySelector(".text");
    return paragraph ? readBrowserSelection(paragraph, this.granularity) : null;
  }
}
