// The form for the next turn.

import { createElement, renderRadioGroup, setChildrenKeepingFocus } from "../shared/dom.js";

const MAX_SPEAKER_COUNT = 6;

export class Composer {
  #speakers = [];
  #speaker = "";
  #unsentTurns = [];
  #speakerChoice = createElement("div.speakers");
  #input = createElement("input.field", {
    "aria-label": "Next turn",
    autocomplete: "off",
    dir: "auto",
    enterkeyhint: "send",
  });
  element = createElement(
    "form.composer",
    {},
    this.#speakerChoice,
    this.#input,
    createElement("button.button.primary", { type: "submit" }, "Add"),
  );

  /** `sendTurn(turn, isCancelled)` returns a promise. `onPasteLines(text)` receives a multi-line paste. */
  constructor(sendTurn, onPasteLines) {
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      const turn = { text: this.#input.value.trim(), speaker: this.#speaker || undefined };
      if (!turn.text) return;
      this.#input.value = "";
      this.#unsentTurns.push(turn);
      sendTurn(turn, () => !this.#unsentTurns.includes(turn)).then(
        () => (this.#unsentTurns = this.#unsentTurns.filter((other) => other !== turn)),
        () => this.#restoreUnsentTurns(),
      );
    });
    this.#input.addEventListener("keydown", (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || event.isComposing) return;
      event.preventDefault();
      this.#selectSpeaker(this.#speakers.at((this.#speakers.indexOf(this.#speaker) + step) % this.#speakers.length));
    });
    this.#input.addEventListener("paste", (event) => {
      const text = event.clipboardData.getData("text/plain");
      if (!text.trim().includes("\n")) return;
      event.preventDefault();
      onPasteLines(text);
    });
  }

  /** All text that the server has not acknowledged. */
  get draft() {
    return [...this.#unsentTurns.map((turn) => turn.text), this.#input.value].filter(Boolean).join(" ");
  }

  set draft(text) {
    this.#unsentTurns = [];
    this.#input.value = text;
  }

  setSpeakers(names) {
    this.#speakers = [...new Set(names)].slice(0, MAX_SPEAKER_COUNT);
    this.#selectSpeaker(this.#speakers.includes(this.#speaker) ? this.#speaker : this.#speakers[0]);
  }

  focusInput() {
    this.#input.focus();
  }

  /** Later turns are cancelled too, because they must not overtake the one that failed. */
  #restoreUnsentTurns() {
    this.#selectSpeaker(this.#unsentTurns[0]?.speaker ?? this.#speaker);
    this.draft = this.draft;
  }

  #selectSpeaker(speaker) {
    this.#speaker = speaker;
    this.#input.placeholder = speaker ? `Type as ${speaker}` : "Type a turn";
    const choices = this.#speakers.map((name) => [name, name || "other"]);
    this.#speakerChoice.hidden = choices.length < 2;
    const radioGroup = renderRadioGroup("Speaker", choices, speaker, (name) => this.#selectSpeaker(name));
    setChildrenKeepingFocus(this.#speakerChoice, radioGroup);
  }
}
