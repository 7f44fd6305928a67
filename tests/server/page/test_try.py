import json
import re
from pathlib import Path

from playwright.sync_api import expect

import turnsense.server
from turnsense import Dialogue, Evidence, Finding, Slot, Turn
from turnsense.server.app import create_app
from turnsense.server.routes import status
from turnsense.tasks.columns import Column

CONVERSATION_PATH = Path(__file__).parents[3] / "examples" / "conversation.txt"


def type_turns(page, *texts):
    """Type each of `texts` as the next speaker, without waiting for responses."""
    expect(page.get_by_label("Next turn")).to_be_focused()
    for text in texts:
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        page.keyboard.press("ArrowDown")


def drop_files(page, contents_by_name):
    transfer = page.evaluate_handle(
        """(contents) => {
          const transfer = new DataTransfer();
          for (const name in contents) transfer.items.add(new File([contents[name]], name));
          return transfer;
        }""",
        contents_by_name,
    )
    page.dispatch_event("#try section", "drop", {"dataTransfer": transfer})


def drop_paths(page, *paths):
    """Drop real files or directories, for which the browser provides file system entries.

    The element under the pointer changes just before the drop, as it does when the view is rendered again.
    Both elements are permanent, because the browser loses a drop on an element that was just removed.
    """
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for event_type, selector in (("dragEnter", "footer"), ("dragOver", "footer"), ("drop", "header")):
        box = page.locator(f"#try section > {selector}").first.bounding_box()
        position = {"x": box["x"] + 3, "y": box["y"] + box["height"] / 2}
        session.send("Input.dispatchDragEvent", {"type": event_type, "data": data, **position})


def test_typed_turns_show_slots_intent_change_and_linked_state(open_page, sample_model):
    page = open_page(create_app(sample_model))
    type_turns(page, "🙂🙂 fly to Oslo", "Which day?", "I have to send money to Nadia", "How much?", "85")

    expect(page.locator("mark")).to_have_text(["Oslo", "Nadia", "85"])
    expect(page.locator(".speaker")).to_have_text(["user", "agent"] * 2 + ["user"])
    expect(page.locator(".change")).to_have_text(["Intent changes to send_money"])
    page.get_by_role("region", name="State").get_by_role("button", name="Nadia").press("Enter")
    expect(page.locator(".turn.highlighted .text")).to_have_text("I have to send money to Nadia")

    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("heading", name="Try the model")).to_be_visible()


def test_report_shows_draft_notice_conflict_and_evidence(open_page, tiny_findings_model, monkeypatch):
    turns = [
        Turn("Any headaches?", "doctor"),
        Turn(
            "No, never.",
            "patient",
            findings=[Finding("headache", "absent", 0.9, [Evidence(0, 4, 13), Evidence(1)])],
        ),
        Turn(
            "I have a headache now.",
            "patient",
            findings=[Finding("headache", "present", 0.99, [Evidence(2, 9, 17)])],
        ),
    ]
    monkeypatch.setattr(tiny_findings_model, "tag", lambda *_, **__: [Dialogue(turns)])
    page = open_page(create_app(tiny_findings_model))
    type_turns(page, "Any headaches?")

    expect(page.get_by_role("region", name="Report")).to_contain_text("Draft for a clinician")
    item = page.get_by_role("region", name="Check")
    expect(item.locator(".chip, .conflict")).to_have_text(["headache present", "Conflict: earlier absent"])
    expect(page.locator(".evidence")).to_have_text(["headaches", "headache"])
    item.get_by_role("button", name="No, never.").click()
    expect(page.locator(".turn.highlighted .text")).to_have_text("No, never.")


def test_markup_in_a_transcript_stays_text(open_page, tiny_model, markup):
    page = open_page(create_app(tiny_model))
    dialogue = {"id": markup, "turns": [{"speaker": markup, "text": f"send money to {markup}"}]}
    drop_files(page, {"<b>.jsonl": f"{json.dumps(dialogue)}\n" * 2})

    expect(page.locator(".text")).to_have_text(f"send money to {markup}")
    expect(page.locator(".speaker bdi")).to_have_text(markup)
    expect(page.locator("header option").last).to_have_text(f"2 of 2: {markup}")
    assert page.locator("main img, main script, .text b").count() == 0
    assert page.title() == "Try · turnsense"


def test_invalid_file_or_unreachable_server_loses_no_text(open_page, tiny_model, disconnect_server):
    page = open_page(create_app(tiny_model))
    page.set_viewport_size({"width": 340, "height": 640})
    page.set_input_files("input[type=file]", CONVERSATION_PATH)
    expect(page.locator(".turn")).to_have_count(7)
    assert page.locator("main").evaluate("main => main.scrollWidth") <= 340

    drop_files(page, {"call.jsonl": '{"turns": [}'})
    expect(page.get_by_role("alert")).to_contain_text("call.jsonl, line 1")
    with disconnect_server(page):
        type_turns(page, "make it 90", "or 95")
        expect(page.get_by_role("alert")).to_contain_text("The server does not respond")

    expect(page.get_by_label("Next turn")).to_have_value(re.compile("make it 90 ?or 95"))
    expect(page.locator(".turn")).to_have_count(7)


