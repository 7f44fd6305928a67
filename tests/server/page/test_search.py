from playwright.sync_api import expect

from turnsense import Dialogue, Turn
from turnsense.explore.index import Index
from turnsense.server.app import create_app


def test_search_by_meaning_by_example_by_phrase_and_with_filters(open_page, sample_model, markup, tmp_path):
    calls = [
        Dialogue([Turn("Hello.", "agent"), Turn("🙂🙂 fly to Oslo", "user")], "flight"),
        Dialogue([Turn("I need a plane ticket to Rome", "user")], "ticket"),
        Dialogue([Turn(f"send money to Ana {markup}", "user")], markup),
    ]
    index = Index(tmp_path / "index", create=True)
    index.add(calls, model=sample_model)
    page = open_page(create_app(sample_model, index=index), "#search")
    top_hit = page.get_by_role("article").first

    page.get_by_role("searchbox").fill('"to oslo"')
    page.keyboard.press("Enter")
    expect(page.locator(".match")).to_have_text(["to ", "Oslo"])

    page.get_by_role("searchbox").fill("a flight to Oslo")
    page.keyboard.press("Enter")
    expect(top_hit.locator(".text")).to_have_text(["Hello.", "🙂🙂 fly to Oslo"])
    expect(top_hit.locator("mark")).to_have_text(["Oslo"])

    top_hit.get_by_role("button", name="More like this").press("Enter")
    expect(top_hit.get_by_role("heading")).to_have_text("ticket")

    expect(page.locator("label:has-text('Speaker') option")).to_have_count(2)
    page.get_by_label("Intent").fill("send_money")
    page.keyboard.press("Enter")
    expect(page.get_by_role("article").get_by_role("heading")).to_have_text([markup])
    expect(top_hit.locator(".text")).to_have_text(f"send money to Ana {markup}")
    assert page.locator("main img, main script, main b").count() == 0

    page.get_by_label("Speaker").fill("agent")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
