"""The package and its page in Chromium. `tools/dev web` runs this."""

import base64
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from serve import make_server

HERE = Path(__file__).resolve().parent
PACKAGE = Path(os.environ["TENON_TEST_PACKAGE"]).resolve()
DATA = Path(os.environ.get("TENON_TEST_DATA", HERE.parents[2] / "shared")).resolve()
EXAMPLE = PACKAGE / "page/example"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"there is no {DATA}")
expect.set_options(timeout=60_000)

# Each script's result is a list of failures.
PRELUDE = """
    const tenon = await import("/package/src/index.js");
    const read = async (url) => {
      const response = await fetch(url);
      return response.ok ? new Uint8Array(await response.arrayBuffer()) : undefined;
    };
    const failures = [];
    const attempt = (name, work) => work.catch((error) => failures.push(`${name}: ${error}`));
"""


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def sites(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[bool, str]]:
    """The same files at two addresses, by whether they are cross-origin isolated."""
    root = tmp_path_factory.mktemp("site")
    for name, target in {"package": PACKAGE, "tests": HERE, "data": DATA}.items():
        (root / name).symlink_to(target)
    servers = {isolated: make_server(root, 0, isolated) for isolated in (False, True)}
    for server in servers.values():
        threading.Thread(target=server.serve_forever, daemon=True).start()
    yield {key: f"http://127.0.0.1:{server.server_port}" for key, server in servers.items()}
    for server in servers.values():
        server.shutdown()


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    errors: list[str] = []
    with browser.new_page() as opened:
        opened.on("pageerror", lambda error: errors.append(str(error)))
        yield opened
    assert errors == []


@pytest.fixture
def demo(page: Page, sites: dict[bool, str]) -> Iterator[Page]:
    """The page, which may ask for nothing but its own files."""
    page.goto(f"{sites[True]}/package/page/")
    requests: list[tuple[str, str]] = []
    page.context.on("request", lambda request: requests.append((request.method, request.url)))
    expect(page.get_by_role("status")).to_contain_text("Choose a model")
    yield page
    for method, url in requests:
        assert method == "GET"
        assert (PACKAGE / url.removeprefix(f"{sites[True]}/package/")).is_file()


@pytest.mark.parametrize("worker", [False, True])
@pytest.mark.parametrize("isolated", [False, True])
def test_interface(page: Page, sites: dict[bool, str], isolated: bool, worker: bool) -> None:
    page.goto(f"{sites[isolated]}/tests/")
    script = """
        const { checks } = await import("/tests/api.js");
        const load = (source, options) => tenon.load(source, { worker, ...options });
        const example = new URL("/package/page/example/", location.href);
        for (const [name, check] of Object.entries(checks))
          await attempt(name, check({ load, example, read, hasThreads }));
    """
    script = f"async ([worker, hasThreads]) => {{ {PRELUDE} {script} return failures; }}"
    assert page.evaluate(script, [worker, isolated]) == []
    if not worker:
        assert bool(page.workers) == isolated


@needs_data
@pytest.mark.parametrize("isolated", [False, True])
def test_models(page: Page, sites: dict[bool, str], isolated: bool) -> None:
    page.goto(f"{sites[isolated]}/tests/")
    paths = [f"/data/{path.relative_to(DATA)}" for path in DATA.glob("models/*/*/model.*")]
    script = """
        const { checkCase } = await import("/tests/cases.js");
        for (const path of paths)
          await attempt(path, checkCase(tenon, read, new URL(path, location.href), { threads: 2 }));
    """
    assert paths
    assert page.evaluate(f"async (paths) => {{ {PRELUDE} {script} return failures; }}", paths) == []


def test_package_from_another_origin(page: Page, sites: dict[bool, str]) -> None:
    page.goto(f"{sites[True]}/tests/")
    script = """async (site) => {
        const { load } = await import(`${site}/package/src/index.js`);
        const model = await load(`${site}/package/page/example/digits.json`, { worker: true });
        return (await model.run({ picture: { data: new Float32Array(64 * 500) } })).digit.dims;
    }"""
    assert page.evaluate(script, sites[False]) == [500, 10]


def choose_model(page: Page, *paths: Path) -> None:
    page.locator("#model-files").set_input_files(paths)


def expect_best(page: Page, text: str | re.Pattern[str]) -> None:
    expect(page.get_by_role("status")).to_have_text("Done.")
    expect(page.get_by_role("listitem").first).to_contain_text(text)


def test_example_shows_result_time_and_profile(demo: Page) -> None:
    demo.get_by_role("button", name="Try an example").press("Enter")
    expect_best(demo, re.compile(r"three(99|100)\.\d%"))
    expect(demo.locator("#time")).to_have_text(re.compile(r"[\d.]+ ms"))
    expect(demo.get_by_role("cell", name="Conv", exact=True)).to_be_visible()


