import shutil

import pytest
from playwright.sync_api import sync_playwright
from report_samples import AWKWARD, LONG, evaluated, evaluated_number, with_methods

from headstart.report.page import render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on the PATH")

PLOTTED_TEXT = """[...document.querySelectorAll("svg text")].map(text => {
    const box = text.getBoundingClientRect(), plot = text.ownerSVGElement.getBoundingClientRect();
    const {a, b} = text.getScreenCTM();
    return {
        words: text.textContent,
        pixels: parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b),
        inside: box.left >= plot.left - 1 && box.right <= plot.right + 1,
    };
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=[evaluated, evaluated_number])
def report(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render(with_methods(request.param(), [*AWKWARD, LONG])), encoding="utf-8")
    return path


@pytest.mark.parametrize(("width", "media"), [(375, "screen"), (1280, "screen"), (680, "print")])
def test_the_report_reads_well(browser, report, width, media):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.emulate_media(media=media)
    page.goto(report.as_uri())

    assert requests == [report.as_uri()]
    assert page.evaluate("document.scripts.length") == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".verdict").bounding_box()["y"] < 200
    assert all(name in page.inner_text("#summary") for name in AWKWARD)
    texts = page.evaluate(PLOTTED_TEXT)
    assert set(AWKWARD) <= {text["words"] for text in texts}
    assert [text for text in texts if text["pixels"] < 10 or not text["inside"]] == []
