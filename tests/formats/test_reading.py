import gzip
import io
import sys

import pytest

from turnsense.errors import InputError
from turnsense.formats import read, write

VISIT_SAMPLES = ["visit.vtt", "visit.srt", "visit.TextGrid", "visit.json"]
ALL_SAMPLES = [*VISIT_SAMPLES, "visit.txt", "visit.csv", "nlu.yml"]
HELLO = '{"turns": [{"text": "Hello"}]}\n'
RESAVE_FUNCTIONS = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines around": lambda text: f"\n\n{text}\n \n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "code fence": lambda text: f"```\n{text}```\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def set_stdin(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))


@pytest.mark.parametrize("name", VISIT_SAMPLES)
def test_all_formats_give_same_dialogue(samples, name):
    (dialogue,) = read(samples / name)
    assert dialogue.id == "visit"
    assert [(turn.speaker, turn.text, turn.start, turn.end) for turn in dialogue.turns] == [
        ("Doctor", "Any fever, or chills?", 1, 3.5),
        ("Patient", "No. Only the café upset me.", 4, 7),
    ]


@pytest.mark.parametrize("variant", RESAVE_FUNCTIONS)
@pytest.mark.parametrize("name", ALL_SAMPLES)
def test_resaved_file_gives_same_dialogues(samples, load_dialogues, name, variant):
    assert load_dialogues(name, RESAVE_FUNCTIONS[variant]((samples / name).read_text("utf-8"))) == list(
        read(samples / name)
    )


@pytest.mark.parametrize("name", ALL_SAMPLES)
def test_stdin_format_is_detected_from_content(samples, monkeypatch, name):
    set_stdin(monkeypatch, (samples / name).read_bytes())
    assert [dialogue.turns for dialogue in read("-")] == [dialogue.turns for dialogue in read(samples / name)]


def test_live_stream_yields_before_next_line(monkeypatch):
    class LiveStream(io.RawIOBase):
        lines = [HELLO.encode()]

        def read1(self, size):
            return self.lines.pop()  # fails if the reader waits for more

    monkeypatch.setattr(sys, "stdin", type("Stdin", (), {"buffer": LiveStream()}))
    assert next(read("-")).turns[0].text == "Hello"


@pytest.mark.parametrize("name", ALL_SAMPLES)
def test_windows_1252_gives_same_dialogues(samples, load_dialogues, name):
    text = (samples / name).read_text("utf-8")
    assert load_dialogues(name, text.encode("cp1252")) == list(read(samples / name))


def test_windows_1252_is_detected_after_long_ascii_prefix(load_dialogues):
    table = "text\n" + "Where is my parcel?\n" * 5000 + "Não recebi – it’s £5\n"
    assert load_dialogues("a.csv", table.encode("cp1252"))[-1].turns[0].text == "Não recebi – it’s £5"


def test_other_encoding_error_names_line(load_dialogues):
    with pytest.raises(InputError, match=r"line 2: .*UTF-8"):
        load_dialogues("a.csv", "speaker,text\nagent,Здравствуйте чем могу помочь\n".encode("cp1251"))


def test_directory_is_read_in_name_order_and_omissions_are_logged(save_file, tmp_path, caplog):
    for name in (
        "b/call.TXT",
        "a/call.txt.gz",
        "README.txt",
        ".git/x.txt",
        "~$lock.xlsx",
        "call.wav",
        "x.labelling/a.txt",
    ):
        save_file(name, "Agent: Hello")
    save_file("concepts.yml", "fever: [hot]")
    assert [dialogue.id for dialogue in read(tmp_path)] == ["a/call", "b/call"]
    assert "(.wav) were not read: 1" in caplog.text
    assert "concepts.yml: " in caplog.text


def test_bad_file_is_skipped_only_with_on_bad(save_file, tmp_path):
    save_file("a.vtt", "not captions")
    save_file("b.jsonl", HELLO)
    with pytest.raises(InputError, match=r"a\.vtt, line 1: This is not WebVTT"):
        list(read(tmp_path))
    errors = []
    assert len(list(read(tmp_path, on_bad=errors.append))) == len(errors) == 1


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.doc", "x", {}, "Save it as .docx or plain text"),
        ("a.docx", "x", {}, "not a valid .docx"),
        ("a.xyz", "x", {}, "Name it with --format"),
        ("a.txt", b"\x89PNG\0\0\0", {}, "not a text file"),
        ("a.txt", "x", {"format": "word"}, "no format 'word'"),
        ("a.csv", "x", {"columns": {"colour": "x"}}, "no field 'colour'"),
        ("a.jsonl.gz", gzip.compress(HELLO.encode() * 9, mtime=0)[:-12], {}, "truncated"),
    ],
)
def test_unreadable_input_error_gives_remedy(load_dialogues, name, content, options, message):
    with pytest.raises(InputError, match=message):
        load_dialogues(name, content, **options)


def test_missing_path_fails_eagerly_even_with_on_bad(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "typo.csv", on_bad=print)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt", "a.vtt", "a.srt", "a.yml"])
def test_empty_file_logs_warning(load_dialogues, caplog, name):
    assert load_dialogues(name, "") == []
    assert name in caplog.text


def test_failed_conversion_keeps_existing_output(save_file):
    out = save_file("out.jsonl", "earlier")
    with pytest.raises(InputError, match="line 2"):
        write(read(save_file("in.jsonl", HELLO + "{oops\n")), out)
    assert out.read_text() == "earlier"


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv.gz", "out.xlsx", "out.parquet"])
@pytest.mark.parametrize("content", ["", '{"turns": []}\n'])
def test_empty_input_keeps_existing_output(save_file, name, content):
    output_path = save_file(name, "earlier")
    with pytest.raises(InputError, match="no conversations"):
        write(read(save_file("in.jsonl", content)), output_path)
    assert output_path.read_text() == "earlier"


def test_empty_input_creates_new_output(tmp_path):
    write([], tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == ""


def test_unknown_output_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"does not write \.pdf"):
        write([], tmp_path / "out.pdf")
