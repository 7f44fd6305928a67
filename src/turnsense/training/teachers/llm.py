"""Label dialogues with a large language model. This module imports no torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from turnsense.dialogue import LLM_MODEL_KEY, Dialogue
from turnsense.errors import TurnsenseError
from turnsense.formats.label_specification import LabelSpecification
from turnsense.training.teachers.llm_client import Completion, LlmClient, ResponseError
from turnsense.training.teachers.llm_prompt import LabelRequest, build_requests
from turnsense.training.teachers.llm_redaction import OutgoingTurn, create_outgoing_turns
from turnsense.training.teachers.llm_response import ResponseParser
from turnsense.training.teachers.speaker_selection import require_selected_turns, select_turn_indices

_MAX_INITIAL_FAILURE_COUNT = 10  # requests that may fail before any succeeds


class _Job(NamedTuple):
    dialogue_index: int
    turns: list[OutgoingTurn]
    request: LabelRequest


@dataclass
class AnnotationResult:
    dialogues: list[Dialogue] = field(default_factory=list)  # those that received a label
    errors: list[ResponseError] = field(default_factory=list)  # one for each failed request
    request_count: int = 0  # successful ones, including those from the cache
    cached_request_count: int = 0
    token_count: int = 0
    invalid_label_count: int = 0
    dropped_span_count: int = 0


class LlmTeacher:
    """Labels copies of `dialogues`. `should_redact` defaults to true for any endpoint but loopback."""

    def __init__(
        self,
        dialogues: Sequence[Dialogue],
        specification: LabelSpecification,
        client: LlmClient,
        should_redact: bool | None = None,
    ) -> None:
        if specification.intents or specification.slots or specification.findings:
            require_selected_turns(dialogues, specification.speaker)
        self.should_redact = not client.endpoint.is_loopback if should_redact is None else should_redact
        self._dialogues, self._specification, self._client = dialogues, specification, client
        self._jobs: defaultdict[bytes, list[_Job]] = defaultdict(list)  # identical requests are sent once
        for index, dialogue in enumerate(dialogues):
            turns = create_outgoing_turns(dialogue.unlabelled(), self.should_redact)
            turn_indices = select_turn_indices(dialogue, specification.speaker)
            for request in build_requests(specification, turns, turn_indices):
                self._jobs[msgspec.json.encode(request.body)].append(_Job(index, turns, request))

    def list_uncached_requests(self) -> list[LabelRequest]:
        requests = (jobs[0].request for jobs in self._jobs.values())
        return [request for request in requests if not self._client.is_cached(request.body)]

    def label_dialogues(
        self, concurrency: int, on_progress: Callable[[int, int], object] = lambda *_: None
    ) -> AnnotationResult:
        """Send up to `concurrency` requests at a time. `on_progress` gets the completed and total counts."""
        result, parser = AnnotationResult(), ResponseParser(self._specification)
        copies = [dialogue.unlabelled() for dialogue in self._dialogues]
        labelled_indices = set()
        for key, completion in self._fetch_completions(concurrency, result.errors, on_progress).items():
            result.request_count += 1
            result.cached_request_count += completion.is_cached
            result.token_count += completion.token_count
            for index, turns, request in self._jobs[key]:
                previous_count = parser.accepted_label_count
                parser.apply_response(completion.content, request, turns, copies[index])
                if parser.accepted_label_count > previous_count:
                    copies[index].extra[LLM_MODEL_KEY] = self._client.model_name
                    labelled_indices.add(index)
        if not labelled_indices:
            cause = result.errors[0] if result.errors else "No response has a label of the schema."
            raise TurnsenseError(f"The model {self._client.model_name!r} labelled no conversation. {cause}")
        result.dialogues = [copies[index] for index in sorted(labelled_indices)]
        result.invalid_label_count = parser.invalid_label_count
        result.dropped_span_count = parser.dropped_span_count
        return result

    def _fetch_completions(
        self, concurrency: int, errors: list[ResponseError], on_progress: Callable[[int, int], object]
    ) -> dict[bytes, Completion]:
        completions: dict[bytes, Completion] = {}
        with ThreadPoolExecutor(concurrency) as executor:
            try:
                keys = {
                    executor.submit(self._client.fetch_completion, jobs[0].request.body): key
                    for key, jobs in self._jobs.items()
                }
                for future in as_completed(keys):
                    try:
                        completions[keys[future]] = future.result()
                    except ResponseError as error:
                        errors.append(error)
                        if len(errors) >= _MAX_INITIAL_FAILURE_COUNT + concurrency and not completions:
                            break
                    on_progress(len(completions) + len(errors), len(keys))
            finally:
                self._client.cancel_requests()
                executor.shutdown(cancel_futures=True)
        return completions
