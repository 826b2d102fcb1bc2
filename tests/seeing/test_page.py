"""The web page in Chromium, and who may see it."""

from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import sync_playwright

from nodesmith.sandbox import fixtures, scenes
from tests.support import migrating
from tests.support.draining import PROTECTED, SATURDAY, app, configure, pool
from tests.support.fleets import sample
from tests.support.in_process import asked, command
from tests.support.installed import chromium
from tests.support.objects import only_size
from tests.support.worlds import run_pods, wait

HOSTILE = '<img src="http://127.0.0.1:1/x" onerror="document.title=1">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FROM_A_BROWSER = {"authorization": "", "accept": "text/html"}


@pytest.fixture
def page():
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium(), args=QUIET) as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.asked_for, page.complaints = [], []
        page.on("request", lambda request: page.asked_for.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        yield page


@pytest.mark.usefixtures("sampling")
def test_a_browser_signs_in_and_sees_the_fleet_as_the_file_has_it(real, page, tmp_path):
    migrating.prepare(real)
    migrating.Migration(real, to="fixed").finish()
    configure(real, maintenance=SATURDAY)
    real.kubectl.apply(pool(only_size("D8s_v5")), app("web", 2, "2", PROTECTED))
    real.kubectl.apply(app("odd", nodeSelector={"tier": "none"}))
    run_pods(real, 2)
    wait(
        real,
        lambda: [
            n for n in asked(real, "report")["clusters"][0]["nodes"] if n["pods"] and n["reason"]
        ],
    )
    wait(real, lambda: asked(real, "report")["periods"])

    page.goto(f"{real.app_url}/api/report?days=7")
    page.wait_for_selector("#fleet")
    assert page.url == f"{real.app_url}/api/report?days=7"
    assert page.inner_text("#cost") == f"${(0.192 + 0.384) * 730:.0f}"
    row = page.locator("table.nodes tr", has_text="D8s_v5")
    bar, filled = (
        row.locator(part).bounding_box()["width"] for part in ("svg.cpu", "svg.cpu rect")
    )
    assert filled / bar == pytest.approx(4.31 / 7.82, abs=0.01)
    assert "karpenter.sh/do-not-disrupt" in row.inner_text()
    assert "tier" in page.inner_text("table.pending")
    assert page.locator("table.windows tr", has_text="05:00").count() == 3
    assert "succeeded" in page.inner_text("table.migrations")
    assert page.locator("svg.chart path.cost").get_attribute("d")
    tables, signing_in = page.locator("table.nodes").all_inner_texts(), len(page.asked_for)

    page.reload()
    command(real, "report", "--to", file := tmp_path / "report.html")
    page.goto(file.as_uri())
    assert page.locator("table.nodes").all_inner_texts() == tables
    assert page.asked_for[signing_in:] == [f"{real.app_url}/api/report?days=7", file.as_uri()]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.complaints == []


def test_users_text_stays_text(sim):
    scenes.add_pool(sim, "old", "D4s_v5", 1)
    sim.kubectl.apply(fixtures.deployment(HOSTILE, 1, nodeSelector={"tier": HOSTILE}))
    sample(sim, 3)
    reply = sim.ask("GET", "report")
    assert "&lt;img" in reply.body
    assert "<img" not in reply.body
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")


def test_the_page_of_an_app_with_no_cluster_or_no_sample_says_so(sim):
    assert "has not run yet" in sim.ask("GET", "report").body
    command(sim, "disconnect", "demo", "-y")
    assert "No cluster is connected" in sim.ask("GET", "report").body
    assert [sim.ask("GET", f"report?{q}").status for q in ("days=0", "days=x", "cluster=x")] == [
        400,
        400,
        404,
    ]


def test_a_cookie_needs_this_browsers_nonce_and_a_role_and_opens_only_the_page(sim):
    assert sim.ask("GET", "report", authorization="").status == 401
    sent = sim.ask("GET", "report", **FROM_A_BROWSER)
    nonce = dict(parse_qsl(urlsplit(sent.headers["Location"]).query))["nonce"]
    own = sent.headers["Set-Cookie"].partition(";")[0]

    def come_back(token, cookie=own):
        form = urlencode({"id_token": token, "state": "//elsewhere\r\nX: y"}).encode()
        return sim.ask("POST", "report", form, authorization="", cookie=cookie)

    good = sim.tenant.token(nonce=nonce)
    assert come_back(good, cookie="").status == come_back(good[:-4]).status == 401
    assert come_back(sim.tenant.token(nonce="other")).status == 401
    assert come_back(sim.tenant.token(), cookie="nodesmith-nonce=").status == 401
    assert come_back(sim.tenant.token([], nonce=nonce)).status == 403
    back = come_back(good)
    assert back.headers["Location"] == "http://127.0.0.1/api/report"
    assert "HttpOnly" in back.headers["Set-Cookie"]
    session = back.headers["Set-Cookie"].partition(";")[0]
    assert sim.ask("GET", "report", cookie=session, **FROM_A_BROWSER).status == 200
    assert sim.ask("GET", "migrations", cookie=session, **FROM_A_BROWSER).status == 401
    assert sim.ask("GET", "migrations", authorization=f"Bearer {good}").status == 401
    sim.clock.sleep(3 * 3600)
    assert sim.ask("GET", "report", cookie=session, **FROM_A_BROWSER).status == 302
