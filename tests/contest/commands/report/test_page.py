"""The report as Chromium shows it."""

import shutil

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from contest.api.display import ReportPath
from contest.commands.report import charts
from tests.contest.commands.report.conftest import (
    NAMES,
    OWNER,
    USER,
    WORDS,
    at,
    edit_records,
    grouped,
)
from tests.support.browser import CHROMIUM, DRIVER, open_page, start_browser

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="Chromium is not installed")


CUT_OFF = """return [...document.querySelectorAll('.scroll, section, td, th')]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.textContent)"""
CONTRASTS = """
const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(each => (each / 255) ** 2.2);
    return 0.21 * r + 0.72 * g + 0.07 * b + 0.05;
};
const back = light(getComputedStyle(document.querySelector('section')).backgroundColor);
return [back, ...arguments[0].map(selector => {
    const style = getComputedStyle(document.querySelector(selector));
    const own = light(selector.includes('svg') ? style.fill : style.color);
    return Math.max(own, back) / Math.min(own, back);
})];"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture(scope="module")
def pages(cli, forks, weighted, stars, tmp_path_factory):
    folders = {"model": forks, "weights": weighted, "ratings": stars}
    for name, folder in folders.items():
        folders[name] = shutil.copytree(folder, tmp_path_factory.mktemp("page") / name)
        if name == "weights":
            cli("feedback", 1, 123, *at(folders[name]))
            edit_records(folders[name], strengths={"popularity_ceiling": 0.25})
            cli("blend", *at(folders[name]))
        cli("report", *at(folders[name]))
    return {name: folder / "report.html" for name, folder in folders.items()}


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
    return browser.execute_script(script, selector)


def names(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(th => th.firstChild.data)"
    return browser.execute_script(script, selector)


def search(browser, text):
    box = browser.find_element(By.ID, "search")
    box.clear()
    box.send_keys(text)


@pytest.mark.parametrize("width", [360, 390, 800, 1280])
@pytest.mark.parametrize("kind", ["model", "weights", "ratings"])
def test_a_page_fits_its_window_and_loads_nothing(browser, pages, kind, width):
    open_page(browser, pages[kind], width)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script(CUT_OFF) == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []
    charts = browser.find_elements(By.TAG_NAME, "svg")
    assert len(charts) >= 3 and all(chart.size["height"] > 150 for chart in charts)
    links = [
        each.get_dom_attribute("href") for each in browser.find_elements(By.CSS_SELECTOR, "nav a")
    ]
    assert [len(texts(browser, link)) for link in links] == [1] * len(texts(browser, "section"))


def test_the_explorer_finds_users_by_id_and_by_item(browser, pages):
    open_page(browser, pages["model"], 1280)
    lists = grouped(pages["model"].with_name("lists.csv"))
    search(browser, "u30")
    assert texts(browser, "#user h3 b") == ["User u30"]
    assert texts(browser, ".sections > :last-child .name + .quiet") == lists["u30"]
    assert len(texts(browser, ".reason")) >= 5
    browser.find_elements(By.CSS_SELECTOR, "#matches button")[1].click()
    assert texts(browser, "#user h3 b") == ["User u300"]
    search(browser, "ONERROR")
    assert NAMES[1] in texts(browser, ".name")
    search(browser, "nobody at all")
    assert texts(browser, "#found") == ["0 of 301 match"] and texts(browser, "#user") == [""]


def test_markup_in_users_items_and_columns_stays_text(browser, pages):
    open_page(browser, pages["model"], 1280)
    search(browser, USER)
    assert texts(browser, "#user h3 b") == [f"User {USER}"]
    assert {*NAMES[:2], r"\x1b[2J\u202e$y$ 猫"} <= set(texts(browser, ".name"))
    assert {f"same_tag.{OWNER}", f"same_tag.{WORDS}"} <= set(names(browser, "#sources th"))
    assert browser.title == "model: contest report"
    assert len(texts(browser, "script")) == 2 and texts(browser, "img") == []


def test_markup_and_formulas_stay_text_in_a_chart(browser, tmp_path):
    names = ["<script>", "</script>", "$x$", "_猫 $\\bad{$"]
    chart = charts.recall_by_depth({name: [0.1, 0.2] for name in names}, 1)
    (tmp_path / "chart.html").write_text(f'<meta charset="utf-8">{chart}', encoding="utf-8")
    open_page(browser, tmp_path / "chart.html", 600)
    assert set(names) <= set(texts(browser, "svg text")) and texts(browser, "script") == []


def test_weights_and_the_leaderboard_are_shown(browser, pages):
    open_page(browser, pages["weights"], 1280)
    assert "0.500" in texts(browser, "#weights td")
    assert "123" in texts(browser, "#history td") and "123" in texts(browser, ".tile strong")
    assert "leaderboard" in texts(browser, "#history svg text")
    assert [row.split()[0] for row in texts(browser, "#history tbody th")] == ["3", "2", "1"]
    assert "keeps rising" in texts(browser, "#history p")[0]
    open_page(browser, pages["ratings"], 1280)
    assert (
        "Lower is better. A leaderboard score that keeps falling" in texts(browser, "#history p")[0]
    )


def test_a_raters_best_unseen_items_have_predicted_stars(browser, pages):
    open_page(browser, pages["ratings"], 1280)
    search(browser, "u5")
    stars = [float(each) for each in texts(browser, ".sections > :nth-child(2) .lead")]
    assert (
        len(stars) == 10 and stars == sorted(stars, reverse=True) and 1 <= stars[-1] < stars[0] <= 5
    )
    assert {"the blend", "svdpp"} <= set(names(browser, "#models th"))


@pytest.mark.parametrize("typed", ["u3", "u899"])  # part of other ids, and of none
def test_an_absent_user_opens_nobody_and_gives_the_command(browser, pages, typed):
    assert "u3" in grouped(pages["model"].with_name("rows.csv"))
    open_page(browser, pages["model"], 1280)
    browser.execute_script("users.splice(users.findIndex(each => each.id == 'u3'), 1)")
    search(browser, typed)
    assert browser.find_element(By.ID, "absent").text.startswith("Not in this sample")
    assert texts(browser, "#absent code") == [f"contest explain {typed}"]
    assert texts(browser, "#user") == [""]


def test_a_name_is_found_however_it_is_spaced_and_a_group_only_as_a_group(browser, pages):
    open_page(browser, pages["model"], 1280)
    for typed, name in [
        ("matrix,  THE", NAMES[3]),
        ("The Matrix", NAMES[3]),
        ("t-light", NAMES[4]),
    ]:
        search(browser, typed)
        assert set(texts(browser, ".marked")) == {name}
        assert not browser.find_element(By.ID, "absent").is_displayed()
    search(browser, "Light")
    assert set(texts(browser, "#matches .quiet")) == {"light"}


def test_arrow_keys_move_through_the_matches(browser, pages):
    open_page(browser, pages["model"], 390)
    search(browser, "u30")
    for key, user in [(Keys.DOWN, "u300"), (Keys.UP, "u30"), (Keys.UP, "u30")]:
        browser.switch_to.active_element.send_keys(key)
        assert texts(browser, "#user h3 b") == [f"User {user}"]
    browser.switch_to.active_element.send_keys(Keys.TAB)
    browser.switch_to.active_element.send_keys(Keys.DOWN)
    assert browser.switch_to.active_element.text.split()[0] == "u300"


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_text_is_legible_in_either_theme(browser, pages, scheme):
    feature = {"name": "prefers-color-scheme", "value": scheme}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
    open_page(browser, pages["weights"], 390)
    selectors = ["td", "th small", "nav a", ".reason", ".worse", "#estimate svg text"]
    back, *contrasts = browser.execute_script(CONTRASTS, selectors)
    assert (back < 0.1) == (scheme == "dark") and min(contrasts) > 4.5


def test_the_page_works_inside_a_notebooks_frame(browser, pages, tmp_path):
    (tmp_path / "cell.html").write_text(
        '<meta charset="utf-8">' + ReportPath(pages["model"])._repr_html_(), encoding="utf-8"
    )
    open_page(browser, tmp_path / "cell.html", 1000)
    browser.switch_to.frame(0)
    browser.find_element(By.LINK_TEXT, "Users").click()
    search(browser, USER)
    assert texts(browser, "#user h3 b") == [f"User {USER}"]
    browser.switch_to.default_content()
    assert browser.title == ""
