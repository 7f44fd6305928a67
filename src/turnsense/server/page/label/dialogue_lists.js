// The lists of conversations: to do, labelled, skipped and to review.

import { callApi } from "../shared/api.js";
import { formatCount, formatNumber, createElement, renderRadioGroup, setChildrenKeepingFocus } from "../shared/dom.js";
import { showError } from "../shared/notices.js";

const PAGE_SIZE = 30;
const CAPTIONS = { todo: "To do", labelled: "Labelled", skipped: "Skipped", review: "Review" };
const EMPTY_MESSAGES = {
  todo: "Nothing is left to do.",
  labelled: "Finished conversations appear here.",
  skipped: "Conversations that you leave without labels appear here.",
  review: "No likely label errors were found.",
};

export class DialogueLists {
  listName = "todo";
  entries = [];
  #limit = PAGE_SIZE;
  #overview;
  #openKey;
  #renderedState;
  #onOpen;
  #onReviewStart;
  #header = createElement("header");
  #body = createElement("div.scroll", { onkeydown: (event) => this.#handleKey(event) });
  element = createElement("section.card.lists", { "aria-label": "Conversations" }, this.#header, this.#body);

  constructor(onOpen, onReviewStart) {
    [this.#onOpen, this.#onReviewStart] = [onOpen, onReviewStart];
  }

  async loadEntries(overview = this.#overview) {
    const { listName } = this;
    const entries = await callApi("GET", `label/dialogues?list=${listName}&limit=${this.#limit}`);
    if (listName !== this.listName) return;
    this.#overview = overview;
    // Until the ranking is complete, only partly labelled dialogues have a final position.
    const isUnranked = overview.choosing && listName === "todo";
    this.entries = isUnranked ? entries.filter((entry) => entry.labelled_turns) : entries;
    this.renderList(this.#openKey);
  }

  /** Returns the entry after that of `key`, loading more entries if necessary. */
  async findNextEntry(key) {
    const nextIndex = this.entries.findIndex((entry) => entry.key === key) + 1;
    if (nextIndex === this.#limit) await this.#loadMore();
    return this.entries[nextIndex];
  }

  renderList(openKey) {
    this.#openKey = openKey;
    const { listName, entries } = this;
    const { counts, notes, choosing, reviewing } = this.#overview;
    // A row that is replaced between mousedown and mouseup would lose its click.
    const state = JSON.stringify([listName, entries, openKey, counts, notes, choosing, reviewing]);
    if (state === this.#renderedState) return;
    this.#renderedState = state;
    const choices = Object.entries(CAPTIONS).map(([name, caption]) => [
      name,
      name === "review" && !counts.review ? caption : `${caption} ${formatNumber(counts[name])}`,
    ]);
    setChildrenKeepingFocus(
      this.#header,
      renderRadioGroup("List", choices, listName, (name) => this.#selectList(name).catch(showError)),
    );
    const tabStopEntry = entries.find((entry) => entry.key === openKey) ?? entries[0];
    const progressText = { todo: choosing && "Ranking…", review: reviewing && "Looking for label errors…" }[listName];
    const moreButton = createElement(
      "button.row.link",
      { onclick: () => this.#loadMore().catch(showError), "data-focus": "more" },
      "Show more",
    );
    setChildrenKeepingFocus(
      this.#body,
      notes.map((note) => createElement("p.note", {}, note)),
      createElement(
        "ul.rows",
        {},
        entries.map((entry) => createElement("li", {}, this.#renderRow(entry, entry === tabStopEntry))),
      ),
      (progressText || !entries.length) &&
        createElement("p.padded.muted", {}, progressText || EMPTY_MESSAGES[listName]),
      !progressText && entries.length < counts[listName] && createElement("div.rows", {}, moreButton),
    );
  }

  #renderRow({ key, id, opening, turns: turnCount, labelled_turns: labelledCount }, isTabStop) {
    const attributes = {
      onclick: () => this.#onOpen(key),
      "aria-current": key === this.#openKey && "true",
      "data-focus": key,
      tabindex: isTabStop ? 0 : -1,
    };
    const size = formatCount(turnCount, "turn") + (labelledCount ? `, ${formatNumber(labelledCount)} labelled` : "");
    const details = createElement(
      "span.pair",
      {},
      createElement("span.one-line", {}, createElement("small", {}, id)),
      createElement("small", {}, size),
    );
    return createElement("button.row", attributes, createElement("span.one-line", { dir: "auto" }, opening), details);
  }

  async #selectList(listName) {
    [this.listName, this.#limit] = [listName, PAGE_SIZE];
    if (listName !== "review") return this.loadEntries();
    await callApi("POST", "label/review");
    await this.#onReviewStart();
  }

  #loadMore() {
    this.#limit *= 2;
    return this.loadEntries();
  }

  #handleKey(event) {
    const siblingProperty = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    const sibling = siblingProperty && event.target.closest("li")?.[siblingProperty];
    if (!sibling) return;
    event.preventDefault();
    sibling.firstChild.focus();
  }
}