def test_page_prompts_for_token_and_explains_unavailable_views(open_page, tiny_model):
    page = open_page(create_app(tiny_model, token="sesame"))
    for token in ("wrong", "sesame"):
        page.get_by_role("textbox", name="Token").fill(token)
        page.keyboard.press("Enter")
    type_turns(page, "send 40 to Ana")
    expect(page.locator(".text")).to_have_text("send 40 to Ana")
    assert "sesame" not in page.url

    for view, advice in (("Label", "turnsense label FILES"), ("Search", "--index")):
        page.get_by_role("link", name=view).press("Enter")
        expect(page.get_by_text(advice)).to_be_visible()


def test_no_script_uses_an_html_sink():
    scripts = list(Path(turnsense.server.__file__).with_name("page").rglob("*.js"))
    html_sinks = re.compile(r"(inner|outer|Adjacent|set)HTML|document\.write|DOMParser|ContextualFragment")
    assert scripts
    assert [path.name for path in scripts if html_sinks.search(path.read_text("utf-8"))] == []


def test_pasted_lines_are_appended_and_survive_a_reload(open_page, tiny_model):
    page = open_page(create_app(tiny_model))
    type_turns(page, "hello")
    page.get_by_label("Next turn").evaluate(
        """(input) => {
          const clipboardData = new DataTransfer();
          clipboardData.setData("text/plain", "agent: How can I help?\\nuser: My balance");
          input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
        }"""
    )
    texts = ["hello", "How can I help?", "My balance"]
    expect(page.locator(".text")).to_have_text(texts)
    page.keyboard.insert_text("unsent")
    page.reload()
    expect(page.locator(".text")).to_have_text(texts)
    expect(page.get_by_label("Next turn")).to_have_value("unsent")


def test_all_dropped_files_and_directories_are_read(open_page, tiny_model, tmp_path):
    (tmp_path / "calls/march").mkdir(parents=True)
    for name in ("a.txt", "b.txt", "calls/c.txt", "calls/march/d.txt", "calls/.DS_Store"):
        (tmp_path / name).write_text("user: hello\nagent: hi")
    page = open_page(create_app(tiny_model))
    expect(page.get_by_label("Next turn")).to_be_focused()
    drop_paths(page, tmp_path / "a.txt", tmp_path / "b.txt", tmp_path / "calls")
    expect(page.locator("header option")).to_have_text(["1 of 4: a", "2 of 4: b", "3 of 4: c", "4 of 4: d"])
    expect(page.locator("#alerts")).to_be_empty()


def test_columns_and_roles_can_be_overridden(open_page, tiny_model):
    page = open_page(create_app(tiny_model))
    drop_files(page, {"call.csv": "caller_name,text,edited\nKim,helo,hello\nLou,hi thre,hi there\n"})
    page.get_by_role("button", name="Columns").click()
    page.get_by_label("Text", exact=True).fill("edited")
    page.get_by_role("dialog").get_by_label("Speaker").fill("caller_name")
    page.keyboard.press("Enter")
    expect(page.locator(".text")).to_have_text(["hello", "hi there"])
    expect(page.locator("header option")).to_have_count(1)
    for role in ("agent", "user"):
        page.get_by_label("Role of Kim").select_option(role)
        expect(page.locator(".speaker small").first).to_have_text(role)


def test_entities_rejected_values_intents_labels_and_new_columns_are_shown(
    open_page, tiny_model, monkeypatch
):
    turn = Turn(
        "not Ana, and $40",
        "user",
        intent="pay",
        confidence=0.9,
        intents=["pay", "ask"],
        rejected_slots=[Slot("payee", 4, 7)],
        extra={"tone": "calm"},
    )
    monkeypatch.setattr(
        status,
        "get_columns",
        lambda is_dialogue_level=False: [] if is_dialogue_level else [Column("tone", "Tone")],
    )
    monkeypatch.setattr(tiny_model, "tag", lambda *_, **__: [Dialogue([turn], labels={"reason": "payment"})])
    page = open_page(create_app(tiny_model))
    type_turns(page, turn.text)
    expect(page.locator(".turn .chip").last).to_have_text("Tone: calm")
    expect(page.locator("mark.rejected")).to_have_text("Ana")
    expect(page.locator(".turn .chip.intent")).to_contain_text(["pay", "ask"])
    expect(page.get_by_role("region", name="Labels")).to_contain_text("payment")
    expect(page.get_by_role("region", name="Entities")).to_contain_text("money$40")


def test_redaction_switch_hides_and_restores_personal_data(open_page, tiny_model):
    page = open_page(create_app(tiny_model))
    type_turns(page, "mail kim@example.org")
    page.get_by_label("Redact").check()
    expect(page.locator(".text")).to_have_text("mail [EMAIL_1]")
    expect(page.locator("main")).not_to_contain_text("example.org")
    page.get_by_label("Redact").uncheck()
    expect(page.locator(".text")).to_have_text("mail kim@example.org")
