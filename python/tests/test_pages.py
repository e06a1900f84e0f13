"""The live page, the HTML report and `vonk history`, in Chromium."""

import shutil
import subprocess
import threading
import time
from operator import add
from xml.etree import ElementTree

import pytest
from conftest import VONK, log_of, render, require
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

NASTY = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def chromium():
    require(shutil.which("chromedriver"), "Chromium's driver")
    options = webdriver.ChromeOptions()
    flags = ["headless", "no-sandbox", "window-size=1400,1400", "disable-background-networking"]
    for flag in [*flags, "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, Service(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    chromium.get_log("browser")
    yield chromium
    assert chromium.get_log("browser") == []
    chromium.get("about:blank")


def shown(browser, selector):
    return [
        found for found in browser.find_elements("css selector", selector) if found.is_displayed()
    ]


def wait_for(browser, text):
    WebDriverWait(browser, 30).until(
        lambda _: text in browser.execute_script("return document.body.innerText")
    )


def test_the_report_links_folds_pans_and_zooms(browser, start, tmp_path):
    sc = start()
    with sc.scope(NASTY):
        pairs = sc.range(100).keyBy(lambda n: n % 7)
        sums = pairs.reduceByKey(add)
    sums.count()
    with pytest.raises(Exception, match="img"):
        sums.map(lambda _: int(NASTY)).collect()
    (tmp_path / "report.html").write_text(render(log_of(sc), "html"))
    browser.get((tmp_path / "report.html").as_uri())

    assert NASTY in shown(browser, ".error")[0].text and not shown(browser, "img")
    assert len(shown(browser, ".stage.skipped")) == len(shown(browser, ".box.broken")) == 1

    [line] = [row for row in shown(browser, "tr[data-site]") if "sums.count()" in row.text]
    line.click()
    assert [box.text.split()[0] for box in shown(browser, ".box.picked")] == ["count"]
    shown(browser, ".box")[1].click()
    assert "keyBy(lambda n: n % 7)" in shown(browser, "tr.picked")[0].text

    boxes = len(shown(browser, ".box"))
    shown(browser, ".frame text")[0].click()
    assert len(shown(browser, ".box")) < boxes
    shown(browser, ".box.collapsed")[0].click()
    assert len(shown(browser, ".box")) == boxes

    [picture] = shown(browser, "svg")

    def view():
        return [float(number) for number in picture.get_dom_attribute("viewBox").split()]

    fitted = view()
    ActionChains(browser).drag_and_drop_by_offset(picture, 60, 0).perform()
    assert view()[0] < fitted[0]
    wheel = "new WheelEvent('wheel', {deltaY: -90, ctrlKey: true, bubbles: true})"
    browser.execute_script(f"arguments[0].dispatchEvent({wheel})", picture)
    assert view()[2] < fitted[2]


def test_the_live_page_follows_tasks_as_they_end(browser, start, tmp_path):
    sc, go = start(), tmp_path / "go"

    def wait(n):
        while n == 2 and not go.exists():
            time.sleep(0.01)

    browser.get(sc.uiWebUrl)
    wait_for(browser, "0 jobs")
    job = threading.Thread(target=sc.range(3, numSlices=3).foreach, args=[wait])
    job.start()
    wait_for(browser, "running · 2 of 3 tasks")
    go.touch()
    job.join()
    wait_for(browser, "succeeded")
    assert len(shown(browser, ".lane i")) == 3


def test_history_lists_and_shows_logs(browser, start):
    sc = start(**{"spark.app.name": "Yesterday"})
    sc.range(9).count()
    folder = log_of(sc).parent
    (folder / NASTY).write_text("no log")
    with subprocess.Popen(
        [VONK, "history", folder, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stdout.readline().strip()
            for name, text in [
                (sc.applicationId, "Yesterday"),
                (NASTY, "cannot read the event log"),
            ]:
                browser.get(url)
                browser.find_element("link text", name).click()
                wait_for(browser, text)
        finally:
            server.terminate()


def test_a_notebook_gets_a_picture_of_the_lineage_without_a_job(start):
    sc = start()
    picture = ElementTree.fromstring(
        sc.range(9).keyBy(str).groupByKey().mapValues(len)._repr_svg_()
    )
    assert {"Stage 0", "Stage 1", "keyBy", "groupByKey", "mapValues"} <= set(picture.itertext())
    assert (
        sc.statusTracker().getJobIdsForGroup() == [] and sc.textFile("missing")._repr_svg_() is None
    )
