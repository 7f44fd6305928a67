// A consultation's report: its note, and the reconciled findings and history with their evidence.

import { formatPercent, createElement, renderCard } from "../shared/dom.js";
import { announceText, showError } from "../shared/notices.js";
import { renderFindingChip } from "../shared/turn.js";

/** `report` is the response of /report. `renderLink(className, turnIndex, ...children)` returns a row. */
export function renderReport({ notice, message, note, sections }, renderLink) {
  const copyNote = () =>
    navigator.clipboard.writeText([notice, ...note].join("\n")).then(() => announceText("Copied"), showError);
  const canCopy = note.length > 0 && Boolean(navigator.clipboard); // undefined on plain HTTP
  const lines = [message ?? [], note].flat().map((line) => createElement("p", {}, line));
  const copyButton = canCopy && createElement("button.link", { onclick: copyNote }, "Copy the note");
  return [
    renderCard(
      "Report",
      createElement("p.note", {}, notice),
      createElement("div.padded.report-note", {}, lines, copyButton),
    ),
    Object.entries(sections).map(([title, items]) =>
      renderCard(
        title,
        createElement(
          "div.rows",
          {},
          items.map((item) => renderItem(item, renderLink)),
        ),
      ),
    ),
  ];
}

function renderItem({ name, system, category, final, conflicting, attributes }, renderLink) {
  const renderQuotes = ({ quotes }) =>
    quotes.map(({ turn, prefix, span_text: spanText, suffix }) =>
      renderLink("quote", turn, createElement("q.one-line", { dir: "auto" }, prefix, spanText, suffix)),
    );
  const chips = createElement(
    "span.chips",
    {},
    renderFindingChip("span", { concept: name, status: final.status }),
    category && createElement("small", {}, system),
  );
  const isEarlier = conflicting?.quotes.at(-1)?.turn < final.quotes.at(-1)?.turn;
  return createElement(
    "div.finding",
    {},
    createElement(
      "div.pair",
      {},
      chips,
      final.confidence !== null && createElement("small", {}, formatPercent(final.confidence)),
    ),
    attributes.map(({ type, turn, text }) => renderLink("quote", turn, createElement("span", {}, `${type}: ${text}`))),
    renderQuotes(final),
    conflicting && [
      createElement("p.row.quote.conflict", {}, `Conflict: ${isEarlier ? "earlier" : "later"} ${conflicting.status}`),
      renderQuotes(conflicting),
    ],
  );
}
