// The retraining controls, and each model's scores on the held-out labels.

import { callApi } from "../shared/api.js";
import { formatCount, createElement, setChildrenKeepingFocus } from "../shared/dom.js";
import { showError } from "../shared/notices.js";

const SCORE_CAPTIONS = {
  intent_accuracy: ["Intent", "Intent accuracy"],
  intents_f1: ["Intents", "F1 of several intents"],
  out_of_scope_recall: ["Scope", "Out-of-scope recall"],
  slot_f1: ["Slots", "Slot F1"],
  finding_f1: ["Findings", "Finding F1"],
};
const MIN_RELIABLE_TURN_COUNT = 100;

export class ModelPanel {
  #onChange;
  #renderedState;
  #trainButton = createElement("button.button");
  #stopButton = createElement("button.link", { onclick: () => this.#sendRequest("DELETE", "label/training") }, "Stop");
  #header = createElement("header", {}, createElement("h2.grow", {}, "Model"));
  #body = createElement("div.padded");
  element = createElement("section.card", { "aria-label": "Model" }, this.#header, this.#body);

  /** `onChange` is called after each request, and `onTrainClick` as soon as the user starts training. */
  constructor(onChange, onTrainClick, onManageLabels) {
    this.#onChange = onChange;
    this.#trainButton.addEventListener("click", () => {
      this.#sendRequest("POST", "label/training");
      onTrainClick();
    });
    this.#header.append(
      this.#stopButton,
      createElement("button.button.quiet", { onclick: onManageLabels }, "Labels"),
      this.#trainButton,
    );
  }

  renderOverview(overview) {
    const { training, models, labelled_turns: labelledTurnCount, file } = overview;
    const hasLabels = labelledTurnCount > 0 || overview.names.counts.length > 0;
    const state = JSON.stringify([training, models, labelledTurnCount, hasLabels]);
    if (state === this.#renderedState) return;
    this.#renderedState = state;
    this.#trainButton.textContent = models.length ? "Retrain" : "Train";
    this.#trainButton.disabled = training.running || !hasLabels;
    this.#stopButton.hidden = !training.running;
    setChildrenKeepingFocus(
      this.#body,
      training.running && renderProgress(training),
      training.error && createElement("p.error", { role: "alert" }, training.error),
      models.length > 0 && this.#renderTable(models),
      createElement("p.muted", {}, describeScores(overview)),
      createElement(
        "p.muted",
        {},
        `${formatCount(labelledTurnCount, "labelled turn")} in `,
        createElement("code", {}, file),
      ),
    );
  }

  #renderTable(models) {
    const scoreNames = [...new Set(models.flatMap((model) => Object.keys(model.scores)))];
    const headings = scoreNames.map((name) => {
      const [caption, title] = SCORE_CAPTIONS[name] ?? [name.replaceAll("_", " ")];
      return createElement("th", { scope: "col", title }, caption);
    });
    const rows = models.map((model, index) => {
      const cells = scoreNames.map((name) => renderScore(model.scores[name], models[index - 1]?.scores[name]));
      return createElement("tr", {}, createElement("th", { scope: "row" }, this.#renderModelChoice(model)), cells);
    });
    const head = createElement(
      "thead",
      {},
      createElement("tr", {}, createElement("th", { scope: "col" }, "In use"), headings),
    );
    return createElement("table.scores", { "aria-label": "Scores" }, head, createElement("tbody", {}, rows));
  }

  #renderModelChoice({ number, path, turns: turnCount, in_use: isActive }) {
    const onchange = () => this.#sendRequest("PUT", "label/model", { number });
    const input = createElement("input", {
      type: "radio",
      name: "model",
      checked: isActive,
      onchange,
      "data-focus": number,
    });
    const caption = number
      ? [`Round ${number}`, createElement("small", {}, `from ${formatCount(turnCount, "turn")}`)]
      : "Your model";
    return createElement("label", { title: path }, input, createElement("span", {}, caption));
  }

  async #sendRequest(...request) {
    await callApi(...request).catch(showError);
    this.#renderedState = null; // reverts the radio button if the request failed
    this.#onChange();
  }
}

function renderProgress({ percent, left: remainingTime }) {
  const [stage, estimate] =
    percent === 100 ? ["Scoring…"] : ["Training…", remainingTime ? `${remainingTime} left` : "estimating the time"];
  return [
    createElement("div.pair", {}, createElement("span.muted", {}, stage), createElement("small", {}, estimate)),
    createElement("progress", { max: 100, value: percent ?? 0, "aria-label": "Training" }),
  ];
}

function renderScore(score, previousScore) {
  if (score === undefined) return createElement("td", {}, "–");
  const deltaTenths = previousScore === undefined ? 0 : Math.round(10 * score) - Math.round(10 * previousScore);
  const [className, sign] = deltaTenths > 0 ? ["increase", "+"] : ["decrease", "−"];
  const delta =
    deltaTenths !== 0 && createElement(`small.${className}`, {}, sign, (Math.abs(deltaTenths) / 10).toFixed(1));
  return createElement("td", {}, score.toFixed(1), delta);
}

function describeScores({ models, scored_turns: turnCount, scored_dialogues: dialogueCount }) {
  if (models.some((model) => Object.keys(model.scores).length)) {
    const size = `${formatCount(turnCount, "turn")} of ${formatCount(dialogueCount, "held-out conversation")}`;
    return `All are scored on the same ${size}.${turnCount < MIN_RELIABLE_TURN_COUNT ? " So few give only a rough estimate." : ""}`;
  }
  const action = models.length ? "Retrain" : "Train a model, for suggestions and a score,";
  return `${action} when you have labelled three conversations or more. One in five is held out for scoring.`;
}