def test_dropped_files_are_sorted(demo: Page) -> None:
    files = [
        (path.name, base64.b64encode(path.read_bytes()).decode()) for path in EXAMPLE.iterdir()
    ]
    script = """(files) => {
        const dataTransfer = new DataTransfer();
        for (const [name, text] of files) {
          const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
          const type = name.endsWith(".png") ? "image/png" : "";
          dataTransfer.items.add(new File([bytes], name, { type }));
        }
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    demo.evaluate(script, files)
    expect_best(demo, "three")


@needs_data
def test_person_is_told_from_chair(demo: Page) -> None:
    choose_model(demo, DATA / "models/vision/vww_int8/model.tflite")
    expect(demo.get_by_role("status")).to_contain_text("Choose a picture")
    for picture, best in ("portrait.jpg", "class 1"), ("chair.jpg", "class 0"):
        demo.locator("#picture-file").set_input_files(DATA / "images" / picture)
        expect_best(demo, best)


def test_damaged_model_shows_its_error(demo: Page, tmp_path: Path) -> None:
    damaged = tmp_path / "damaged.tflite"
    damaged.write_bytes((HERE.parent / "cli/data/picture.tflite").read_bytes()[:200])
    choose_model(demo, damaged)
    expect(demo.get_by_role("alert")).to_contain_text(re.compile("^damaged.tflite: .*damaged"))
    demo.get_by_role("button", name="Try an example").click()
    expect_best(demo, "three")
    expect(demo.get_by_role("alert")).to_be_hidden()


def test_missing_weights_and_wrong_picture_are_named(demo: Page) -> None:
    choose_model(demo, EXAMPLE / "digits.json")
    expect(demo.get_by_role("alert")).to_contain_text("another file too: digits.safetensors")
    choose_model(demo, EXAMPLE / "digits.safetensors")
    demo.locator("#picture-file").set_input_files(EXAMPLE / "labels.txt")
    expect(demo.get_by_role("alert")).to_contain_text("labels.txt is not a picture")
    demo.locator("#picture-file").set_input_files(EXAMPLE / "three.png")
    expect_best(demo, "class 3")


def test_labels_as_people_save_them(demo: Page, tmp_path: Path) -> None:
    choose_model(
        demo, EXAMPLE / "digits.json", EXAMPLE / "digits.safetensors", EXAMPLE / "three.png"
    )
    for encoding, line in ("utf-16", "drei-ü{0}\r\n\r\n"), ("utf-8-sig", "{0} trois-é{0}\n"):
        path = tmp_path / "LABELS.TXT"
        path.write_bytes("".join(line.format(i) for i in range(10)).encode(encoding))
        choose_model(demo, path)
        expect_best(demo, re.compile("^" + line.format(3).split()[-1]))


def test_labels_never_shift(demo: Page, tmp_path: Path) -> None:
    choose_model(
        demo, EXAMPLE / "digits.json", EXAMPLE / "digits.safetensors", EXAMPLE / "three.png"
    )
    path = tmp_path / "labels.txt"
    names = [f"name{i}" for i in range(10)]
    for lines, best in (
        (["background", *names], "name3"),
        ([f"{i} stars" for i in range(10)], "3 stars"),
        (["name0", "", *names[2:]], "name3"),
        ([f"{i + 1} number{i}" for i in range(10)], "number3"),
        ([f"{i} {name}" for i, name in enumerate(names) if i != 2], "name3"),
        ([*names, "unknown"], "class 3"),
    ):
        path.write_text("\n".join(lines))
        choose_model(demo, path)
        expect_best(demo, re.compile(f"^{best}"))
    expect(demo.locator("#outputs")).to_contain_text("11 labels for 10 classes")
    path.write_bytes("zéro\nun".encode("cp1252"))
    choose_model(demo, path)
    expect(demo.get_by_role("alert")).to_contain_text("labels.txt is not UTF-8")


def test_scores_of_a_convolution_are_ranked(demo: Page, tmp_path: Path) -> None:
    scores = {"type": "f32", "data": [[[[1]], [[3]], [[2]]]]}
    model = {
        "tenon": 1,
        "inputs": [{"name": "x", "type": "f32", "shape": [1]}],
        "nodes": [{"op": "Add", "inputs": ["x", scores], "outputs": ["y"]}],
        "outputs": ["y"],
    }
    (tmp_path / "model.json").write_text(json.dumps(model))
    choose_model(demo, tmp_path / "model.json")
    expect(demo.get_by_role("listitem").first).to_contain_text("class 1")


def test_names_stay_text(demo: Page, tmp_path: Path) -> None:
    markup = "<b>bold</b><script>document.title = 1</script>"
    model = {
        "tenon": 1,
        "inputs": [{"name": f"in {markup}", "type": "f32", "shape": [2]}],
        "nodes": [{"op": "Exp", "name": markup, "inputs": [f"in {markup}"], "outputs": [markup]}],
        "outputs": [markup],
        "metadata": [{"name": "output.0.labels", "text": f"{markup}\n{markup}"}],
    }
    path = tmp_path / "<b>.json"
    path.write_text(json.dumps(model))
    choose_model(demo, path)
    expect(demo.get_by_role("status")).to_contain_text("takes no picture")
    for place in "#ports", "#outputs h3", "#outputs ol", "#steps":
        expect(demo.locator(place)).to_contain_text(markup)
    path.write_text(json.dumps({"tenon": 1, markup: 1}))
    choose_model(demo, path)
    expect(demo.get_by_role("alert")).to_contain_text("<b>bold</b>")
    expect(demo.locator("body b, body script")).to_have_count(0)
