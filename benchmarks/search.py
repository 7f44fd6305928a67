"""Time `index`, then search 6.7 million vectors: the real ones and perturbed copies of them.

python benchmarks/search.py ../shared/data DIRECTORY [index] [grow] [exact] [query] [startup] [words]

The steps default to all six. DIRECTORY needs 14 GB, except for the last two.
"""

import argparse
import json
import shutil
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
from measure import TURNSENSE, get_conditions, run_command

import turnsense
from turnsense.backend.embedding import embed_items
from turnsense.explore import index_writer
from turnsense.explore.encoding import EncodedShard
from turnsense.explore.hits import Filters
from turnsense.explore.index import Index
from turnsense.explore.query import parse_query
from turnsense.explore.search import MAX_PREFERRED_TURN_COUNT, SearchQuery, find_hits
from turnsense.explore.store.dialogues import DialogueKey, open_dialogue_store, serialise_dialogue
from turnsense.explore.store.directory import IndexDirectory
from turnsense.explore.store.keys import compute_digest
from turnsense.explore.store.rows import COLUMN_NAMES, Match, RowFilter, build_rows
from turnsense.explore.store.vectors import VectorStore

VECTOR_COUNT = 6_700_000
QUERY_COUNT = 300
NOISE_NORM = 0.33  # leaves a copy at a cosine of 0.95 from the real vector
EXACT_ROW_COUNT = 1000  # kept for each query
BATCH_ROW_COUNT = 50_000
SCORE_TOLERANCE = 1e-5  # scores are rounded
STARTUP_DIALOGUE_COUNT = 100
STARTUP_RUN_COUNT = 7
WORD_COPY_COUNT = 3


class ExactVectorStore:
    """A stub of `VectorStore` that returns the `matches` of an exhaustive search."""

    def __init__(self, matches):
        self.matches = matches

    def refresh(self):
        pass

    def find_nearest(self, vector, row_filter, count):
        return [match for match in self.matches if match.text_key not in row_filter.excluded_text_keys][
            :count
        ]

    def count_repeats(self, text_keys, row_filter):
        return [1] * len(text_keys)


def sample_queries(data_directory):
    dialogues = turnsense.read(data_directory / "services/test.jsonl.gz")
    texts = [turn.text for dialogue in dialogues for turn in dialogue.turns]
    return np.random.default_rng(0).choice(texts, QUERY_COUNT, replace=False).tolist()


