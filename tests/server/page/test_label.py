from msgspec import UNSET
from playwright.sync_api import expect

import turnsense
from turnsense import Dialogue, Evidence, Finding, Slot, Turn
from turnsense.dialogue import Attribute
from turnsense.labelling.discovery import DiscoveredGroup, GroupDiscovery, GroupMember


def create_dialogue(*texts):
    return Dialogue([Turn(text, ("user", "agent")[index % 2]) for index, text in enumerate(texts)])


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def pick_options(page, keys, *names):
    press_keys(page, keys)
    for name in names:
        page.keyboard.insert_text(name)
        press_keys(page, "Enter")


def get_intents(dialogues):
    return [[turn.intent for turn in dialogue.turns] for dialogue in dialogues]


def start_drag(page, paragraph, start, end):
    """Press the mouse at the UTF-16 offset `start` of an unmarked `paragraph`, and move it to `end`."""
    box = paragraph.evaluate(
        """(paragraph, [start, end]) => {
          const range = new Range();
          range.setStart(paragraph.firstChild, start);
          range.setEnd(paragraph.firstChild, end);
          return range.getBoundingClientRect().toJSON();
        }""",
        [start, end],
    )
    page.mouse.move(box["left"] + 1, box["top"] + 5)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, box["top"] + 5)
    return box


TAGGED_TRANSFER = Dialogue(
    [
        Turn(
            "I want to send money to Nadia",
            "user",
            intent="send_money",
            confidence=0.9,
            slots=[Slot("payee", 24, 29)],
        ),
        Turn("How much?", "agent"),
        Turn("85", "user", intent="send_money", confidence=0.8, slots=[Slot("amount", 0, 2, confidence=0.9)]),
        Turn("Done.", "agent"),
        Turn("thanks", "user", intent="send_money", confidence=0.7, slots=[]),
    ]
)
TAGGED_VISIT = Dialogue(
    [
        Turn("Any fever or chills?", "Dr. Lee", speaker_role="doctor"),
        Turn(
            "No, I don't.",
            "Sam",
            speaker_role="patient",
            findings=[
                Finding("fever", "absent", 0.9, [Evidence(0, 4, 9), Evidence(1)]),
                Finding("chills", "absent", 0.9),
            ],
        ),
        Turn("Anything else?", "Dr. Lee", speaker_role="doctor"),
        Turn("Hiccups since Monday", "Sam", speaker_role="patient", findings=[]),
    ]
)
TRANSFER, VISIT, FLIGHT = (
    TAGGED_TRANSFER.unlabelled(),
    TAGGED_VISIT.unlabelled(),
    create_dialogue("🙂🙂 fly to Oslo"),
)


def test_confirm_edit_undo_and_redo(open_label_view, read_saved):
    page = open_label_view([TRANSFER, FLIGHT], predictions=[TAGGED_TRANSFER, FLIGHT])
    expect(page.locator("mark.suggested")).to_have_text(["Nadia", "85"])

    press_keys(page, "Enter")
    pick_options(page, "i", "send")  # a prefix of the existing send_money
    first, _, second, _, third = read_saved(page)[0].turns
    assert (first.intent, first.confidence, first.slots) == ("send_money", None, [Slot("payee", 24, 29)])
    assert (second.intent, second.slots, third) == ("send", None, TRANSFER.turns[4])
    expect(page.locator("mark.suggested")).to_have_text(["85"])

    press_keys(page, "n")
    expect(page.locator(".text")).to_have_text(["🙂🙂 fly to Oslo"])
    press_keys(page, "i c h Tab Enter")
    assert get_intents(read_saved(page))[1] == ["check_balance"]

    press_keys(page, "u u")
    expect(page.locator(".turn:focus .text")).to_have_text("85")
    assert get_intents(read_saved(page)) == [["send_money", *[UNSET] * 4]]
    page.get_by_role("button", name="Redo").click()
    assert read_saved(page)[0].turns[2].intent == "send"


def test_spans_count_code_points_and_snap_to_words(open_label_view, read_saved):
    page = open_label_view(
        [create_dialogue("🙂🙂 fly to New York", "我想明天去成都 by train", "🙂🙂 from Oslo")]
    )

    press_keys(page, "ArrowLeft Shift+ArrowLeft")
    expect(page.locator(".cursor")).to_have_text("New York")
    pick_options(page, "s", "city.to")
    press_keys(page, "ArrowDown l ArrowRight ArrowRight ArrowRight Shift+ArrowRight")
    pick_options(page, "s", "day")
    press_keys(page, "l")
    start_drag(page, page.locator(".text").last, 11, 13)  # "sl" of "Oslo"
    page.mouse.up()
    pick_options(page, "", "origin")

    expect(page.locator("mark")).to_have_text(["New York", "明天", "Oslo"])
    slots = [[Slot("city", 10, 18, role="to")], [Slot("day", 2, 4)], [Slot("origin", 8, 12)]]
    assert [turn.slots for turn in read_saved(page)[0].turns] == slots

    press_keys(page, "ArrowLeft Delete")
    page.locator("mark").nth(1).click()
    pick_options(page, "", "remove")
    assert [turn.slots for turn in read_saved(page)[0].turns] == [slots[0], [], []]


