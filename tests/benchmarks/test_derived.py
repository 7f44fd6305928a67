import runpy
from pathlib import Path
from types import SimpleNamespace

derived = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/derived.py")))


def dialogues(count, *turns):
    return [{"turns": [{"speaker": speaker, "text": text} for speaker, text in turns]}] * count


def test_a_new_name_tells_nothing_about_the_role():
    renamed = list(derived.rename_speakers(dialogues(100, ("user", "a"), ("agent", "b"), ("user", "c"))))
    names = [[turn["speaker"] for turn in dialogue["turns"]] for dialogue in renamed]
    assert all(first == third != second for first, second, third in names)
    assert {row[0] for row in names} == {row[1] for row in names}


def test_a_tenth_of_all_words_are_misheard_the_same_way_each_time():
    clean = dialogues(1000, ("patient", "weak since Tuesday morning"))
    corpus = dialogues(2, ("patient", "week weak banana"))
    misheard = list(derived.swap_homophones(clean, corpus))
    texts = [dialogue["turns"][0]["text"] for dialogue in misheard]
    assert set(texts) == {"weak since Tuesday morning", "week since Tuesday morning"}
    assert 350 < texts.count("week since Tuesday morning") < 450
    assert misheard == list(derived.swap_homophones(clean, corpus))


def test_held_out_dialogues_are_not_trained_on():
    validation, training = (
        set(derived.select_validation(range(100))),
        set(derived.select_training(range(100))),
    )
    assert (len(validation), validation | training, validation & training) == (10, set(range(100)), set())
