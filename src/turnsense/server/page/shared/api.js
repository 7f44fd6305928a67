// The API client. Paths are relative, so the page also works under a proxy's path prefix.

import { createElement, openDialog } from "./dom.js";

const TOKEN_STORAGE_KEY = "turnsense-token";
let tokenPrompt = null;

class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
    this.isRetryable = [0, 408, 429].includes(status) || status >= 500;
  }
}

/** `body` is a value to send as JSON, or a file. Resolves to the response's JSON. */
export async function callApi(method, path, body) {
  const token = sessionStorage.getItem(TOKEN_STORAGE_KEY);
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  let response, data;
  try {
    response = await fetch(path, { method, headers, body: body instanceof Blob ? body : JSON.stringify(body) });
    data = await response.json();
  } catch {
    throw new ApiError(0, "The server does not respond. Check that turnsense is still running.");
  }
  if (response.ok) return data;
  if (response.status !== 401) throw new ApiError(response.status, data.message);
  tokenPrompt ??= promptForToken(Boolean(token)).finally(() => (tokenPrompt = null));
  await tokenPrompt;
  return callApi(method, path, body);
}

/** Resolves when the user has entered a token. It is stored for this tab only, and never put in a URL. */
function promptForToken(wasRejected) {
  return new Promise((resolve, reject) => {
    const input = createElement("input.field", {
      type: "password",
      "aria-label": "Token",
      required: true,
      pattern: "\\s*[!-~]+\\s*",
    });
    const onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_STORAGE_KEY, input.value.trim());
      dialog.close();
      resolve();
    };
    const content = [
      createElement("h2", {}, "This server needs its token"),
      wasRejected && createElement("p.error", { role: "alert" }, "That token is invalid."),
      input,
      createElement("button.button.primary.align-end", { type: "submit" }, "Continue"),
    ];
    const dialog = openDialog("Token", createElement("form.padded", { onsubmit }, content));
    dialog.addEventListener("close", () => reject(new ApiError(401, "This server needs its token.")));
  });
}
