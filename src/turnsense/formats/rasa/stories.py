"""Rasa's end-to-end stories and test cases, as dialogues."""

from collections.abc import Iterator, Mapping

from msgspec import UNSET
from yaml import Node

from turnsense.dialogue import Dialogue, Turn
from turnsense.formats.rasa import markup, nodes
from turnsense.formats.rasa.examples import ExampleConverter
from turnsense.formats.source import Source

_Step = dict[str, Node]


def read_stories(
    section: Node | None, responses: Mapping[str, str], converter: ExampleConverter, source: Source
) -> Iterator[Dialogue]:
    """Yield each story of `section` that has user text. `responses` maps response names to their text."""
    for node in nodes.get_items(section):
        with source.locate_errors(nodes.get_line_number(node)):
            story = nodes.get_mapping(node)
            steps = [nodes.get_mapping(step) for step in nodes.get_items(story.get("steps"))]
            if any("user" in step for step in steps):
                name = nodes.get_text(story.get("story") or story.get("test_case"))
                meta = {"metadata": nodes.convert_to_json(story["metadata"])} if "metadata" in story else None
                yield Dialogue(_convert_steps(steps, responses, converter, source), name or None, meta)
            else:
                source.notes["Stories with no `user:` text were skipped: {count}."] += 1


def _convert_steps(
    steps: list[_Step], responses: Mapping[str, str], converter: ExampleConverter, source: Source
) -> list[Turn]:
    turns: list[Turn] = []
    intent = ""
    for index, step in enumerate(steps):
        action = _get_action(step)
        if "user" in step or "intent" in step:
            intent = _complete_intent(steps, index)
        if action == f"utter_{intent.partition('/')[0]}" and f"utter_{intent}" in responses:
            action = f"utter_{intent}"  # The retrieval intent selects the response.
        if "user" in step and markup.remove_payload(nodes.get_text(step["user"])) != "":
            turn = _convert_user_step(step, intent, converter)
            if "/" not in intent and any(name.startswith(f"utter_{intent}/") for name in responses):
                # `faq` alone is not a label that a model of `faq/hours` can learn or predict.
                turn.intent, turn.extra["source_intent"] = UNSET, intent
                source.notes["Steps whose retrieval intent has no response key are unlabelled: {count}."] += 1
            turns.append(turn)
        elif "bot" in step:
            turns.append(Turn(nodes.get_text(step["bot"]).strip(), markup.BOT))
        elif action in responses:
            turns.append(Turn(responses[action], markup.BOT, extra={"action": action}))
        elif step.keys() & {"user", "intent", "or"} or action.startswith("utter_"):
            source.notes["Steps with no text, here or in the domain, were skipped: {count}."] += 1
        elif turns and step:
            event = {key: nodes.convert_to_json(value) for key, value in step.items()}
            turns[-1].extra.setdefault("events", []).append(event)
    return turns


def _get_action(step: _Step) -> str:
    return nodes.get_text(step.get("action") or step.get("utter"))


def _complete_intent(steps: list[_Step], index: int) -> str:
    """Return the intent of `steps[index]`, with the response key if the next action is `utter_INTENT/KEY`."""
    intent = nodes.get_text(steps[index].get("intent")).strip()
    action = _get_action(steps[index + 1]) if index + 1 < len(steps) else ""
    return action.removeprefix("utter_") if intent and action.startswith(f"utter_{intent}/") else intent


def _convert_user_step(step: _Step, intent: str, converter: ExampleConverter) -> Turn:
    turn = converter.convert_example(nodes.get_text(step["user"]).strip(), intent)
    if not turn.slots and ("intent" not in step or nodes.get_items(step.get("entities"))):
        turn.slots = None  # The entities are not annotated, so the slots are unlabelled.
    turn.extra = {key: nodes.convert_to_json(step[key]) for key in ("entities", "metadata") if key in step}
    return turn
