// The label names that pickers offer: the server's, and those of edits that it may not have received yet.

import { formatSlotName } from "../shared/text.js";

const DEFAULT_ROLES = ["user", "agent"];

export class Vocabulary {
  slots = new Map();
  concepts = new Map();
  #fieldsBySpeaker = new Map();

  constructor(names) {
    this.intents = new Set(names.intents);
    this.roles = new Set(names.roles.length ? names.roles : DEFAULT_ROLES);
    this.stateSlots = names.state_slots;
    [this.dialogueLabels, this.turnLabels] = [names.dialogue_labels, names.turn_labels].map(
      (valuesByField) => new Map(Object.entries(valuesByField)),
    );
    for (const [name, role] of names.slots) this.#addSlot({ name, role });
    for (const concept of names.concepts) this.concepts.set(concept.name, concept);
    for (const [speaker, fields] of Object.entries(names.speakers)) this.#fieldsBySpeaker.set(speaker, new Set(fields));
  }

  get hasExpectedFields() {
    return [...this.#fieldsBySpeaker.values()].some((fields) => fields.size);
  }

  /** Returns whether the model, or an existing label, gives `field` to the turns of this turn's speaker. */
  expectsField(turn, field) {
    return this.#fieldsBySpeaker.get(getRole(turn))?.has(field) ?? false;
  }

  addTurnLabels(turn) {
    const { intent, intents = [], slots = [], findings = [], speaker_role: role } = turn.labels;
    const fields = this.#fieldsBySpeaker.get(getRole(turn)) ?? new Set();
    this.#fieldsBySpeaker.set(getRole(turn), fields);
    for (const name of [intent, ...intents].filter(Boolean)) {
      this.intents.add(name);
      fields.add("intent");
    }
    for (const slot of slots) this.#addSlot(slot);
    for (const { concept } of findings) this.concepts.set(concept, this.concepts.get(concept) ?? { name: concept });
    if (role) this.roles.add(role);
    if (slots.length) fields.add("slots");
    if (findings.length) fields.add("findings");
  }

  #addSlot({ name, role }) {
    this.slots.set(formatSlotName({ name, role }), role ? { name, role } : { name });
  }
}

const getRole = ({ labels, suggested, speaker }) =>
  (labels.speaker_role ?? suggested.speaker_role ?? speaker ?? "").trim().toLowerCase();
