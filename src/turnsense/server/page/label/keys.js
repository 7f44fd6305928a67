// The editor's key bindings, and the command menu that lists them.

import { pickOption } from "../shared/picker.js";

const NAVIGATION_ACTIONS = {
  ArrowDown: "focusNextTurn",
  ArrowUp: "focusPreviousTurn",
  ArrowRight: "selectNext",
  ArrowLeft: "selectPrevious",
  Home: "focusFirstTurn",
  End: "focusLastTurn",
  Escape: "clearSelection",
};
const COMMANDS = [
  ["Enter", "confirmTurn", "Confirm this turn, and go to the next"],
  ["A", "confirmAll", "Confirm all turns"],
  ["I", "editIntent", "Choose the intent"],
  ["M", "addIntent", "Add or remove another intent"],
  ["O", "markOutOfScope", "Mark the turn out of scope"],
  ["S", "editSlot", "Make the selection a slot"],
  ["Delete", "removeSlot", "Remove the selected slot"],
  ["V", "editState", "Edit the state"],
  ["F", "editFinding", "Add, change or remove a finding"],
  ["E", "linkSpan", "Make the selection a finding's evidence or attribute"],
  ["D", "editDialogueLabel", "Label the whole conversation"],
  ["T", "editTurnLabel", "Give the turn another label, such as sentiment"],
  ["R", "editRole", "Choose the speaker's role"],
  ["C", "confirmRoles", "Confirm the inferred roles"],
  ["L", "toggleGranularity", "Select by letters, or by words again"],
  ["X", "clearTurn", "Remove the turn's labels"],
  ["U", "undoEdit", "Undo"],
  ["Shift+U", "redoEdit", "Redo"],
  ["N", "openNextDialogue", "Finish or skip this conversation"],
];
const COMMAND_ACTIONS = { ...Object.fromEntries(COMMANDS), Backspace: "removeSlot", "?": "openCommandMenu" };

export function getActionName(event) {
  if (event.altKey) return null;
  const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const hasModifier = event.ctrlKey || event.metaKey;
  if (!hasModifier && key in NAVIGATION_ACTIONS) return NAVIGATION_ACTIONS[key];
  if (event.repeat) return null; // a held key would confirm turns that nobody has read
  const actionName = hasModifier ? key === "Z" && "undoEdit" : COMMAND_ACTIONS[key];
  return actionName === "undoEdit" && event.shiftKey ? "redoEdit" : actionName;
}

/** Resolves to the name of the selected action, or to undefined. */
export async function pickCommand() {
  const options = COMMANDS.map(([key, value, title]) => ({ title, hint: key, value }));
  const quote = "↑ ↓ change the turn. ← → select a word, and Shift extends.";
  return (await pickOption({ title: "Commands", quote, options }))?.value;
}
