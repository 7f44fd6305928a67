"""A real browser, and in-process servers on free loopback ports."""

import shutil
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest
import uvicorn

import turnsense
from turnsense.labelling import annotation_queue
from turnsense.labelling import project as project_module
from turnsense.labelling.project import AnnotationProject
from turnsense.server.app import create_app
from turnsense.server.routes.label import create_label_router

_TIMEOUT_MILLISECONDS = 60_000  # only a failing test waits this long


@pytest.fixture(scope="module")
def browser():
    """Module-scoped, because Playwright's event loop would conflict with other modules' tests."""
    from playwright.sync_api import expect, sync_playwright

    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not executable:
        pytest.skip("The page's tests need chromium on PATH.")
    expect.set_options(timeout=_TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        # Painting dominates the cost of these tests, so the viewport is small.
        yield chromium.new_context(viewport={"width": 960, "height": 540}, reduced_motion="reduce")


@contextmanager
def _start_server(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join(30)


@pytest.fixture
def open_page(browser):
    """Open an application or a URL in a new tab. A script error or an external request fails the test."""
    errors = []
    with ExitStack() as stack:

        def open_tab(app, fragment=""):
            url = app if isinstance(app, str) else stack.enter_context(_start_server(app))
            page = stack.enter_context(browser.new_page())
            page.set_default_timeout(_TIMEOUT_MILLISECONDS)
            page.on("pageerror", errors.append)
            page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
            page.on(
                "request",
                lambda request: request.url.startswith(url.split("#")[0]) or errors.append(request.url),
            )
            page.goto(url + fragment)
            return page

        yield open_tab
    assert not errors


@pytest.fixture
def disconnect_server():
    """Make a page's requests fail. `page.route` can miss the first request after it is installed."""

    @contextmanager
    def stub_fetch(page):
        page.evaluate(
            "() => { window.realFetch = fetch; window.fetch = () => Promise.reject(new TypeError()) }"
        )
        yield
        page.evaluate("() => { window.fetch = window.realFetch }")

    return stub_fetch


@pytest.fixture
def label_path(tmp_path):
    return tmp_path / "labels.jsonl"


@pytest.fixture
def open_label_view(open_page, label_path, monkeypatch, tiny_model):
    """Open the Label view on `dialogues`, unranked. `predictions` are tagged copies that stub the model."""
    projects = []

    def open_project(dialogues, *, predictions=(), index=None, **options):
        monkeypatch.setattr(annotation_queue, "suggest", lambda *_, **__: dialogues)
        if predictions:
            by_text = {dialogue.turns[0].text: dialogue for dialogue in predictions}
            monkeypatch.setattr(project_module, "predict_labels", lambda _, item: by_text[item.turns[0].text])
            options.setdefault("model", tiny_model)
        projects.append(project := AnnotationProject(dialogues, label_path, **options))
        app = create_app(project.get_active_model(), index=index, routers=[create_label_router(project)])
        project.models.on_change = app.state.service.set_model
        page = open_page(app, "#label")
        page.wait_for_selector(".turn:focus")
        return page

    yield open_project
    for project in projects:
        project.close()


@pytest.fixture
def stub_training(monkeypatch):
    """Make training run until it is stopped, without a subprocess."""
    from turnsense.labelling.retraining import RetrainingProcess
    from turnsense.labelling.views import TrainingStatus

    monkeypatch.setattr(
        RetrainingProcess, "start", lambda self, _: setattr(self, "status", TrainingStatus(True))
    )
    monkeypatch.setattr(RetrainingProcess, "stop", lambda self: setattr(self, "status", TrainingStatus()))


@pytest.fixture
def read_saved(label_path):
    """Return the label file's dialogues, once the page reports that they are saved."""

    def read_labels(page):
        page.wait_for_selector(".saving.saved", state="attached")
        return list(turnsense.read(label_path))

    return read_labels


@pytest.fixture(scope="session")
def markup():
    return '<img src=x onerror="document.title=1"><b>bold</b></p><script>document.title=2</script> &amp;'
