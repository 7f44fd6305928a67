// Renders an editable turn, and the bar of dialogue-level labels. A button's `data-action` names its action.

import { createElement, setChildren } from "../shared/dom.js";
import { renderText } from "../shared/text.js";
import { formatValue, renderFindingChip, renderIntentChip, renderLabelChip, renderSpeaker } from "../shared/turn.js";
import { getDisplayedIntents, getDisplayedValue, needsConfirmation, needsIntent } from "./fields.js";

// Each of these buttons has a key binding, so Tab skips them and goes to the tools.
const bindAction = (action, name) => ({ "data-action": action, "data-name": name, tabindex: -1 });

function markSuggested(chip, isSaved) {
  chip.classList.toggle("suggested", !isSaved);
  return chip;
}

export function renderTurnRow(row, turn, vocabulary, ranges) {
  const isLabelled = Object.keys(turn.labels).some((field) => field !== "speaker_role");
  const isPending = needsConfirmation(turn, vocabulary);
  const [symbol, status] = isPending ? ["○", "to confirm"] : isLabelled ? ["✓", "confirmed"] : ["", "no labels"];
  const role = getDisplayedValue(turn, "speaker_role", vocabulary);
  const className = "slots" in turn.labels ? "" : "suggested";
  const slots = getDisplayedValue(turn, "slots", vocabulary)?.map((slot) => ({ ...slot, className }));
  row.classList.toggle("dimmed", !isPending && !isLabelled && vocabulary.hasExpectedFields);
  setChildren(
    row,
    createElement(`span.tick.${isPending ? "pending" : ""}`, { role: "img", "aria-label": status }, symbol),
    createElement(
      "button.speaker",
      bindAction("editRole"),
      renderSpeaker(turn.speaker, role, !turn.labels.speaker_role),
    ),
    renderText(turn.text, slots, ranges),
    createElement("div.chips", {}, renderChips(turn, vocabulary)),
    turn.review_reasons.map((reason) => createElement("p.note", {}, reason)),
  );
}

export function renderDialogueBar({ dialogue, turns, vocabulary }) {
  const inferredRoles = turns
    .filter(({ labels, suggested }) => suggested.speaker_role && !labels.speaker_role)
    .map(({ speaker, suggested }) => `${speaker ?? "unnamed"} is ${suggested.speaker_role}`);
  const displayedLabels = getDisplayedValue(dialogue, "labels") ?? {};
  const missingFields = [...vocabulary.dialogueLabels.keys()].filter((field) => !Object.hasOwn(displayedLabels, field));
  return [
    renderLabelChips(dialogue, "editDialogueLabel"),
    missingFields.map((field) =>
      createElement("button.chip.placeholder.suggested", bindAction("editDialogueLabel", field), `${field}?`),
    ),
    createElement("button.chip.placeholder", bindAction("editDialogueLabel"), "+ conversation label"),
    inferredRoles.length > 0 &&
      createElement(
        "button.chip.suggested",
        bindAction("confirmRoles"),
        `Confirm roles: ${[...new Set(inferredRoles)].join(", ")}`,
      ),
  ];
}

function renderLabelChips(record, action) {
  return Object.entries(getDisplayedValue(record, "labels") ?? {}).map(([field, value]) =>
    markSuggested(
      renderLabelChip("button", field, value, bindAction(action, field)),
      Object.hasOwn(record.labels.labels ?? {}, field),
    ),
  );
}

function renderChips(turn, vocabulary) {
  const { labels } = turn;
  const [slots, findings] = ["slots", "findings"].map((field) => getDisplayedValue(turn, field, vocabulary));
  const renderPlaceholder = (field, action, text) =>
    markSuggested(createElement("button.chip.placeholder", bindAction(action), text), field in labels);
  const hasSavedIntent = "intent" in labels || "intents" in labels;
  const stateText = Object.entries(labels.state ?? {})
    .map(([name, value]) => `${name} = ${formatValue(value)}`)
    .join(", ");
  return [
    slots?.length === 0 && renderPlaceholder("slots", "editSlot", "no slots"),
    findings?.length === 0 && renderPlaceholder("findings", "editFinding", "no findings"),
    findings?.map((finding) => {
      const chip = renderFindingChip("button", finding, bindAction("editFinding", finding.concept));
      if (finding.attributes?.length)
        chip.append(createElement("small", {}, ` · ${finding.attributes.map(({ type }) => type).join(", ")}`));
      return markSuggested(chip, "findings" in labels);
    }),
    labels.state &&
      createElement(
        "button.chip",
        { ...bindAction("editState"), title: stateText },
        `state (${Object.keys(labels.state).length})`,
      ),
    renderLabelChips(turn, "editTurnLabel"),
    needsIntent(turn, vocabulary) && renderPlaceholder("intent", "editIntent", "intent?"),
    getDisplayedIntents(turn, vocabulary).map((intent, index) => {
      const confidence = hasSavedIntent || index ? undefined : turn.suggested.confidence;
      return markSuggested(
        renderIntentChip("button", intent, confidence, bindAction(index ? "addIntent" : "editIntent")),
        hasSavedIntent,
      );
    }),
  ];
}
