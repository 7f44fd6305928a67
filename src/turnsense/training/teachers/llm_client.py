"""A client of one OpenAI-compatible chat completions endpoint, with retries and a response cache."""

import hashlib
import ipaddress
import os
import random
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import httpx2
import msgspec

from turnsense.errors import InputError, TurnsenseError
from turnsense.storage.atomic import write_file_atomically
from turnsense.storage.permissions import create_private_directory

API_KEY_VARIABLE = "TURNSENSE_LLM_API_KEY"
MAX_ATTEMPT_COUNT = 8
INITIAL_BACKOFF_SECONDS = 1.0
_MAX_BACKOFF_SECONDS = 120.0
_TIMEOUT = httpx2.Timeout(600, connect=10)  # a model on a CPU can take minutes to respond
_COMPLETIONS_PATH = "/chat/completions"
_REJECTED_STATUSES = (400, 413, 422)  # may apply to one dialogue only
_REMEDIES = {
    401: f"Set {API_KEY_VARIABLE} to a valid key.",
    403: f"Set {API_KEY_VARIABLE} to a key that may use this model.",
    404: "Check --llm-model, and that --llm is the base URL of the API, which usually ends in /v1.",
}


class ResponseError(TurnsenseError):
    """One request has no usable response. Other requests may still succeed."""


class Completion(NamedTuple):
    content: dict[str, Any]
    token_count: int  # as the endpoint reports it; 0 for a cached response
    is_cached: bool


class Endpoint:
    """The URL of the chat completions resource under `base_url`."""

    def __init__(self, base_url: str) -> None:
        url = httpx2.URL()
        with suppress(httpx2.InvalidURL):
            url = httpx2.URL(base_url.strip())
        # The messages omit `base_url`, which may contain a credential.
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("--llm must be an http or https URL, such as http://localhost:8080/v1.")
        if url.userinfo:
            raise InputError(f"--llm must not contain a user name or a password. Set {API_KEY_VARIABLE}.")
        path = url.path.rstrip("/")
        self.url = url.copy_with(path=(path or "/v1").removesuffix(_COMPLETIONS_PATH) + _COMPLETIONS_PATH)
        self.address = url.netloc.decode()
        self.is_loopback = url.host == "localhost"
        with suppress(ValueError):
            self.is_loopback = ipaddress.ip_address(url.host).is_loopback

    def read_api_key(self) -> str:
        """Return the key from the environment. `OPENAI_API_KEY` applies only to OpenAI's own host."""
        is_openai = (self.url.scheme, self.url.host) == ("https", "api.openai.com")
        fallback = os.environ.get("OPENAI_API_KEY", "") if is_openai else ""
        key = (os.environ.get(API_KEY_VARIABLE) or fallback).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"The API key has a character that is not printable ASCII. Set {API_KEY_VARIABLE}."
            )
        return key


class LlmClient:
    """Thread-safe. Connects only to `endpoint`: it follows no redirect, and uses no proxy for loopback."""

    def __init__(self, endpoint: Endpoint, model_name: str, cache_directory: Path) -> None:
        self.endpoint, self.model_name, self._cache_directory = endpoint, model_name, cache_directory
        key = endpoint.read_api_key()
        self._http_client = httpx2.Client(
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=_TIMEOUT,
            follow_redirects=False,
            # A client with its own transport ignores the proxy variables, but not SSL_CERT_FILE.
            transport=httpx2.HTTPTransport() if endpoint.is_loopback else None,
        )
        self._sampling_options = {"temperature": 0}
        self._is_cancelled = Event()

    def close(self) -> None:
        self._http_client.close()

    def cancel_requests(self) -> None:
        """Stop all retries and refuse new requests. A request in progress completes and is cached."""
        self._is_cancelled.set()

    def is_cached(self, request: Mapping[str, Any]) -> bool:
        return self._get_cache_path(request).is_file()

    def fetch_completion(self, request: Mapping[str, Any]) -> Completion:
        """Return the JSON object that the model generates for `request`, a request body without `model`."""
        cache_path = self._get_cache_path(request)
        with suppress(OSError, msgspec.DecodeError):
            return Completion(msgspec.json.decode(cache_path.read_bytes(), type=dict), 0, True)
        create_private_directory(self._cache_directory)
        completion = _parse_completion(self._post_with_retries(request).content)
        with write_file_atomically(cache_path, private=True) as file:
            file.write(msgspec.json.encode(completion.content))
        return completion

    def _get_cache_path(self, request: Mapping[str, Any]) -> Path:
        key = msgspec.json.encode([str(self.endpoint.url), self.model_name, request])
        return self._cache_directory / f"{hashlib.sha256(key).hexdigest()}.json"

    def _post_with_retries(self, request: Mapping[str, Any]) -> httpx2.Response:
        """Error messages omit the response body, which may quote the key or the transcript."""
        address, delay_seconds, problem = self.endpoint.address, 0.0, "was cancelled"
        for attempt_index in range(MAX_ATTEMPT_COUNT):
            if self._is_cancelled.wait(min(delay_seconds, _MAX_BACKOFF_SECONDS)):
                break
            delay_seconds = INITIAL_BACKOFF_SECONDS * 2**attempt_index * random.uniform(0.5, 1)
            body = {"model": self.model_name, **self._sampling_options, **request}
            try:
                response = self._http_client.post(self.endpoint.url, json=body)
            except httpx2.RequestError as error:
                problem = f"failed with {type(error).__name__}"
                if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) and attempt_index >= 2:
                    break
                continue
            status = response.status_code
            problem = f"returned HTTP {status}"
            if response.is_success:
                return response
            if status == 400 and "temperature" in body and b"temperature" in response.content:
                self._sampling_options, delay_seconds = {}, 0  # reasoning models accept only their default
            elif status in _REJECTED_STATUSES:
                raise ResponseError(
                    f"{address} {problem}. The model must support `json_schema` responses, "
                    "and its context must hold the request."
                )
            elif status in (408, 429) or response.is_server_error:
                with suppress(ValueError):
                    delay_seconds = max(delay_seconds, float(response.headers.get("Retry-After", "")))
            else:
                remedy = "Redirects are not followed, so pass the final URL as --llm." * (status < 400)
                raise TurnsenseError(f"{address} {problem}. {_REMEDIES.get(status, remedy)}".strip())
        raise TurnsenseError(
            f"The request to {address} {problem}. Check --llm and the server, then repeat the command: "
            "completed requests are cached."
        )


def _parse_completion(body: bytes) -> Completion:
    try:
        response = msgspec.json.decode(body)
        text = response["choices"][0]["message"]["content"]
        # A server that ignores `response_format` may put the object in a Markdown code block.
        content = msgspec.json.decode(text[text.index("{") : text.rindex("}") + 1], type=dict)
        return Completion(content, int((response.get("usage") or {}).get("total_tokens") or 0), False)
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise ResponseError("The response is not a chat completion with a complete JSON object.") from None
