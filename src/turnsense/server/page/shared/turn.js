// Renders a tagged turn, read-only.

import { formatPercent, createElement } from "./dom.js";
import { renderText } from "./text.js";

export const formatIntent = (intent) => intent ?? "out of scope";
export const formatValue = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
export const formatLabelValue = (value) => (value === null ? "none" : formatValue(value));

export function renderSpeaker(speaker, role, isSuggested = false) {
  const showsRole = speaker && role && role.toLowerCase() !== speaker.toLowerCase();
  return [
    createElement("bdi", {}, speaker || role || "—"),
    showsRole && createElement("small", {}, role, isSuggested && "?"),
  ];
}

export function renderIntentChip(tagName, intent, confidence, attributes = {}) {
  const percentage = confidence !== undefined && createElement("small", {}, formatPercent(confidence));
  return createElement(
    `${tagName}.chip.${intent === null ? "" : "intent"}`,
    attributes,
    formatIntent(intent),
    percentage,
  );
}

export function renderFindingChip(tagName, { concept, status }, attributes = {}) {
  return createElement(`${tagName}.chip.${status}`, attributes, concept, createElement("small", {}, ` ${status}`));
}

export function renderLabelChip(tagName, field, value, attributes = {}) {
  return createElement(
    `${tagName}.chip`,
    attributes,
    `${field}:`,
    createElement("small", {}, ` ${formatLabelValue(value)}`),
  );
}

/** `columns` are those of tasks without a renderer of their own, whose values are shown as chips. */
export function renderTurn(turn, ranges = [], columns = []) {
  const intents = turn.intents?.length ? turn.intents : "intent" in turn ? [turn.intent] : [];
  const chips = [
    intents.map((intent) => renderIntentChip("span", intent, turn.intent_confidences?.[intent] ?? turn.confidence)),
    turn.findings?.map((finding) => renderFindingChip("span", finding)),
    Object.entries(turn.labels ?? {}).map(([field, value]) => value !== null && renderLabelChip("span", field, value)),
    columns.map(({ key, heading }) => key in turn && renderLabelChip("span", heading, turn[key])),
  ];
  const rejectedSlots = (turn.rejected_slots ?? []).map((slot) => ({ ...slot, className: "rejected" }));
  return createElement(
    "div.turn",
    {},
    createElement("span.speaker", {}, renderSpeaker(turn.speaker, turn.speaker_role)),
    renderText(turn.text, [...(turn.slots ?? []), ...rejectedSlots], ranges),
    createElement("div.chips", {}, chips),
  );
}