def build_large_index(dialogues, vectors, path):
    """Each copy has its own noise and its own text keys, so only repeats within a copy are merged."""
    shutil.rmtree(path, ignore_errors=True)
    directory, generator = IndexDirectory(path, create=True), np.random.default_rng(0)
    real_rows, vector_store = build_rows(dialogues, vectors), VectorStore(directory.vectors_path)
    serialised_dialogues = list(map(serialise_dialogue, dialogues))
    _, distinct_indices, inverse = np.unique(real_rows.text_keys, return_index=True, return_inverse=True)
    width = vectors.shape[1]
    noise = generator.standard_normal((len(distinct_indices), width), np.float32) * (NOISE_NORM / width**0.5)
    with directory.lock_for_writing():
        index_writer.initialise_index(directory, index_writer.read_input_dialogues(dialogues, ""), None)
    copy_count = -(-VECTOR_COUNT // len(inverse))
    with open_dialogue_store(directory.database_path) as store:
        for copy_index in range(copy_count):
            perturbed = real_rows.vectors[distinct_indices]
            if copy_index:
                perturbed += generator.permutation(noise)
                perturbed /= np.sqrt(np.einsum("ij,ij->i", perturbed, perturbed))[:, None]
            rows = real_rows._replace(text_keys=real_rows.text_keys ^ copy_index, vectors=perturbed[inverse])
            names = [f"{dialogue.id}/{copy_index}" for dialogue in dialogues]
            keys = [DialogueKey(name, "", compute_digest(name), b"") for name in names]
            copies = [
                dialogue._replace(words=[(tokens, key ^ copy_index) for tokens, key in dialogue.words])
                for dialogue in serialised_dialogues
            ]
            index_writer.write_shard(store, vector_store, keys, EncodedShard(copies, rows))
    start_time = time.process_time()
    vector_store.optimise()
    return {"vectors": copy_count * len(inverse), "optimise_cpu_s": round(time.process_time() - start_time)}


def save_exact_scores(queries, path):
    """Compare each query with every vector, and save the score of its tenth hit."""
    import lancedb

    directory, query_vectors = IndexDirectory(path, create=False), embed_items(Index(path).encoder, queries)
    match_lists = [[] for _ in queries]
    table = lancedb.connect(directory.vectors_path).open_table("turns")
    for batch in table.search().select([*COLUMN_NAMES[:4], "vector"]).limit(None).to_batches(BATCH_ROW_COUNT):
        _, distinct_indices = np.unique(batch["wording"].to_numpy(), return_index=True)
        vectors = batch["vector"].flatten().to_numpy().reshape(len(batch), -1)
        columns = [batch[name].to_numpy(zero_copy_only=False)[distinct_indices] for name in COLUMN_NAMES[:4]]
        for matches, scores in zip(
            match_lists, (query_vectors @ vectors.T)[:, distinct_indices], strict=True
        ):
            candidates = np.flatnonzero(
                scores > (matches[-1].score if len(matches) == EXACT_ROW_COUNT else -1)
            )
            best_indices = candidates[np.argsort(-scores[candidates])[:EXACT_ROW_COUNT]]
            matches += map(Match, *(column[best_indices].tolist() for column in (*columns, scores)))
            distinct_matches = {match.text_key: match for match in matches}
            matches[:] = sorted(distinct_matches.values(), key=lambda match: -match.score)[:EXACT_ROW_COUNT]
    with open_dialogue_store(directory.database_path) as store:
        query = SearchQuery(None, RowFilter(), 10, 0)
        hit_lists = [find_hits(store, ExactVectorStore(matches), query) for matches in match_lists]
    # If the kept rows give fewer than ten hits, the threshold is stricter than necessary.
    thresholds = {text: hits[-1].score for text, hits in zip(queries, hit_lists, strict=True)}
    (path / "exact.json").write_text(json.dumps(thresholds))
    return {"queries": len(thresholds), "short": sum(len(hits) < 10 for hits in hit_lists)}


def measure_queries(path):
    """Run each query once, and time it from its text to its hits. Recall skips exact matches of words."""
    index, thresholds = Index(path), json.loads((path / "exact.json").read_text())
    result = {}
    for prefix, filters in {"": None, "filtered_": Filters(speaker=["user"])}.items():
        wall_times, cpu_times, is_recalled = [], [], []
        for text, threshold in thresholds.items():
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            hits = index.search(text, filters=filters)
            wall_times.append(time.perf_counter() - wall_start)
            cpu_times.append(time.process_time() - cpu_start)
            is_recalled += [hit.score >= threshold - SCORE_TOLERANCE for hit in hits if not hit.matches]
        times = {
            "median": np.median(wall_times),
            "p95": np.quantile(wall_times, 0.95),
            "cpu": np.median(cpu_times),
        }
        result |= {f"{prefix}{name}_ms": round(1000 * seconds, 1) for name, seconds in times.items()}
        result.setdefault("recall", round(np.mean(is_recalled), 3))
    return result


def measure_startup(data_directory, path):
    """Return the median times of the whole `search` command on a small index."""
    shutil.rmtree(path, ignore_errors=True)
    index = Index(path, create=True)
    index.add(islice(turnsense.read(data_directory / "services/test.jsonl.gz"), STARTUP_DIALOGUE_COUNT))
    runs = [run_command(*TURNSENSE, "search", path, "I was charged twice") for _ in range(STARTUP_RUN_COUNT)]
    times = {name: np.median([getattr(item, name) for item in runs]) for name in ("wall_s", "cpu_s")}
    return {"turns": len(index), **times}


def measure_word_lookup(data_directory, path):
    """Return the CPU times of the queries' full-text lookups, among copies of services/unlabelled."""
    dialogues = list(map(serialise_dialogue, turnsense.read(data_directory / "services/unlabelled.jsonl.gz")))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")
    with open_dialogue_store(path) as store:
        store.create_tables(encoder_checksum=0)
        with store.connection:
            for number, dialogue in enumerate(dialogues * WORD_COPY_COUNT, 1):
                store.insert_dialogue(number, DialogueKey(None, "", compute_digest(number), b""), dialogue)
        times = []
        for text in sample_queries(data_directory):
            start_time = time.process_time()
            for phrases in parse_query(text).preferred_phrase_sets:
                store.find_text_keys(phrases, MAX_PREFERRED_TURN_COUNT)
            times.append(1000 * (time.process_time() - start_time))
        return {
            "turns": store.count_turns(),
            "median_ms": np.median(times),
            "p95_ms": np.quantile(times, 0.95),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("steps", nargs="*", default=["index", "grow", "exact", "query", "startup", "words"])
    parser.add_argument("--in-subprocess", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    real_path, large_path = options.directory / "real", options.directory / "large"
    for step in options.steps:
        if step == "index":
            shutil.rmtree(real_path, ignore_errors=True)
            result = run_command(
                *TURNSENSE, "index", options.data / "services/unlabelled.jsonl.gz", "--out", real_path
            ).get_cost()
        elif step == "startup":
            result = measure_startup(options.data, options.directory / "small")
        elif step == "words":
            result = measure_word_lookup(options.data, options.directory / "words.sqlite")
        elif not options.in_subprocess:  # a separate process isolates the step's peak memory
            completed = run_command(
                sys.executable, __file__, options.data, options.directory, step, "--in-subprocess"
            )
            result = completed.parse_reports()[0] | completed.get_cost()
        elif step == "grow":
            dialogues, vectors = zip(*Index(real_path).dialogues(), strict=True)
            result = build_large_index(dialogues, np.concatenate(vectors), large_path)
        elif step == "exact":
            result = save_exact_scores(sample_queries(options.data), large_path)
        else:
            result = measure_queries(large_path)
        print(json.dumps({"step": step, **result, **get_conditions()}))


if __name__ == "__main__":
    main()
