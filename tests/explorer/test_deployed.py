"""The pages as people reach them: behind nginx, set up as the guide says, and in Firefox."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest

import rather
from rather.explorer.app import MAX_BODY
from rather.explorer.serve import build
from rather.features.study.store import Store
from rather.hosting import Site
from tests import tiny
from tests.explorer.test_page import DOG, press, shows, stacked
from tests.served.real import free_port, running
from tests.study import scripted
from tests.study.test_study_page import choose

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.browser

GUIDE = Path(__file__).parents[2] / "docs/explorer.md"
# Browsers take any name under localhost for loopback, and the server takes it for a stranger.
NAME = "rather.localhost"
ASKED = urlencode({"text": DOG})


@pytest.fixture
def lm():
    return tiny.model("gpt2", "causal-lm")


@pytest.fixture
def nginx(tmp_path):
    """The public name with its port, and a function that starts nginx in front of an address."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("no nginx")
    port, probe = free_port(), free_port()
    certify = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={NAME} -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *certify.split()], cwd=tmp_path, check=True, capture_output=True)
    (server,) = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
    scratch = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")

    def start(address):
        own = server.replace("443", f"127.0.0.1:{port}").replace("http://127.0.0.1:8000", address)
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
            + "".join(f"{each}_temp_path {each}; " for each in scratch)
            + f"server {{ listen 127.0.0.1:{probe}; return 200; }} {own} }}"
        )
        command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]
        started.enter_context(running(command, f"http://127.0.0.1:{probe}"))

    with ExitStack() as started:
        yield f"{NAME}:{port}", start


def test_the_explorer_behind_nginx(nginx, served, browser, lm):
    (public, start), token = nginx, "0123456789abcdef"
    start(served(build(lm), Site(port=0, token=token, allow_hosts=[NAME], max_body=MAX_BODY)))
    page = browser.new_page(ignore_https_errors=True)
    assert page.goto(f"https://{public}/").status == 401
    page.goto(f"https://{public}/?token={token}#{ASKED}")
    shows(page, *stacked(lm, DOG, None, [None]))
    assert token not in page.url


def test_a_study_behind_nginx(nginx, served, browser, lm, tmp_path, cli, monkeypatch):
    public, start = nginx
    rather.study.create(lm, scripted.rows(100), tmp_path / "study", trials=5)

    def serve(site, app, announce):
        start(address := served(app, site))
        announce(address)

    monkeypatch.setattr(Site, "serve", serve)
    ran = cli("study", "serve", tmp_path / "study", "--port", 0, "--allow-host", public)
    link = ran.out.split()[1]
    assert link.startswith(f"https://{public}/#")
    page = browser.new_page(ignore_https_errors=True)
    page.goto(link)
    press(page, "Begin")
    choose(page, 1)
    page.locator("#send").click()
    playwright.expect(page.locator("#feedback")).to_contain_text("The model prefers")
    assert [each[:3] for each in Store(tmp_path / "study").answers()] == [(1, 1, 1)]


def test_the_explorer_in_firefox(served, lm, tmp_path):
    # Playwright drives only its own build of Firefox.
    driver = pytest.importorskip("marionette_driver")
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox")
    firefox = driver.marionette.Marionette(
        bin=path, port=free_port(), headless=True, gecko_log=str(tmp_path / "firefox.log")
    )

    def shown(selector):
        def found(_):
            return [each for each in firefox.find_elements("css selector", selector) if each.text]

        return driver.Wait(firefox, 60).until(found)

    try:
        firefox.start_session()
        firefox.navigate(f"{served(build(lm))}/#{ASKED}")
        why, words = lm.explain(DOG), shown("#panels:not([inert]) .r-unit")[:6]
        scores = [float(word.get_attribute("title")) for word in words]
        assert scores == pytest.approx(why.scores, abs=1e-3)
        words[4].click()
        after = float(re.search(r"[-+][\d.e+-]+", shown(".after")[0].text)[0])
        assert after == pytest.approx(why.margin - why.scores[4], abs=1e-2)
    finally:
        firefox.cleanup()
