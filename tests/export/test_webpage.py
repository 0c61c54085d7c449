"""The page, used in Chromium."""

import shutil

import pytest

from export.samples import AWKWARD, TREES, awkward, deep, estimator, fitted, full_tree
from gputree import export_html


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that must raise no error and ask for no file."""
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: problems.append(request.url))
    yield page
    page.close()
    assert not problems


def shown(page, part=".words"):
    return page.locator(f".node {part}").all_text_contents()


@pytest.mark.parametrize("kind", TREES)
def test_fold_and_unfold(page, kind):
    model = fitted(kind).prune(max_depth=3)
    tree = model.tree_
    page.set_viewport_size({"width": 900, "height": 200 + 26 * tree.node_count})
    page.set_content(export_html(model))
    page.click("#unfold")
    assert len(shown(page)) == tree.node_count
    page.click("#fold")
    assert len(shown(page)) == 1 + len(tree.children_of(0))
    page.get_by_text("All rows").first.click()
    assert shown(page, ".rows") == [f"{tree.n_node_samples[0]} rows"]
    page.keyboard.press("ArrowRight")
    assert len(shown(page)) == 1 + len(tree.children_of(0))


def test_bars_show_class_shares(page):
    page.set_content(export_html(estimator("cart").fit([[0]] * 4, list("abbb"))))
    widths = [part.bounding_box()["width"] for part in page.locator(".bar i").all()]
    assert widths[1] / widths[0] == pytest.approx(3, rel=0.01)
    assert page.inner_text("#details b") == "b 75.0%, a 25.0%"


def test_text_stays_text(page):
    model, X = awkward("id3")
    page.set_content(export_html(model, title="</title><!--TREE_DATA"))
    assert page.inner_text("h1") == "</title><!--TREE_DATA"
    assert f"{X.columns[0]} = </script><b>" in shown(page)
    assert set(shown(page, ".outcome")) == {f"{text}!".replace("\n", r"\n") for text in AWKWARD}


def test_search_in_131071_nodes(page):
    page.set_content(export_html(full_tree(16)))
    page.fill("#search", "X0 <= 65534.5")
    assert page.inner_text("#found") == "1 of 1"
    assert page.inner_text("[aria-selected=true] .outcome") == "65534"
    assert shown(page, "mark") == ["x0 <= 65534.5"]
    page.fill("#search", "1000.5")
    page.keyboard.press("Enter")
    assert page.inner_text("#found") == "2 of 21"  # 1000.5, 11000.5... as a mean and in two tests
    page.click("#unfold")
    page.evaluate("document.getElementById('tree').scrollTop = 1e9")
    page.get_by_text("x0 > 65534.5").wait_for()
    assert len(shown(page)) < 40
    page.fill("#search", "nothing")
    assert page.inner_text("#found") == "No match"


def test_deepest_leaf_is_in_view(page):
    page.set_content(export_html(deep()[0]))
    page.fill("#search", "<= 1499.5")
    box = page.locator("[aria-selected=true] .words").bounding_box()
    assert 0 < box["x"] < 600 and 0 < box["y"] < 720 and box["width"] > 50


def test_notebook_view_is_small_and_marks_the_cut(page):
    view = full_tree(16)._repr_mimebundle_()["text/html"]
    assert len(view) < 200_000
    page.set_content(view)
    frame = page.frame_locator("iframe")
    frame.locator("#unfold").click()
    assert "128 leaves left out" in shown(frame, ".note")
