// Renders a turn's text with its spans. Server offsets are code points and JavaScript indices are UTF-16
// units, so offsets are applied only to arrays of code points.

import { createElement } from "./dom.js";

const HUE_COUNT = 8;
const hueIndices = new Map();

export const splitCodePoints = (text) => Array.from(text);
export const sliceText = (text, { start, end }) => splitCodePoints(text).slice(start, end).join("");
export const haveOverlap = (first, second) => first.start < second.end && second.start < first.end;
export const formatSlotName = ({ name, role }) => (role ? `${name}.${role}` : name);

/** Returns the CSS class of a slot's colour. Colours are assigned in order of first use. */
export function getColourClass(slotName) {
  if (!hueIndices.has(slotName)) hueIndices.set(slotName, hueIndices.size % HUE_COUNT);
  return `hue-${hueIndices.get(slotName)}`;
}

/** Slots may have a `className`. `ranges` have `start`, `end` and `className`, and may overlap anything. */
export function renderText(text, slots = [], ranges = []) {
  const codePoints = splitCodePoints(text);
  const renderSegments = (from, to) => {
    const innerOffsets = ranges
      .flatMap(({ start, end }) => [start, end])
      .filter((offset) => from < offset && offset < to);
    const offsets = [...new Set([from, ...innerOffsets, to])].sort((first, second) => first - second);
    return offsets.slice(1).map((end, index) => {
      const segment = { start: offsets[index], end };
      const classNames = ranges.filter((range) => haveOverlap(range, segment)).map((range) => range.className);
      const segmentText = codePoints.slice(segment.start, end).join("");
      return classNames.length ? createElement(`span.${classNames.join(".")}`, {}, segmentText) : segmentText;
    });
  };
  const nodes = [];
  let offset = 0;
  for (const slot of slots.toSorted((first, second) => first.start - second.start)) {
    const start = Math.max(slot.start, offset);
    const caption = slot.className === "rejected" ? `not ${formatSlotName(slot)}` : formatSlotName(slot);
    const attributes = { "data-name": caption, "data-start": slot.start, "data-end": slot.end };
    nodes.push(renderSegments(offset, start));
    offset = Math.max(slot.end, start);
    nodes.push(
      createElement(
        `mark.${getColourClass(slot.name)}.${slot.className ?? ""}`,
        attributes,
        renderSegments(start, offset),
      ),
    );
  }
  return createElement("p.text", { dir: "auto" }, nodes, renderSegments(offset, codePoints.length));
}

/** Returns, for each of `turnCount` turns, the ranges of the evidence and attributes of `findings`. */
export function groupFindingRanges(findings, turnCount) {
  const ranges = Array.from({ length: turnCount }, () => []);
  for (const [field, className] of [
    ["evidence", "evidence"],
    ["attributes", "attribute"],
  ]) {
    for (const { turn, start, end } of findings.flatMap((finding) => finding[field] ?? [])) {
      if (end) ranges[turn]?.push({ start, end, className });
    }
  }
  return ranges;
}
