"""Rebuild the drug name classifier: python scripts/train_drug_names.py WORD_LIST TOKENIZER TRANSCRIPTS...

It is a logistic regression on hashed character n-grams, with a Bloom filter of its negative examples. The
positive examples are the drug names in `terms.toml`. The negative examples are the lower-case words of
WORD_LIST, the whole words of the WordPiece TOKENIZER, and the words that occur in several TRANSCRIPTS.

The shipped files use SCOWL by Kevin Atkinson (Debian's `wamerican`), the `tokenizer.json` of
all-MiniLM-L6-v2, and 91 training consultations from PriMock57 (Babylon Health) and Fareez et al. 2022.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import turnsense
from turnsense.tasks.history import drug_names, terms
from turnsense.text.clauses import split_clauses

MIN_DIALOGUE_COUNT = 2
FREQUENT_WORD_WEIGHT = 10


def count_dialogues_by_word(paths: list[Path]) -> Counter[str]:
    return Counter(
        word
        for path in paths
        for dialogue in turnsense.read(path)
        for word in {
            word for turn in dialogue.turns for clause in split_clauses(turn.text) for word in clause.words
        }
    )


def build_feature_matrix(words: list[str]) -> csr_matrix:
    indices = [terms.get_feature_indices(word) for word in words]
    rows = np.repeat(np.arange(len(words)), [len(row) for row in indices])
    return csr_matrix(
        (np.ones(len(rows)), (rows, np.concatenate(indices))), (len(words), terms.FEATURE_COUNT)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word_list", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("transcripts", type=Path, nargs="+")
    arguments = parser.parse_args()
    listed_names = {name for names in terms.load_terms()["drugs"] for name in names if name.isalpha()}
    vocabulary = json.loads(arguments.tokenizer.read_text(encoding="utf-8"))["model"]["vocab"]
    dialogue_counts = count_dialogues_by_word(arguments.transcripts)
    frequent_words = {word for word, count in dialogue_counts.items() if count >= MIN_DIALOGUE_COUNT}
    dictionary_words = filter(str.islower, arguments.word_list.read_text(encoding="utf-8").split())
    other_words = {
        word
        for word in {*dictionary_words, *vocabulary, *frequent_words}
        if word.isascii() and word.isalpha()
    }
    words = sorted(listed_names | other_words)
    labels = np.array([word in listed_names for word in words])
    weights = np.array([FREQUENT_WORD_WEIGHT if word in frequent_words else 1 for word in words])
    features = build_feature_matrix(words)
    classifier = LogisticRegression(C=3, class_weight={True: 5, False: 1}, fit_intercept=False, max_iter=300)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    logits = cross_val_predict(
        classifier, features, labels, cv=folds, method="decision_function", params={"sample_weight": weights}
    )
    for threshold in sorted(drug_names.MIN_NAME_LOGITS.values())[:-1]:
        recall, false_positive_rate = ((logits[mask] > threshold).mean() for mask in (labels, ~labels))
        print(f"logit > {threshold}: {recall:.1%} of unseen drugs, {false_positive_rate:.1%} of unseen words")
    coefficients = classifier.fit(features, labels, sample_weight=weights).coef_[0]
    quantised = np.clip(np.round(coefficients * terms.WEIGHT_SCALE), -127, 127).astype(np.int8)
    bits = np.zeros(terms.FILTER_BIT_COUNT, np.uint8)
    for word in other_words - listed_names:
        bits[terms.get_filter_indices(word)] = 1
    data_directory = Path(terms.__file__).parent / "data"
    (data_directory / terms.WEIGHTS_FILE_NAME).write_bytes(quantised.tobytes())
    (data_directory / terms.FILTER_FILE_NAME).write_bytes(np.packbits(bits, bitorder="little").tobytes())


if __name__ == "__main__":
    main()
