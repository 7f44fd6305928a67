"""The inputs of the sweep. None of them is a dev file, so no setting was chosen on them."""

from itertools import chain, cycle, islice

import derived

LONG_TURN_CHARACTERS, INTENTS = 100_000, 1_000
_CITIES = ("Oslo", "Lima", "Cairo", "Perth", "Quebec", "Mumbai", "Lagos")


def get_sizes(usual_turn_count):
    """Return the number of turns of each size. A sample is rounded up to whole dialogues."""
    return {"small": 1, "usual": usual_turn_count, "large": 10 * usual_turn_count}


def take_turns(dialogues, turns):
    for dialogue in dialogues:
        yield dialogue
        if (turns := turns - len(dialogue["turns"])) <= 0:
            return


def write_sample(workspace, name, turn_count, directory):
    path = directory / f"{name.replace('/', '-')}-{turn_count}.jsonl"
    return derived.write_dialogues(
        take_turns(derived.read_dialogues(workspace.get_data_path(name)), turn_count), path
    )


def iterate_turns(workspace, name="services/unlabelled"):
    return chain.from_iterable(
        dialogue["turns"] for dialogue in derived.read_dialogues(workspace.get_data_path(name))
    )


def write_long_dialogue(workspace, turn_count, directory):
    return derived.write_dialogues(
        [{"turns": list(islice(iterate_turns(workspace), turn_count))}], directory / "one.jsonl"
    )


def write_tiny_files(workspace, file_count, directory):
    """Typed transcripts of two turns each."""
    (directory := directory / "tiny").mkdir()
    turns = iterate_turns(workspace)
    for index in range(file_count):
        lines = (f"{turn['speaker']}: {turn['text']}\n" for turn in islice(turns, 2))
        (directory / f"{index}.txt").write_text("".join(lines), "utf-8")
    return directory


def write_long_turns(workspace, name, turn_count, directory):
    turns = cycle(iterate_turns(workspace, name))

    def create_long_turn():
        turn = next(turns)
        text = turn["text"]
        while len(text) < LONG_TURN_CHARACTERS:
            text += " " + next(turns)["text"]
        return {"speaker": turn["speaker"], "text": text}

    return derived.write_dialogues(
        [{"turns": [create_long_turn() for _ in range(turn_count)]}], directory / "long.jsonl"
    )


def write_many_intents(workspace, directory):
    """Each of clinc150's intents in several cities, with its ten examples."""

    def create_example(city, turn):
        return {"turns": [{"text": f"{turn['text']} in {city}", "intent": f"{turn['intent']}_{city}"}]}

    turns = [turn for turn in iterate_turns(workspace, "clinc150/train-10shot") if turn["intent"]]
    examples = [create_example(city, turn) for city in _CITIES for turn in turns]
    intents = set(islice(dict.fromkeys(example["turns"][0]["intent"] for example in examples), INTENTS))
    return derived.write_dialogues(
        (example for example in examples if example["turns"][0]["intent"] in intents),
        directory / "intents.jsonl",
    )
