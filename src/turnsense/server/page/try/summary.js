// The cards beside a conversation. Each row links to the turn that supports it.

import { formatPercent, createElement, renderCard } from "../shared/dom.js";
import { getColourClass } from "../shared/text.js";
import { formatIntent, formatLabelValue, formatValue } from "../shared/turn.js";
import { renderReport } from "./report.js";

const MIN_RUNNER_UP_CONFIDENCE = 0.005;

/** A card is shown if it has rows, or if the model has its task. `columns` are as in `renderTurn`. */
export function renderSummary(dialogue, report, modelCard, columns, onRevealTurn) {
  const tasks = new Set(Object.values(modelCard.speakers).flat());
  const renderLink = (className, turnIndex, ...children) =>
    turnIndex === undefined
      ? createElement(`div.row.pair.${className}`, {}, children)
      : createElement(
          `button.row.pair.${className}`,
          { onclick: () => onRevealTurn(turnIndex) },
          children,
          createElement("small", {}, `turn ${turnIndex + 1}`),
        );
  const renderPanel = (title, renderRows, { task, placeholder } = {}) => {
    const rows = renderRows(dialogue, renderLink);
    if (!rows.length) return tasks.has(task) && renderCard(title, createElement("p.padded.muted", {}, placeholder));
    return renderCard(title, createElement("div.rows", {}, rows));
  };
  return [
    renderPanel("Labels", () => renderLabelRows(dialogue, columns, renderLink)),
    renderPanel("Intent", renderIntentRows, { task: "intent", placeholder: "The user's current intent appears here." }),
    renderPanel("State", renderStateRows, { task: "state", placeholder: "Slot values appear here." }),
    report && renderReport(report, renderLink),
    renderPanel("Entities", renderEntityRows),
  ];
}

function renderFact(name, colourClass, value, detail) {
  const content = createElement(
    "span",
    {},
    createElement("b", { dir: "auto" }, value),
    detail && detail !== value && createElement("small", {}, detail),
  );
  return createElement("span.fact", {}, createElement(`span.slot-name.${colourClass}`, {}, name), content);
}

function renderLabelRows(dialogue, columns, renderLink) {
  const labelRows = Object.entries(dialogue.labels ?? {}).map(([field, value]) => {
    const { confidence, turns } = dialogue.label_details?.[field] ?? {};
    const detail = confidence !== undefined && formatPercent(confidence);
    return renderLink("", turns?.[0], renderFact(field, "plain", formatLabelValue(value), detail));
  });
  const columnRows = columns
    .filter(({ key }) => key in dialogue)
    .map(({ key, heading }) =>
      renderLink("", undefined, renderFact(heading, "plain", formatLabelValue(dialogue[key]))),
    );
  return [...labelRows, ...columnRows];
}

function renderIntentRows({ turns }, renderLink) {
  const turnIndex = turns.findLastIndex((turn) => "intent" in turn);
  if (turnIndex < 0) return [];
  const { intent, confidence, intents, intent_confidences: confidences, runners_up: runnersUp = [] } = turns[turnIndex];
  const names = intents?.length ? intents : [intent];
  const rows = names.map((name) => {
    const percentage = createElement("small", {}, formatPercent(confidences?.[name] ?? confidence));
    return renderLink(
      "",
      turnIndex,
      createElement("span", {}, createElement("b", {}, formatIntent(name)), " ", percentage),
    );
  });
  const alternatives = runnersUp
    .filter((runnerUp) => runnerUp.confidence >= MIN_RUNNER_UP_CONFIDENCE && !names.includes(runnerUp.intent))
    .map((runnerUp) =>
      createElement("p.row.quote", {}, `or ${formatIntent(runnerUp.intent)} ${formatPercent(runnerUp.confidence)}`),
    );
  return [...rows, ...alternatives];
}

function renderStateRows({ turns }, renderLink) {
  const { state = {}, state_details: details = {} } = turns.findLast((turn) => turn.state) ?? {};
  const formatList = (values) => [values].flat().map(formatValue).join(", ");
  return Object.entries(state).map(([name, text]) => {
    const { turn, value } = details[name] ?? {};
    return renderLink(
      "",
      turn,
      renderFact(name, getColourClass(name.split(".")[0]), formatList(text), formatList(value ?? text)),
    );
  });
}

function renderEntityRows({ turns }, renderLink) {
  return turns.flatMap((turn, turnIndex) =>
    (turn.entities ?? []).map(({ type, text, value, currency, candidates }) => {
      const detail =
        value === null
          ? (candidates ?? []).map(formatValue).join(" or ")
          : [formatValue(value), currency].join(" ").trim();
      return renderLink("", turnIndex, renderFact(type, "plain", text, detail || false));
    }),
  );
}
