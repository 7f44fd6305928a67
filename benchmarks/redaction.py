"""Score redaction: python benchmarks/redaction.py CALLS [--presidio PYTHON]

CALLS are Harper Valley calls (Gridspace and Stanford, CC BY 4.0), each with `gold.private_words`: lists of
its `name` words and its spoken `number` words. A private word has leaked if the redacted call has more of it
than its public uses. Public words are counted in the calls whose script has no address or phone number.

The calls have only 20 names, so they are also scored with those replaced: by names from many countries, and
by names that are common English words. PYTHON is an interpreter with presidio-analyzer and en_core_web_lg.
"""

import argparse
import json
import random
import subprocess
import time
from collections import Counter

from msgspec.structs import replace

import turnsense
from turnsense.redaction import redact

CORPUS_NAMES = (
    "elizabeth linda mary jennifer michael james david robert john patricia",
    "johnson rodriguez jones smith miller williams wilson davis brown garcia",
)
REPLACEMENT_NAMES = {
    "original": None,
    "international": (
        "oluwaseun thandeka xiaoming nkechi siddharth mehrdad bolormaa tuan leilani aroha kwabena abdirahman "
        "ngozi yevgenia haruto jiwoo nasrin tesfaye rangi chidubem venkatesh niamh wojciech xochitl farrukh",
        "adeyemi nguyen wickramasinghe tshabalala kowalczyk haile batbayar rahimi kealoha okonjo subramanian "
        "nakagawa abdullahi quispe papadakis phommachanh dlamini zhao bajwa ratanakorn fofanah gebremariam",
    ),
    "common words": (
        "will mark may hope grace bill rose joy faith chase hunter summer sky precious blessing sunny pat",
        "young long park white king price banks day cook rice song bell hill wood love good best case ma",
    ),
}
REASONS_WITH_NUMBERS = ("order checks", "pay bill", "reset password")
PRESIDIO_SCRIPT = """
import json, sys, time
from presidio_analyzer import AnalyzerEngine
engine = AnalyzerEngine()
types = ["PERSON", "PHONE_NUMBER", "CREDIT_CARD", "US_BANK_NUMBER", "US_SSN"]
for line in sys.stdin:
    text, start_time = json.loads(line), time.process_time()
    spans = [(result.start, result.end) for result in engine.analyze(text, "en", types)]
    print(json.dumps([spans, time.process_time() - start_time]))
"""


def swap_names(call, replacements, generator):
    mapping = {}
    for originals, names in zip(CORPUS_NAMES, replacements, strict=True):
        mapping |= zip(originals.split(), generator.sample(names.split(), 10), strict=True)
    turns = [
        replace(turn, text=" ".join(mapping.get(word, word) for word in turn.text.split()))
        for turn in call.turns
    ]
    private_words = call.extra["gold"]["private_words"]
    private_words = private_words | {"name": [mapping.get(word, word) for word in private_words["name"]]}
    return replace(call, turns=turns, extra={"gold": {"private_words": private_words}})


def join_turns(call):
    return "\n".join(turn.text for turn in call.turns)


def count_words(text):
    return Counter(word for word in text.lower().split() if word[0] not in "[<")


def compute_scores(calls, redacted_texts):
    kept_counts, total_counts = Counter(), Counter()
    for call, text in zip(calls, redacted_texts, strict=True):
        private = {kind: Counter(words) for kind, words in call.extra["gold"]["private_words"].items()}
        public, remaining = (
            count_words(join_turns(call)) - sum(private.values(), Counter()),
            count_words(text),
        )
        for kind, words in private.items():
            total_counts[kind] += words.total()
            kept_counts[kind] += ((remaining - public) & words).total()
        if call.labels["reason"] not in REASONS_WITH_NUMBERS:
            total_counts["public"] += public.total()
            kept_counts["public"] += (remaining & public).total()
    kept = {kind: 100 * kept_counts[kind] / count for kind, count in total_counts.items()}
    scores = {"names": 100 - kept["name"], "digits": 100 - kept["number"], "other_words_kept": kept["public"]}
    return {key: round(score, 1) for key, score in scores.items()}


def run_turnsense(calls):
    """Return the redacted text of each call, and the CPU seconds."""
    start_time = time.process_time()
    texts = [join_turns(call) for call in redact(turnsense.Dialogue(call.turns) for call in calls)]
    return texts, time.process_time() - start_time


def run_presidio(python, calls):
    """Like `run_turnsense`. Presidio reads each call as one text, so that it has the context."""
    lines = "".join(f"{json.dumps(join_turns(call))}\n" for call in calls)
    process = subprocess.run(
        [python, "-c", PRESIDIO_SCRIPT], input=lines, stdout=subprocess.PIPE, text=True, check=True
    )
    texts, cpu_seconds = [], 0
    for call, line in zip(calls, process.stdout.splitlines(), strict=True):
        (spans, seconds), text = json.loads(line), join_turns(call)
        for start, end in spans:
            text = text[:start] + " " * (end - start) + text[end:]
        texts.append(text)
        cpu_seconds += seconds
    return texts, cpu_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls")
    parser.add_argument("--presidio", metavar="PYTHON")
    arguments = parser.parse_args()
    original_calls = list(turnsense.read(arguments.calls))
    for variant, replacements in REPLACEMENT_NAMES.items():
        generator = random.Random(0)
        calls = [
            swap_names(call, replacements, generator) if replacements else call for call in original_calls
        ]
        results = {"turnsense": run_turnsense(calls)}
        if arguments.presidio:
            results["presidio"] = run_presidio(arguments.presidio, calls)
        for system, (texts, cpu_seconds) in results.items():
            speed = round(sum(len(call.turns) for call in calls) / cpu_seconds)
            print(
                json.dumps(
                    {
                        "system": system,
                        "variant": variant,
                        **compute_scores(calls, texts),
                        "turns_per_second": speed,
                    }
                )
            )


if __name__ == "__main__":
    main()
