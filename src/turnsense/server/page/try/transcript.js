// A tagged conversation, with a separator wherever the intent changes.

import { createElement, setChildren } from "../shared/dom.js";
import { groupFindingRanges } from "../shared/text.js";
import { formatIntent, renderTurn } from "../shared/turn.js";

export class Transcript {
  element = createElement("div.turns", { role: "list", "aria-label": "Turns" });
  #rows = [];

  renderDialogue({ turns, findings = [], history = [] }, columns) {
    const allFindings = [...turns.flatMap((turn) => turn.findings ?? []), ...findings, ...history];
    const findingRanges = groupFindingRanges(allFindings, turns.length);
    this.#rows = turns.map((turn, index) => {
      const entityRanges = (turn.entities ?? []).map(({ start, end }) => ({ start, end, className: "entity" }));
      return renderTurn(turn, [...findingRanges[index], ...entityRanges], columns);
    });
    const items = turns.map((turn, index) => {
      const separator =
        turn.intent_changed && createElement("p.change", {}, `Intent changes to ${formatIntent(turn.intent)}`);
      return createElement("div", { role: "listitem" }, separator, this.#rows[index]);
    });
    setChildren(this.element, items);
  }

  /** Highlights the turn at `turnIndex`, and returns its row. */
  revealTurn(turnIndex) {
    this.#rows.forEach((row, index) => row.classList.toggle("highlighted", index === turnIndex));
    this.#rows[turnIndex].scrollIntoView({ block: "nearest" });
    return this.#rows[turnIndex];
  }
}
