"""Compare LanceDB and USearch on the distinct turns of a file. Needs `pip install usearch`.

python benchmarks/search_stores.py ../shared/data/services/unlabelled.jsonl.gz
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import run_command

QUERY_COUNT = 200
FILTER_STRIDE = 16  # the filter keeps one row in this many


class LanceStore:
    def __init__(self, directory):
        import lancedb

        self.database = lancedb.connect(directory)

    def build_index(self, vectors):
        import pyarrow as pa
        from lancedb.index import Bitmap, IvfRq

        rows = np.arange(len(vectors))
        column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        table = self.database.create_table(
            "t", pa.table({"row": rows, "remainder": rows % FILTER_STRIDE, "vector": column})
        )
        table.create_index("vector", config=IvfRq("l2", len(rows) // 2000, 1, 10, 64))
        table.create_index("remainder", config=Bitmap())

    def open_index(self):
        self.table = self.database.open_table("t")

    def find_nearest(self, vector, filtered):
        query = self.table.search(vector).nprobes(24).refine_factor(5).select(["row", "_distance"]).limit(10)
        return (query.where("remainder = 0") if filtered else query).to_arrow()["row"].to_numpy()


class USearchStore:
    def __init__(self, directory):
        self.path = str(directory / "graph")

    def build_index(self, vectors):
        from usearch.index import Index

        index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8")
        index.add(np.arange(len(vectors)), vectors)
        index.save(self.path)

    def open_index(self):
        from usearch.index import Index

        self.index = Index.restore(self.path, view=True)

    def find_nearest(self, vector, filtered):
        # Its Python interface takes no filter, so more are fetched and the rest are dropped.
        keys = self.index.search(vector, 20 * FILTER_STRIDE if filtered else 10).keys
        return keys[keys % FILTER_STRIDE == 0][:10] if filtered else keys


STORES = {"lancedb": LanceStore, "usearch": USearchStore}


def run_step(name, step, directory):
    store = STORES[name](directory / name)
    start_time = time.process_time()
    if step == "build":
        store.build_index(np.load(directory / "vectors.npy")[QUERY_COUNT:])
        return {"build_cpu_s": round(time.process_time() - start_time, 1)}
    store.open_index()
    query_data, result = np.load(directory / "queries.npz"), {}
    for mode in ("all", "filtered"):
        times, recalls = [], []
        for query, expected_rows in zip(query_data["queries"], query_data[mode], strict=True):
            start_time = time.process_time()
            rows = store.find_nearest(query, mode == "filtered")
            times.append(time.process_time() - start_time)
            recalls.append(np.isin(expected_rows, rows).mean())
        result[mode] = {"cpu_ms": round(1000 * np.median(times), 2), "recall": round(np.mean(recalls), 3)}
    return result


def compare_stores(vectors, directory):
    np.save(directory / "vectors.npy", vectors)
    queries = vectors[:QUERY_COUNT]
    scores = queries @ vectors[QUERY_COUNT:].T
    nearest_rows, nearest_filtered_rows = (
        np.argpartition(part, -10)[:, -10:] for part in (scores, scores[:, ::FILTER_STRIDE])
    )
    np.savez(
        directory / "queries.npz",
        queries=queries,
        all=nearest_rows,
        filtered=nearest_filtered_rows * FILTER_STRIDE,
    )
    for name in STORES:
        (directory / name).mkdir()
        build_run, query_run = (
            run_command(sys.executable, __file__, directory, "--step", name, step)
            for step in ("build", "query")
        )
        size = sum(path.stat().st_size for path in (directory / name).rglob("*")) // 10**6
        print(
            json.dumps(
                {
                    "store": name,
                    **build_run.parse_reports()[0],
                    **query_run.parse_reports()[0],
                    "disk_mb": size,
                    "peak_mb": query_run.peak_mb,
                }
            )
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        return print(json.dumps(run_step(*options.step, options.data)))
    import turnsense
    from turnsense.backend.embedding import embed_items
    from turnsense.explore.default_encoder import load_default_encoder

    texts = list(
        dict.fromkeys(turn.text for dialogue in turnsense.read(options.data) for turn in dialogue.turns)
    )
    vectors = np.random.default_rng(0).permutation(embed_items(load_default_encoder(texts[:1000]), texts))
    with tempfile.TemporaryDirectory() as directory:
        compare_stores(vectors[: 200_000 + QUERY_COUNT], Path(directory))


if __name__ == "__main__":
    main()
