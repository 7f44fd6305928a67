// The Search view.

import { callApi } from "../shared/api.js";
import { formatCount, formatNumber, createElement, renderTextField, setChildren } from "../shared/dom.js";
import {
  announceText,
  renderCommand,
  renderEmptyState,
  renderErrorState,
  renderLoadingState,
} from "../shared/notices.js";
import { renderTurn } from "../shared/turn.js";

const PAGE_SIZE = 20;
const MAX_HIT_COUNT = 200;
const FILTER_CAPTIONS = { speaker: "Speaker", intent: "Intent", finding: "Finding", labels: "Label", meta: "Metadata" };
const KEY_VALUE_FILTERS = ["labels", "meta"];

export async function mountView(root, { search: hasIndex }) {
  if (!hasIndex) {
    const commands = ["turnsense index FILES --out INDEX", "turnsense serve MODEL --index INDEX"].map(renderCommand);
    setChildren(
      root,
      renderEmptyState("There is no index to search", "Create one, and start the server with it:", ...commands),
    );
    return;
  }
  const filterValues = await callApi("GET", "search/filters");
  let requestCount = 0;
  let query = null;
  const input = createElement("input.field", {
    type: "search",
    "aria-label": "Search",
    placeholder: 'What was said, or an "exact phrase"',
  });
  const filterFields = Object.entries(FILTER_CAPTIONS)
    .map(([name, caption]) => [name, caption, listFilterSuggestions(name, filterValues[name])])
    .filter(([, , suggestions]) => suggestions.length)
    .map(([name, caption, suggestions]) => [name, renderTextField(caption, suggestions, { placeholder: "Any" })]);
  const results = createElement("div.hits");
  const form = createElement(
    "form.query",
    { role: "search", onsubmit: submitQuery },
    createElement("div", {}, input, createElement("button.button.primary", { type: "submit" }, "Search")),
    createElement(
      "div",
      {},
      filterFields.map(([, label]) => label),
    ),
  );

  function submitQuery(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (text) query = { parameters: { text }, description: `for “${text}”` };
    if (query) runSearch(PAGE_SIZE);
  }

  function searchByExample({ dialogue, position, turn }) {
    input.value = "";
    input.focus();
    query = { parameters: { like: [dialogue, position] }, description: `like “${turn.text}”` };
    runSearch(PAGE_SIZE);
  }

  function readFilters() {
    const entries = filterFields.map(([name, label]) => [name, label.control.value.trim()]).filter(([, text]) => text);
    return Object.fromEntries(
      entries.map(([name, text]) => {
        const [key, ...valueParts] = text.split("=");
        return [name, KEY_VALUE_FILTERS.includes(name) ? { [key]: [valueParts.join("=")] } : [text]];
      }),
    );
  }

  async function runSearch(limit) {
    const requestNumber = ++requestCount;
    if (limit === PAGE_SIZE) setChildren(results, renderLoadingState("Searching…"));
    try {
      const { hits } = await callApi("POST", "search", { ...query.parameters, filters: readFilters(), limit });
      if (requestNumber === requestCount) renderHits(hits, limit);
    } catch (error) {
      if (requestNumber === requestCount)
        setChildren(
          results,
          renderErrorState(error, () => runSearch(PAGE_SIZE)),
        );
    }
  }

  function renderHits(hits, limit) {
    announceText(formatCount(hits.length, "result"));
    if (!hits.length)
      return setChildren(results, renderEmptyState("Nothing matches", "Try fewer filters, or no quotation marks."));
    const moreButton = createElement("button.button", { onclick: () => runSearch(limit + PAGE_SIZE) }, "Show more");
    const cards = hits.map((hit) => renderHit(hit, () => searchByExample(hit)));
    const heading = createElement(
      "p.muted.one-line",
      {},
      `The nearest ${formatCount(hits.length, "turn")} ${query.description}`,
    );
    setChildren(results, heading, cards, hits.length === limit && limit < MAX_HIT_COUNT && moreButton);
    if (limit > PAGE_SIZE) (cards[limit - PAGE_SIZE] ?? cards.at(-1)).querySelector("button").focus();
  }

  setChildren(
    results,
    renderEmptyState("Search by meaning", "Type what someone said. Turns that say it in other words are found too."),
  );
  setChildren(root, createElement("div.stack", {}, form, results));
  return () => input.focus();
}

/** Returns the values to offer for a filter, as the user would type them. */
function listFilterSuggestions(name, values) {
  if (!KEY_VALUE_FILTERS.includes(name)) return values;
  return Object.entries(values).flatMap(([key, list]) => list.map((value) => `${key}=${value}`));
}

function renderHit({ dialogue, position, score, count, turn, before, after, source, matches }, onSearchByExample) {
  const renderRow = (rowTurn) => {
    const row = renderTurn(
      rowTurn,
      rowTurn === turn ? matches.map(([start, end]) => ({ start, end, className: "match" })) : [],
    );
    row.classList.add(rowTurn === turn ? "highlighted" : "dimmed");
    return row;
  };
  const details = [`turn ${formatNumber(position + 1)}`, `similarity ${score.toFixed(2)}`];
  if (count > 1) details.push(`said ${formatNumber(count)} times`);
  const header = createElement(
    "header",
    {},
    createElement("h2", { title: source }, dialogue),
    createElement("small", {}, details.join(" · ")),
    createElement("button.link.align-end", { onclick: onSearchByExample }, "More like this"),
  );
  return createElement(
    "article.card",
    {},
    header,
    createElement("div.turns", {}, [...before, turn, ...after].map(renderRow)),
  );
}
