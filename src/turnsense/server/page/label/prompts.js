// Prompts for intents, slots, state, labels and roles. Each resolves to a record's new fields, or to null.

import { createElement, promptForm, renderTextField } from "../shared/dom.js";
import { formatSlotName, haveOverlap, sliceText } from "../shared/text.js";
import { formatIntent } from "../shared/turn.js";
import { getDisplayedIntents, getDisplayedValue, replaceSlots } from "./fields.js";
import { createNameOptions, pickOption, toOption } from "../shared/picker.js";

const UNLABEL_OPTION = { title: "leave unlabelled", hint: "Remove the label" };

/** Returns the fields of a turn whose only intent is `intent`. A turn with a list of intents keeps a list. */
export function buildIntentFields(turn, intent) {
  const hasList = intent !== undefined && ("intents" in turn.labels || "intents" in turn.suggested);
  return { intent, intents: hasList ? [intent].filter(Boolean) : undefined };
}

/** `previousIntent` is the last labelled intent before `turn`, which usually continues. */
export async function promptForIntent(turn, vocabulary, previousIntent) {
  const likelyIntents = [...getDisplayedIntents(turn, vocabulary), previousIntent].filter(
    (intent) => intent !== undefined,
  );
  const options = [...new Set([...likelyIntents, ...vocabulary.intents, null])].map((value) => ({
    title: formatIntent(value),
    hint: value === null ? "No intent applies" : value === previousIntent && "As before",
    value,
  }));
  if ("intent" in turn.labels || "intents" in turn.labels) options.push(UNLABEL_OPTION);
  const option = await pickOption({ title: "Intent", quote: turn.text, options, createOptions: createNameOptions });
  return option && buildIntentFields(turn, option.value);
}

/** Adds an intent to those of `turn`, or removes one that it has. */
export async function promptForAdditionalIntent(turn, vocabulary) {
  const intents = new Set(getDisplayedIntents(turn, vocabulary).filter(Boolean));
  const options = [...vocabulary.intents].map((name) => ({ ...toOption(name), hint: intents.has(name) && "Remove" }));
  const option = await pickOption({
    title: "Another intent",
    quote: turn.text,
    options,
    createOptions: createNameOptions,
  });
  if (!option) return null;
  if (!intents.delete(option.value)) intents.add(option.value);
  return { intent: [...intents][0] ?? null, intents: [...intents] };
}

export async function promptForSlot(turn, vocabulary, { start, end }) {
  const range = { start, end };
  const overlappingSlots = (getDisplayedValue(turn, "slots", vocabulary) ?? []).filter((slot) =>
    haveOverlap(slot, range),
  );
  const overlappingNames = overlappingSlots.map(formatSlotName);
  const options = [...vocabulary.slots]
    .sort(([first], [second]) => overlappingNames.includes(second) - overlappingNames.includes(first))
    .map(([title, value]) => ({ title, value }));
  if (overlappingSlots.length) options.splice(1, 0, { title: "remove", hint: "This is not a slot", value: null });
  const option = await pickOption({
    title: "Slot",
    quote: sliceText(turn.text, range),
    options,
    createOptions: createSlotOptions,
  });
  if (!option) return null;
  // An unchanged slot keeps the fields that the page does not show, such as its value.
  const unchangedSlot = overlappingSlots.find(
    (slot) => slot.start === start && slot.end === end && formatSlotName(slot) === option.title,
  );
  return {
    slots: replaceSlots(turn, range, option.value && (unchangedSlot ?? { ...option.value, ...range }), vocabulary),
  };
}

function createSlotOptions(title) {
  const [, name, role] = title.match(/^(.*\S)\.([^.\s]+)$/) ?? [];
  const roleOptions = role ? [{ title, hint: `New: ${name} in the role ${role}`, value: { name, role } }] : [];
  return [...roleOptions, { title, hint: "New", value: { name: title } }];
}

/** Edits the whole state after `turn`. It starts from the turn's label or suggestion, or else `previousState`. */
export async function promptForState(turn, vocabulary, previousState) {
  const state = new Map(Object.entries(getDisplayedValue(turn, "state", vocabulary) ?? previousState ?? {}));
  const slots = getDisplayedValue(turn, "slots", vocabulary) ?? [];
  const suggestions = [...slots.map((slot) => sliceText(turn.text, slot)), "dontcare"];
  const formatStateValue = (name) => [state.get(name) ?? []].flat().join(" | ");
  const names = new Set([
    ...state.keys(),
    ...slots.map(formatSlotName),
    ...vocabulary.stateSlots,
    ...vocabulary.slots.keys(),
  ]);
  const fields = [...names].map((name) => [
    name,
    renderTextField(name, suggestions, { value: formatStateValue(name) }),
  ]);
  const help = createElement(
    "p.muted",
    {},
    names.size ? "The value of each slot after this turn. Leave unset slots empty." : "Mark a slot first.",
  );
  if (
    !(await promptForm(
      "State",
      "Save",
      help,
      fields.map(([, label]) => label),
    ))
  )
    return null;
  const entries = fields.map(([name, label]) => [name, label.control.value.trim()]).filter(([, text]) => text);
  // An unedited value keeps its type, such as a list of equivalent spellings.
  return {
    state: Object.fromEntries(
      entries.map(([name, text]) => [name, text === formatStateValue(name) ? state.get(name) : text]),
    ),
  };
}

/** Sets one field of the `labels` of `record`. `valuesByField` holds the known values; `field` is optional. */
export async function promptForLabel(record, valuesByField, quote, field) {
  const displayedLabels = new Map(Object.entries(getDisplayedValue(record, "labels") ?? {}));
  const fieldOptions = [...new Set([...displayedLabels.keys(), ...valuesByField.keys()])].map(toOption);
  field ??= (await pickOption({ title: "Label field", quote, options: fieldOptions, createOptions: createNameOptions }))
    ?.value;
  if (!field) return null;
  const values = new Set([displayedLabels.get(field) ?? [], ...(valuesByField.get(field) ?? [])].flat());
  const options = [...[...values].map(toOption), { title: "none of these", value: null }, UNLABEL_OPTION];
  const initialValue = displayedLabels.get(field);
  const option = await pickOption({
    title: `Value of ${field}`,
    quote,
    options,
    createOptions: createNameOptions,
    initialValue,
  });
  if (!option) return null;
  const entries = Object.entries({ ...record.labels.labels, [field]: option.value }).filter(
    ([, value]) => value !== undefined,
  );
  return { labels: entries.length ? Object.fromEntries(entries) : undefined };
}

export async function promptForRole(turn, vocabulary) {
  const option = await pickOption({
    title: "Speaker's role",
    quote: turn.speaker ? `For every turn of ${turn.speaker} in this conversation` : turn.text,
    options: [...vocabulary.roles].map(toOption),
    createOptions: createNameOptions,
    initialValue: getDisplayedValue(turn, "speaker_role", vocabulary),
  });
  return option && { speaker_role: option.value };
}
