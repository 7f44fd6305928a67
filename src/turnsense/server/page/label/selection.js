// Span selection within a turn, by keyboard or pointer. Offsets are code points.
// A selection is a range with the `anchor` segment that it extends from and the `head` segment that moves.
// `granularity` is "word" or "grapheme", as in Intl.Segmenter, which also segments unspaced scripts.

import { haveOverlap, splitCodePoints } from "../shared/text.js";

function findSegments(text, granularity) {
  const segments = [];
  let start = 0;
  for (const { segment } of new Intl.Segmenter(undefined, { granularity }).segment(text)) {
    const end = start + splitCodePoints(segment).length;
    if (segment.trim()) segments.push({ start, end });
    start = end;
  }
  return segments;
}

export function createSelection(anchor, head = anchor) {
  return { start: Math.min(anchor.start, head.start), end: Math.max(anchor.end, head.end), anchor, head };
}

/** Moves `selection` by one segment in the direction `step` or, with `extend`, moves only its head. */
export function moveSelection(selection, text, step, { extend, granularity }) {
  const segments = findSegments(text, granularity);
  if (!selection) return segments.length ? createSelection(segments.at(step > 0 ? 0 : -1)) : null;
  const origin = extend ? selection.head : selection;
  const target =
    step > 0 ? segments.find(({ end }) => end > origin.end) : segments.findLast(({ start }) => start < origin.start);
  return target ? createSelection(extend ? selection.anchor : target, target) : selection;
}

/** Returns a selection of the first segment that `selection` overlaps. */
export function collapseSelection(selection, text, granularity) {
  const firstSegment = selection && findSegments(text, granularity).find((segment) => haveOverlap(segment, selection));
  return firstSegment ? createSelection(firstSegment) : null;
}

/** Returns the browser's selection within `paragraph`, snapped to whole segments, or null. */
export function readBrowserSelection(paragraph, granularity) {
  const browserSelection = document.getSelection();
  if (browserSelection.isCollapsed || !paragraph.contains(browserSelection.anchorNode)) return null;
  const { startContainer, startOffset, endContainer, endOffset } = browserSelection.getRangeAt(0);
  const toCodePointOffset = (node, nodeOffset) => {
    const prefix = document.createRange();
    prefix.setStart(paragraph, 0);
    prefix.setEnd(node, nodeOffset);
    return splitCodePoints(prefix.toString()).length;
  };
  const range = {
    start: toCodePointOffset(startContainer, startOffset),
    end: toCodePointOffset(endContainer, endOffset),
  };
  const segments = findSegments(paragraph.textContent, granularity).filter((segment) => haveOverlap(segment, range));
  return segments.length ? createSelection(segments[0], segments.at(-1)) : null;
}
