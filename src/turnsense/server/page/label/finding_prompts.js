// Prompts for findings and their evidence and attributes. A `span` has a `turn` index, a `start` and an `end`.

import { haveOverlap, sliceText } from "../shared/text.js";
import { getDisplayedValue, replaceFinding } from "./fields.js";
import { createNameOptions, pickOption, toOption } from "../shared/picker.js";

const STATUSES = ["present", "absent", "uncertain"];
const ATTRIBUTE_TYPES = ["onset", "duration", "severity", "site", "side", "condition"];

/** Resolves to the turn's new fields, or to null. `span` becomes evidence; it and `concept` are optional. */
export async function promptForFinding(turn, vocabulary, span, concept) {
  const findings = new Map(
    (getDisplayedValue(turn, "findings", vocabulary) ?? []).map((finding) => [finding.concept, finding]),
  );
  const quote = span ? sliceText(turn.text, span) : turn.text;
  const conceptOptions = [...new Set([...findings.keys(), ...vocabulary.concepts.keys()])].map((name) => {
    const synonyms = vocabulary.concepts.get(name)?.synonyms ?? [];
    const hint = findings.has(name) ? `On this turn: ${findings.get(name).status}` : synonyms.slice(0, 3).join(", ");
    return { ...toOption(name), hint, synonyms };
  });
  concept ??= (await pickOption({ title: "Finding", quote, options: conceptOptions, createOptions: createNameOptions }))
    ?.value;
  if (!concept) return null;
  const oldFinding = findings.get(concept);
  const options = STATUSES.map(toOption);
  if (oldFinding) options.push({ title: "remove", hint: "This is not a finding", value: null });
  const option = await pickOption({ title: `Status of ${concept}`, quote, options, initialValue: oldFinding?.status });
  if (!option) return null;
  const finding = option.value && { ...oldFinding, concept, status: option.value };
  return {
    findings: replaceFinding(turn, concept, finding && span ? addEvidence(finding, span) : finding, vocabulary),
  };
}

/** Links `span` to a finding of any turn. Resolves to that turn's index and its new fields, or to null. */
export async function promptForFindingSpan(turns, vocabulary, span) {
  const quote = sliceText(turns[span.turn].text, span);
  // The answer to a question follows it, so a later turn ranks before an earlier one at the same distance.
  const getDistance = ({ value }) => Math.abs(value.turnIndex - span.turn - 0.25);
  const findingOptions = turns
    .flatMap((turn, turnIndex) =>
      (getDisplayedValue(turn, "findings", vocabulary) ?? []).map((finding) => ({
        title: finding.concept,
        hint: `${finding.status}, turn ${turnIndex + 1}`,
        value: { turnIndex, finding },
      })),
    )
    .sort((first, second) => getDistance(first) - getDistance(second));
  if (!findingOptions.length) throw new Error("Add a finding first, with F. Then link these words to it.");
  const { turnIndex, finding } =
    (await pickOption({ title: "Finding to link", quote, options: findingOptions }))?.value ?? {};
  if (!finding) return null;
  const options = [
    ...["evidence", ...ATTRIBUTE_TYPES].map(toOption),
    { title: "remove", hint: "Unlink these words", value: null },
  ];
  const option = await pickOption({ title: `Link to ${finding.concept} as`, quote, options });
  if (!option) return null;
  const keepOthers = (spans = []) => spans.filter((other) => other.turn !== span.turn || !haveOverlap(other, span));
  const newFinding =
    option.value === "evidence"
      ? addEvidence(finding, span)
      : { ...finding, attributes: keepOthers(finding.attributes) };
  if (option.value === null) newFinding.evidence = keepOthers(finding.evidence);
  else if (option.value !== "evidence") newFinding.attributes.push({ type: option.value, ...span });
  return [turnIndex, { findings: replaceFinding(turns[turnIndex], finding.concept, newFinding, vocabulary) }];
}

/** Returns `finding` with `span` as the evidence of its turn. The evidence of other turns is kept. */
function addEvidence(finding, span) {
  const otherEvidence = (finding.evidence ?? []).filter(({ turn }) => turn !== span.turn);
  return { ...finding, evidence: [...otherEvidence, span].sort((first, second) => first.turn - second.turn) };
}
