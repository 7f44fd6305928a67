// Sends edits immediately and in order, and retries while the server is unreachable.

import { callApi } from "../shared/api.js";
import { createElement } from "../shared/dom.js";
import { clearErrors, showError } from "../shared/notices.js";

const RETRY_DELAY_MILLISECONDS = 1000;

export class SaveQueue {
  element = createElement("span.saving", { role: "status" });
  enqueuedCount = 0;
  #completedCount = 0;
  #lastRequest = Promise.resolve();

  constructor() {
    addEventListener("beforeunload", (event) => this.isBusy && event.preventDefault());
  }

  get isBusy() {
    return this.enqueuedCount > this.#completedCount;
  }

  /** Rejects if the server rejects `changes`. The request is idempotent, so retries are safe. */
  saveChanges(key, changes) {
    if (!this.isBusy) this.#setStatus("", "Saving…");
    this.enqueuedCount++;
    const request = this.#lastRequest.then(() => this.#sendWithRetry(key, changes));
    this.#lastRequest = request.catch(() => {});
    return request;
  }

  async waitUntilIdle() {
    while (this.isBusy) await this.#lastRequest;
  }

  async #sendWithRetry(key, changes) {
    for (let retryCount = 0; ; retryCount++) {
      try {
        await callApi("PATCH", `label/dialogues/${key}`, changes);
        if (retryCount) clearErrors();
        if (++this.#completedCount === this.enqueuedCount) this.#setStatus("saved", "Saved");
        return;
      } catch (error) {
        if (!error.isRetryable) {
          this.#completedCount++;
          this.#setStatus("failed", "Not saved");
          throw error;
        }
        this.#setStatus("failed", "Not saved. Trying again…");
        showError(error);
        await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MILLISECONDS));
      }
    }
  }

  #setStatus(className, text) {
    this.element.className = `saving ${className}`;
    this.element.textContent = text;
  }
}