def test_findings_keep_evidence_and_status_and_inferred_roles_are_not_saved(
    open_label_view, read_saved, tiny_findings_model
):
    page = open_label_view([VISIT], predictions=[TAGGED_VISIT], model=tiny_findings_model)
    expect(page.locator(".turn:focus .chip.suggested")).to_have_text(["fever absent", "chills absent"])

    press_keys(page, "Enter ArrowRight")
    pick_options(page, "f", "hiccups", "present")
    pick_options(page, "ArrowLeft Shift+ArrowLeft e", "hiccups", "onset")
    pick_options(page, "Home ArrowLeft ArrowLeft e", "chills", "evidence")
    page.get_by_role("button", name="fever absent").click()
    expect(page.get_by_role("option", selected=True)).to_have_text("absent")
    press_keys(page, "Enter")

    turns = read_saved(page)[0].turns
    assert turns[1].findings == [
        Finding("fever", "absent", evidence=[Evidence(0, 4, 9), Evidence(1)]),
        Finding("chills", "absent", evidence=[Evidence(0, 13, 19)]),
    ]
    assert turns[3].findings == [
        Finding("hiccups", "present", evidence=[Evidence(3, 0, 7)], attributes=[Attribute("onset", 3, 8, 20)])
    ]
    assert [turn.speaker_role for turn in turns] == [None] * 4
    page.get_by_role("button", name="Confirm roles").click()
    assert [turn.speaker_role for turn in read_saved(page)[0].turns] == ["doctor", "patient"] * 2


def test_several_intents_state_and_dialogue_labels_are_edited_and_renamed(open_label_view, read_saved):
    page = open_label_view([TRANSFER], predictions=[TAGGED_TRANSFER])
    pick_options(page, "m", "greet")
    pick_options(page, "d", "reason", "Payment")
    pick_options(page, "t", "sentiment", "calm")
    press_keys(page, "v")
    page.get_by_label("payee").fill("Nadia")
    press_keys(page, "Enter")
    (dialogue,) = read_saved(page)
    turn = dialogue.turns[0]
    assert (turn.intents, turn.state) == (["send_money", "greet"], {"payee": "Nadia"})
    assert (dialogue.labels, turn.labels) == ({"reason": "Payment"}, {"sentiment": "calm"})

    def rename_label(old_name, new_name):
        page.get_by_role("button", name="Labels", exact=True).click()
        page.get_by_role("option", name=old_name).click()
        page.get_by_label("New name").fill(new_name)
        press_keys(page, "Enter")

    rename_label("Payment", "payment")
    expect(page.locator(".dialogue-labels .chip").first).to_have_text("reason: payment")
    rename_label("greet", "send_money")
    page.get_by_role("button", name="Merge").click()
    expect(page.locator(".turn").first.locator(".chip.intent")).to_have_text(["send_money"])
    assert read_saved(page)[0].turns[0].intents == ["send_money"]


def test_markup_in_a_transcript_or_a_name_stays_text(open_label_view, read_saved, markup):
    page = open_label_view([Dialogue([Turn(markup, markup)], markup)])
    pick_options(page, "i", markup)
    pick_options(page, "ArrowRight s", markup)

    assert get_intents(read_saved(page)) == [[markup]]
    for selector in (".editor h2", ".text", ".speaker", ".chip.intent", ".lists .one-line >> nth=0"):
        expect(page.locator(selector)).to_have_text(markup)
    assert page.locator(".editor .scroll").evaluate("body => body.scrollWidth <= body.clientWidth")
    press_keys(page, "i")
    expect(page.get_by_role("option").first).to_have_text(markup)
    assert page.locator("main img, main script, main b, dialog img").count() == 0


