from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from turnsense import Dialogue, Finding, Slot, Turn
from turnsense.explore.index import Index
from turnsense.labelling.discovery import DiscoveredGroup, GroupDiscovery, GroupMember

TAGGED_CALL = Dialogue(
    [
        Turn(
            "send 40 to Ana", "Kim", speaker_role="user", intent="send_money", slots=[Slot("payee", 11, 14)]
        ),
        Turn("Any fever?", "agent"),
        Turn(
            "No.", "Kim", findings=[Finding("fever", status) for status in ("absent", "present", "uncertain")]
        ),
    ],
    labels={"reason": "payment"},
)


def test_no_view_has_a_serious_violation_in_either_colour_scheme(
    open_label_view, tiny_model, tmp_path, monkeypatch
):
    call, index = Dialogue(TAGGED_CALL.unlabelled().turns, "call"), Index(tmp_path / "index", create=True)
    index.add([call], model=tiny_model)
    groups = [DiscoveredGroup("pay", [GroupMember("key", [0], "send 40")], 1, ["send"])]
    monkeypatch.setattr(GroupDiscovery, "_discover_groups", lambda *_: groups)
    page, violations = open_label_view([call], predictions=[TAGGED_CALL], index=index), []

    def check_view(selector):
        expect(page.locator(selector).first).to_be_visible()
        for colour_scheme in ("light", "dark"):
            page.emulate_media(color_scheme=colour_scheme)
            violations.extend(
                (selector, colour_scheme, violation["id"], violation["nodes"][0]["html"])
                for violation in Axe().run(page).response["violations"]
                if violation["impact"] in ("serious", "critical")
            )

    check_view("#label mark")
    page.keyboard.press("i")
    check_view("dialog")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Try").click()
    page.get_by_label("Next turn").fill("send 40 to Ana tomorrow")
    page.keyboard.press("Enter")
    check_view("#try .entity")
    page.get_by_role("link", name="Discover").click()
    page.get_by_role("button", name="Find groups").click()
    check_view("#discover article")
    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").fill("Ana")
    page.keyboard.press("Enter")
    check_view("#search article")
    assert violations == []
