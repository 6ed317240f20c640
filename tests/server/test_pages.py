"""Tests the question page and the API reference in headless Chromium, with a fake model."""

import pytest

from headhunter_tf.config.http_server import API_KEY_VARIABLE

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.slow

QUIZ = "question,A,B,answer\nWhich one?,hotels,fines,B\nWho founded it?,,,Ada Quill\n"


@pytest.fixture
def open_page(browser):
    """Yields a function that opens a URL. Teardown asserts that the page raised no error and used no other origin."""
    page, errors, requested_urls, origins = browser.new_page(), [], [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "status of 4" in message.text or errors.append(message.text))
    page.on("request", lambda request: requested_urls.append(request.url.removeprefix("blob:")))

    def open_url(client, path="/"):
        origins.append(client.url + "/")
        page.goto(client.url + path)
        return page

    yield open_url
    page.close()
    assert (errors, [url for url in requested_urls if not url.startswith(tuple(origins))]) == ([], [])


def ask_question(page, text):
    page.get_by_label("Question", exact=True).fill(text)
    page.get_by_label("Question", exact=True).press("Enter")


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.mark.parametrize("width", [320, 1200])
def test_multiple_choice_question_works_by_keyboard(client, open_page, width):
    page = open_page(client)
    page.set_viewport_size({"width": width, "height": 700})
    expect(page.get_by_label("Question", exact=True)).to_be_focused()
    page.keyboard.type("Which expense is not reimbursed?")
    page.keyboard.press("Tab")
    page.keyboard.type("hotels\n\nfines\n")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".probability")).to_have_text(["10.0%", "90.0%"])
    expect(page.locator(".evidence mark")).to_have_text("Fines are not.")
    expect(page.locator(".evidence .source")).to_have_text("travel.md:5")
    assert not has_horizontal_overflow(page)


def test_open_question_shows_span_or_not_found(client, open_page):
    page = open_page(client)
    ask_question(page, "Who founded it?")
    expect(page.locator("mark")).to_have_text("Ada Quill")
    expect(page.locator(".evidence").locator(".headings, .source")).to_have_text(["History", "history.md:3"])
    ask_question(page, text := "<img src=x onerror=alert(1)> Who sings?")
    expect(page.locator("article")).to_contain_text("not found in the corpus")
    expect(page.locator("article h2")).to_have_text(text)


def test_error_message_is_shown(client, open_page):
    page = open_page(client)
    page.get_by_label("Options").fill("only one")
    ask_question(page, "Which?")
    expect(page.get_by_role("status")).to_contain_text("at least 2 options")


def test_dropped_quiz_shows_report_that_can_be_saved(client, open_page):
    page = open_page(client)
    script = "text => { const data = new DataTransfer(); data.items.add(new File([text], 'my.quiz.CSV')); return data }"
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(script, QUIZ)})
    expect(page.frame_locator("iframe").locator("article h2")).to_have_text(["Which one?", "Who founded it?"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Save the report").press("Enter")
    assert "<title>Headhunter report</title>" in download.value.path().read_text()


def test_page_works_with_api_key(start_fake_server, open_page, monkeypatch):
    expect(open_page(start_fake_server()).get_by_label("API key")).to_be_hidden()
    monkeypatch.setenv(API_KEY_VARIABLE, "secret")
    page = open_page(start_fake_server())
    ask_question(page, "Who founded it?")
    expect(page.get_by_role("status")).to_contain_text("API key")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("secret\n")
    expect(page.locator("mark")).to_have_text("Ada Quill")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").press("Enter")
    chooser.value.set_files({"name": "quiz.csv", "mimeType": "text/csv", "buffer": QUIZ.encode()})
    expect(page.frame_locator("iframe").locator("#match-count")).to_have_text("2 of 2")


def test_api_reference_lists_routes_and_fields(client, open_page):
    page = open_page(client, "/docs")
    page.set_viewport_size({"width": 320, "height": 700})
    expect(page.locator("article").first).to_contain_text("POST /v1/ask")
    expect(page.locator("#reference")).to_contain_text("Omit them to ask an open question.")
    assert not has_horizontal_overflow(page)
