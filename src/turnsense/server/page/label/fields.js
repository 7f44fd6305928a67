// The displayed value of a record's fields, and the changes that edit them.
// A record is a turn or the dialogue itself. It has saved `labels` and unsaved `suggested` fields.
// An undefined field is unlabelled.

import { haveOverlap } from "../shared/text.js";

export const TASK_FIELDS = ["intent", "intents", "slots", "findings", "labels"];
const LIST_FIELDS = ["slots", "findings"];

export const areEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);

/** Returns the label, or else the suggestion, or else an empty list if the speaker's turns have the field. */
export function getDisplayedValue(record, field, vocabulary) {
  const { labels, suggested } = record;
  // Each key of the field `labels` is confirmed separately, and `intents` is confirmed with `intent`.
  if (field === "labels")
    return (labels.labels ?? suggested.labels) && { ...labels.labels, ...suggested.labels, ...labels.labels };
  if (field in labels) return labels[field];
  if (field.startsWith("intent") && ("intent" in labels || "intents" in labels)) return undefined;
  if (field in suggested) return suggested[field];
  return LIST_FIELDS.includes(field) && vocabulary.expectsField(record, field) ? [] : undefined;
}

/** Returns the displayed intents as a list, in which null is out of scope. */
export function getDisplayedIntents(turn, vocabulary) {
  const [intent, intents] = ["intent", "intents"].map((field) => getDisplayedValue(turn, field, vocabulary));
  if (intents) return intents.length ? intents : [null];
  return intent === undefined ? [] : [intent];
}

/** Returns the displayed `fields` that differ from the saved ones. */
export function getUnconfirmedFields(record, vocabulary, fields = TASK_FIELDS) {
  const entries = fields.map((field) => [field, getDisplayedValue(record, field, vocabulary)]);
  return Object.fromEntries(entries.filter(([field, value]) => !areEqual(value, record.labels[field])));
}

export const needsIntent = (turn, vocabulary) =>
  !getDisplayedIntents(turn, vocabulary).length && vocabulary.expectsField(turn, "intent");

export const needsConfirmation = (turn, vocabulary) =>
  needsIntent(turn, vocabulary) || Object.keys(getUnconfirmedFields(turn, vocabulary)).length > 0;

/** Returns the turn's slots with `slot`, or nothing, in place of those that overlap `range`. */
export function replaceSlots(turn, range, slot, vocabulary) {
  const otherSlots = (getDisplayedValue(turn, "slots", vocabulary) ?? []).filter((other) => !haveOverlap(other, range));
  return (slot ? [...otherSlots, slot] : otherSlots).sort((first, second) => first.start - second.start);
}

/** Returns the turn's findings with `finding`, or nothing, in place of that of `concept`. */
export function replaceFinding(turn, concept, finding, vocabulary) {
  const findings = getDisplayedValue(turn, "findings", vocabulary) ?? [];
  if (!findings.some((other) => other.concept === concept)) return finding ? [...findings, finding] : findings;
  return findings.flatMap((other) => (other.concept === concept ? (finding ?? []) : other));
}

/** Converts `edits`, which are pairs of a turn index (null for the dialogue) and new fields, to API changes. */
export function buildChanges(getRecord, edits) {
  return edits.flatMap(([turn, fields]) =>
    Object.entries(fields)
      .map(([field, after]) => ({ turn, field, before: getRecord(turn).labels[field], after }))
      .filter(({ before, after }) => !areEqual(before, after)),
  );
}

export function applyChanges(getRecord, changes) {
  for (const { turn, field, after } of changes) {
    if (after === undefined) delete getRecord(turn).labels[field];
    else getRecord(turn).labels[field] = after;
  }
}

export const invertChanges = (changes) =>
  changes.map((change) => ({ ...change, before: change.after, after: change.before }));
