// The editing actions that keys, tool buttons and chips trigger on the open dialogue.

import { announceText } from "../shared/notices.js";
import { haveOverlap } from "../shared/text.js";
import {
  TASK_FIELDS,
  getDisplayedValue,
  getUnconfirmedFields,
  needsConfirmation,
  needsIntent,
  replaceSlots,
} from "./fields.js";
import { promptForFinding, promptForFindingSpan } from "./finding_prompts.js";
import {
  buildIntentFields,
  promptForAdditionalIntent,
  promptForIntent,
  promptForLabel,
  promptForRole,
  promptForSlot,
  promptForState,
} from "./prompts.js";
import { collapseSelection, moveSelection } from "./selection.js";

/** `applyEdits` takes the `edits` of `buildChanges`. `onLastTurn` is called when no later turn needs work. */
export function createActions(turnList, applyEdits, onLastTurn) {
  const getCurrentValue = (field) => getDisplayedValue(turnList.turn, field, turnList.vocabulary);
  const editCurrentTurn = (fields) => fields && applyEdits([[turnList.turnIndex, fields]]);
  const findPreviousLabel = (field) =>
    turnList.turns.slice(0, turnList.turnIndex).findLast((turn) => turn.labels[field])?.labels[field];
  const chooseIntent = () => promptForIntent(turnList.turn, turnList.vocabulary, findPreviousLabel("intent"));
  const getSelectedSpan = ({ selection, turnIndex } = turnList) =>
    selection && { turn: turnIndex, start: selection.start, end: selection.end };

  function stepSelection(step, extend) {
    const { selection, turn, granularity } = turnList;
    turnList.setSelection(moveSelection(selection, turn.text, step, { extend, granularity }));
  }

  function focusNextPendingTurn() {
    const { turns, turnIndex, vocabulary } = turnList;
    const isPending = (turn) =>
      !vocabulary.hasExpectedFields || needsConfirmation(turn, vocabulary) || turn.review_reasons.length;
    const nextIndex = turns.findIndex((turn, index) => index > turnIndex && isPending(turn));
    if (nextIndex < 0) onLastTurn();
    else turnList.focusTurn(nextIndex);
  }

  const actions = {
    focusNextTurn: () => turnList.focusTurn(turnList.turnIndex + 1),
    focusPreviousTurn: () => turnList.focusTurn(turnList.turnIndex - 1),
    focusFirstTurn: () => turnList.focusTurn(0),
    focusLastTurn: () => turnList.focusTurn(turnList.turns.length - 1),
    selectNext: ({ extend }) => stepSelection(1, extend),
    selectPrevious: ({ extend }) => stepSelection(-1, extend),
    clearSelection: () => turnList.setSelection(null),
    toggleGranularity() {
      turnList.granularity = turnList.granularity === "word" ? "grapheme" : "word";
      turnList.setSelection(collapseSelection(turnList.selection, turnList.turn.text, turnList.granularity));
      announceText(turnList.granularity === "word" ? "Selecting by words" : "Selecting by letters");
    },

    async confirmTurn() {
      const intentFields = needsIntent(turnList.turn, turnList.vocabulary) ? await chooseIntent() : {};
      if (!intentFields) return;
      editCurrentTurn({ ...getUnconfirmedFields(turnList.turn, turnList.vocabulary), ...intentFields });
      focusNextPendingTurn();
    },
    confirmAll() {
      const { turns, dialogue, vocabulary } = turnList;
      const turnEdits = turns.map((turn, index) => [index, getUnconfirmedFields(turn, vocabulary)]);
      applyEdits([...turnEdits, [null, getUnconfirmedFields(dialogue, vocabulary, ["labels"])]]);
      onLastTurn();
    },
    confirmRoles() {
      applyEdits(
        turnList.turns.map((turn, index) => [index, getUnconfirmedFields(turn, turnList.vocabulary, ["speaker_role"])]),
      );
    },
    clearTurn: () => editCurrentTurn(Object.fromEntries([...TASK_FIELDS, "state"].map((field) => [field, undefined]))),

    editIntent: async () => editCurrentTurn(await chooseIntent()),
    addIntent: async () => editCurrentTurn(await promptForAdditionalIntent(turnList.turn, turnList.vocabulary)),
    markOutOfScope: () => editCurrentTurn(buildIntentFields(turnList.turn, null)),
    editState: async () =>
      editCurrentTurn(await promptForState(turnList.turn, turnList.vocabulary, findPreviousLabel("state"))),
    async editTurnLabel({ name }) {
      editCurrentTurn(await promptForLabel(turnList.turn, turnList.vocabulary.turnLabels, turnList.turn.text, name));
    },
    async editDialogueLabel({ name }) {
      const fields = await promptForLabel(
        turnList.dialogue,
        turnList.vocabulary.dialogueLabels,
        "For the whole conversation",
        name,
      );
      if (fields) applyEdits([[null, fields]]);
    },

    async editSlot() {
      if (!turnList.selection) return stepSelection(1, false);
      editCurrentTurn(await promptForSlot(turnList.turn, turnList.vocabulary, turnList.selection));
    },
    removeSlot() {
      const { turn, selection, vocabulary } = turnList;
      if (!selection || !getCurrentValue("slots")?.some((slot) => haveOverlap(slot, selection))) return;
      editCurrentTurn({ slots: replaceSlots(turn, selection, null, vocabulary) });
    },
    async editFinding({ name }) {
      editCurrentTurn(await promptForFinding(turnList.turn, turnList.vocabulary, getSelectedSpan(), name));
    },
    async linkSpan() {
      if (!turnList.selection) return stepSelection(1, false);
      const edit = await promptForFindingSpan(turnList.turns, turnList.vocabulary, getSelectedSpan());
      if (edit) applyEdits([edit]);
    },
    /** Opens the likeliest prompt for a pointer selection. In a question, it is a later finding's evidence. */
    labelSelection() {
      const { turns, vocabulary } = turnList;
      if (getCurrentValue("slots")) return actions.editSlot();
      if (getCurrentValue("findings")) return actions.editFinding({});
      const hasFindings = turns.some((turn) => getDisplayedValue(turn, "findings", vocabulary)?.length);
      return hasFindings ? actions.linkSpan() : actions.editSlot();
    },

    async editRole() {
      const { turn: currentTurn, vocabulary } = turnList;
      const fields = await promptForRole(currentTurn, vocabulary);
      const hasSameSpeaker = (turn) => turn === currentTurn || (turn.speaker && turn.speaker === currentTurn.speaker);
      if (fields) applyEdits(turnList.turns.flatMap((turn, index) => (hasSameSpeaker(turn) ? [[index, fields]] : [])));
    },
  };
  return actions;
}