def test_conflict_between_tabs_is_shown_until_dismissed(open_label_view, open_page, read_saved):
    first_tab = open_label_view([TRANSFER])
    second_tab = open_page(first_tab.url)
    second_tab.wait_for_selector(".turn:focus")
    press_keys(second_tab, "i")
    pick_options(first_tab, "i", "pay")
    read_saved(first_tab)

    pick_options(second_tab, "", "lend")
    expect(second_tab.locator(".chip.intent")).to_have_text(["pay"])
    pick_options(second_tab, "End i", "thank")
    read_saved(second_tab)
    banner = second_tab.get_by_role("alert")
    expect(banner).to_contain_text("changed elsewhere")
    banner_box = banner.bounding_box()
    assert banner_box["y"] + banner_box["height"] <= second_tab.locator("main").bounding_box()["y"]
    banner.get_by_role("button", name="Dismiss").click()
    expect(second_tab.locator("#alerts")).to_be_empty()

    pick_options(first_tab, "ArrowDown ArrowDown i", "pay")
    assert get_intents(read_saved(first_tab)) == [["pay", UNSET, "pay", UNSET, "thank"]]


def test_edits_are_retried_while_the_server_is_unreachable(
    open_label_view, read_saved, label_path, disconnect_server
):
    page = open_label_view([TRANSFER], predictions=[TAGGED_TRANSFER])
    with disconnect_server(page):
        press_keys(page, "Enter Enter")
        expect(page.locator(".saving")).to_have_text("Not saved. Trying again…")
        assert not label_path.exists()

    assert get_intents(read_saved(page)) == [["send_money", UNSET, "send_money", UNSET, UNSET]]
    press_keys(page, "Enter Enter")
    expect(page.get_by_role("heading", name="Nothing is left to do")).to_be_visible()


def test_enter_and_dragging_keep_working_during_training(open_label_view, read_saved, stub_training):
    page = open_label_view([TRANSFER], predictions=[TAGGED_TRANSFER])
    press_keys(page, "Enter")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    press_keys(page, "Enter")
    assert read_saved(page)[0].turns[2].intent == "send_money"

    box = start_drag(page, page.locator(".text").first, 2, 6)
    for _ in range(2):  # the second poll starts after the first has been rendered
        with page.expect_response("**/label"):
            pass
    page.mouse.move(box["right"] + 12, box["top"] + 5)
    page.mouse.up()
    pick_options(page, "", "verb")
    assert read_saved(page)[0].turns[0].slots[0] == Slot("verb", 2, 9)
    expect(page.get_by_role("progressbar")).to_be_visible()


def test_review_list_opens_the_turn_that_the_model_disputes(open_label_view):
    labelled = Dialogue(
        [*TRANSFER.turns[:2], Turn("85", "user", intent="greet"), *TRANSFER.turns[3:]], "disputed"
    )
    page = open_label_view([FLIGHT, labelled], predictions=[TAGGED_TRANSFER, FLIGHT])
    page.get_by_role("radio", name="Review").check()
    page.get_by_role("button", name="disputed").click()
    expect(page.locator(".turn:focus .note")).to_have_text("The model predicts send_money")


def test_discovered_groups_become_labels_and_a_scored_model(
    open_label_view, label_path, tiny_encoder, monkeypatch
):

    texts = [
        f"{request} {number}"
        for request in ("pay bill", "settle invoice", "lost card")
        for number in range(5)
    ]

    def group_by_first_word(_, dialogues):
        groups = {}
        for key, dialogue in dialogues.items():
            name = (text := dialogue.turns[0].text).split()[0]
            groups.setdefault(name, DiscoveredGroup(name, [], 5)).members.append(GroupMember(key, [0], text))
        return [groups[name] for name in ("pay", "settle", "lost")]

    monkeypatch.setattr(GroupDiscovery, "_discover_groups", group_by_first_word)
    page = open_label_view([create_dialogue(text) for text in texts], encoder=str(tiny_encoder))
    page.get_by_role("link", name="Discover").click()
    page.get_by_role("button", name="Find groups").click()
    cards = page.get_by_role("article")
    cards.nth(1).get_by_role("button", name="Merge").click()
    pick_options(page, "", "pay")
    page.get_by_label("lost card 4").check()
    cards.nth(1).get_by_role("button", name="Move selected").click()
    pick_options(page, "", "stolen")
    cards.first.get_by_label("Group name").fill("pay_bill")
    page.get_by_role("button", name="Save as labels and train").click()

    expect(page.get_by_role("radio", name="Round 1")).to_be_checked(timeout=600_000)
    intents = {dialogue.turns[0].text: dialogue.turns[0].intent for dialogue in turnsense.read(label_path)}
    assert [intents[text] for text in texts] == ["pay_bill"] * 10 + ["lost"] * 4 + ["stolen"]
    expect(page.get_by_text("of 3 held-out conversations")).to_be_visible()
    expect(page.locator(".scores td").first).to_contain_text(".")
    page.get_by_role("link", name="Try").click()
    expect(page.get_by_role("heading", name="Try the model")).to_be_visible()
