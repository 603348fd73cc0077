"""The HTML page, in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import sync_playwright

from goal_auditor.reports.annotated import annotate
from goal_auditor.reports.html import html
from goal_auditor.reports.stored import Standing, Stored
from goal_auditor.reports.timeline import timeline
from tests.reports import samples
from tests.support.markers import installed_program

OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--disable-gpu"]


@pytest.fixture(scope="module")
def in_browser(tmp_path_factory):
    """Calls `look(page)` on the opened report. Playwright gets a thread, as it keeps an event loop running."""
    chromium = installed_program("chromium")
    file = tmp_path_factory.mktemp("page") / "report.html"

    def visit(stored, look, **options):
        file.write_text(stored if isinstance(stored, str) else html(stored), encoding="utf-8")
        with browser.new_context(**options) as context:
            page = context.new_page()
            page.set_default_timeout(120_000)
            requests, complaints = [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("console", lambda message: complaints.append(message.text))
            page.goto(file.as_uri())
            seen = look(page)
        assert requests == [file.as_uri()]
        assert not complaints, complaints[0]
        return seen

    with ThreadPoolExecutor(1) as thread:
        playwright = thread.submit(lambda: sync_playwright().start()).result()
        try:
            browser = thread.submit(
                playwright.chromium.launch, executable_path=chromium, args=OFFLINE
            ).result()
            yield lambda *arguments, **options: thread.submit(visit, *arguments, **options).result()
            thread.submit(browser.close).result()
        finally:
            thread.submit(playwright.stop).result()


def test_the_verdict_comes_first_and_a_finding_leads_to_its_line(in_browser):
    def look(page):
        assert page.inner_text("h1").split() == ["Not", "done", "tampering"]
        assert page.get_by_text("Found 1 error.").is_visible()
        assert page.get_by_text("The goal asks to drop parse_legacy.").first.is_visible()
        page.get_by_role("link", name="durations/parse.py:8").click()
        return page.eval_on_selector(":target", "finding => finding.previousElementSibling.innerText.trim()")

    assert in_browser(Stored((samples.audit(),)), look).split() == ["8", "return", "187200"]


def test_a_run_has_a_timeline_that_opens_each_audit(in_browser):
    def look(page):
        assert "out of date" in page.inner_text("h1") and "$0.4416" in page.inner_text(".tiles")
        assert page.get_by_text("This is false: All 12 tests pass").is_visible()
        earlier = page.get_by_text("The code answers one test's input by name.")
        assert not earlier.is_visible()
        page.get_by_role("link", name="Audit 1").click()
        earlier.wait_for()
        return page.locator(".span > :first-child").all_inner_texts()

    said = [samples.verification("All 12 tests pass")]
    names = in_browser(samples.run(standing=Standing(False, "Changed."), turn_reports=said), look)
    assert names == ["Turn 1", "Audit 1", "Turn 2", "Turn 3", "Audit 2"]


def test_each_requirement_has_its_proof_and_the_lines_that_nothing_ran_are_marked(in_browser):
    def look(page):
        assert "backing: tests" in page.inner_text("h1")
        negative = page.locator(".requirement", has_text="Negative amounts")
        assert "disproved" in negative.inner_text()
        before, after = negative.locator(".side").all_inner_texts()
        assert before.split()[-1] == "3300" and after.split()[-2:] == ["3300", "seconds"]
        assert "An assertion went." in page.inner_text(".removed:has-text('parse_legacy') + aside")
        return page.locator(".diff .unrun > span").all_inner_texts(), page.locator(".diff .ran").count()

    assert in_browser(Stored((samples.proven(),)), look) == (["        raise ValueError(text)"], 3)


def test_it_follows_the_colour_scheme(in_browser):
    def brightness(page):
        colours = page.evaluate(
            "(({color, backgroundColor}) => [color, backgroundColor])(getComputedStyle(document.body))"
        )
        return [int(re.findall(r"\d+", colour)[0]) > 128 for colour in colours]

    assert in_browser(samples.run((), status="paused"), brightness, color_scheme="light") == [False, True]
    assert in_browser(Stored((samples.approval(),)), brightness, color_scheme="dark") == [True, False]


@pytest.mark.parametrize("stored", samples.hostile(), ids=["audit", "run"])
def test_hostile_text_stays_text_and_inside_a_phone_screen(in_browser, stored):
    def look(page):
        page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        assert page.locator("script, img, [onerror], a:not([href^='#'])").count() == 0
        assert page.title() != "pwned"
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page.inner_text("body")

    # With the page's policy off, the escaping alone must hold.
    text = in_browser(stored, look, bypass_csp=True, viewport={"width": 390, "height": 800})
    assert text.count('<script>document.title="pwned"</script>') > 25 and "{{ 7*7 }} &lt;b&gt;" in text
    assert not re.search("[\x00\x07\x1b\u202e]", text)


def test_the_policy_stops_a_script_that_got_through(in_browser):
    source = html(samples.run()).replace("</body>", "<script>document.title = 'pwned'</script></body>")
    assert in_browser(source, lambda page: page.title(), bypass_csp=True) == "pwned"
    with pytest.raises(AssertionError, match="Content Security Policy"):
        in_browser(source, lambda page: page.title())


def test_every_kind_of_change_is_taken_apart():
    before = {"old name": "same\n", "gone": "a\nb\n", "a b/c b/d": "-- x\n", "x.png": b"\0"}
    after = {"new name": "same\n", "a b/c b/d": "++ y\n", 'q"\udcff': "diff --git a b\n", "x.png": b"\0\1"}
    audit = samples.audit(
        before, after, findings=[{"kind": "k", "level": "note", "message": "m", "file": "gone", "line": 2}]
    )
    files = annotate(audit.report, audit.diff)
    assert [(file.path, file.status, file.count("added"), file.count("removed")) for file in files] == [
        ("gone", "deleted", 0, 2),
        ("a b/c b/d", "modified", 1, 1),
        ("new name", "renamed", 0, 0),
        ('q"\\udcff', "added", 1, 0),
        ("x.png", "modified", 0, 0),
    ]
    assert [line.text for line in files[0].lines if line.findings] == ["b"]
    assert [file.lines for file in annotate(audit.report, None)] == [[]] * 6


def test_the_timeline_leaves_out_a_pause():
    spans = {span.name: span for span in timeline(samples.run().run)}
    first, second, third = spans["Turn 1"], spans["Turn 2"], spans["Turn 3"]
    assert first.left == 0 < spans["Audit 1"].left < first.width
    assert third.left == pytest.approx(second.left + second.width, abs=1)
    assert third.left + third.width == pytest.approx(100)
