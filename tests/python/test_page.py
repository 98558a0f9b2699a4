"""The page of `explore`, used in headless Chromium as a person would use it."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import browser
from browser import wait_until

pytestmark = pytest.mark.skipif(browser.DRIVER is None, reason="there is no chromedriver")
SAMPLES = Path(__file__).parents[1] / "fixtures/samples"
SMALL = (
    "model: llama3-8b\ncluster: {base: dgx-h100, devices: 16}\n"
    "training: {seq_len: 2048, global_batch: 32}\n"
)


class Page:
    def __init__(self, driver, folder):
        self.driver = driver
        self.folder = folder

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements("css selector", selector))[0]

    def text(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent).join(' ')",
            selector,
        )

    def shows(self, selector, words):
        try:
            return wait_until(lambda: words in self.text(selector))
        except AssertionError:
            pytest.fail(f"{selector} has no {words!r}, but {self.text(selector)[:500]!r}")

    def press(self, words, within="body"):
        wait_until(
            lambda: self.driver.execute_script(
                """
            const [words, within] = arguments;
            const button = [...document.querySelectorAll(within + " button")]
              .find(each => each.textContent.startsWith(words) && each.checkVisibility());
            button?.focus();
            return !!button;""",
                words,
                within,
            )
        )
        ActionChains(self.driver).send_keys(Keys.ENTER).perform()

    def type(self, selector, text):
        field = self.find(selector if "[" in selector else f'[name="{selector}"]')
        if field.tag_name == "select":
            field.send_keys(text)
            assert Select(field).first_selected_option.text == text
        else:
            field.send_keys(Keys.CONTROL + "a")
            field.send_keys(text or Keys.BACKSPACE)

    def paste(self, text):
        self.press("Paste")
        self.driver.execute_script(
            "arguments[0].value = arguments[1]", self.find("#paste-text"), text
        )
        self.press("Use it")

    def use_small_job(self):
        self.paste(SMALL)
        self.shows("#stages", "llama3-8b on 16 devices")

    def download(self, label, name, within="#step"):
        self.press(label, within)
        wait_until((self.folder / name).exists)
        return self.folder / name


@pytest.fixture(scope="module")
def opened(program):
    with browser.served(program) as address, browser.chromium() as driver:
        yield driver, address


@pytest.fixture
def page(opened, tmp_path):
    driver, address = opened
    driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    driver.get("about:blank")
    driver.get(address)
    page = Page(driver, tmp_path)
    page.shows("#stages", "tp 4 pp 8")
    yield page
    assert driver.get_log("browser") == []


def test_a_change_gives_the_programs_numbers_and_history_keeps_it(page, printed):
    page.type("parallel.tp", "8")
    seconds = printed("run", "llama3-70b", "--set", "parallel.tp=8")["step_time_s"]
    page.shows("#step-time", f"{seconds:.3g} s")
    page.driver.refresh()
    page.shows("#pipeline", "dp 8 tp 8")
    page.driver.back()
    page.shows("#pipeline", "dp 16 tp 4")
    assert page.find('[name="parallel.tp"]').get_property("value") == "4"


def test_an_illegal_value_shows_its_cause_and_legal_ones_at_its_field(page):
    page.type("parallel.tp", "3")
    page.shows("#field-problem", "parallel.tp is 3")
    assert page.text("#field-problem button") == "Use 2 Use 4"
    assert page.find("[aria-invalid=true]").get_attribute("name") == "parallel.tp"
    assert "stale" in page.find("#answer").get_attribute("class")
    page.press("Use 2")
    page.shows("#pipeline", "tp 2")
    assert page.text("#field-problem") == ""
    page.type("training.seq_len", "long")
    page.shows("#field-problem", "'long'")


def test_a_job_that_does_not_fit_offers_fixes(page):
    page.type("parallel.tp", "2")
    page.shows("#memory-range", "Does not fit")
    page.press("", "#fixes")
    page.shows("#memory-range", "Fits")


def test_the_pipeline_zooms_and_explains_a_pass(page):
    mark = page.find('#pipeline [data-tip^="Stage 0, backward of micro-batch 0:"]')
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", mark)
    ActionChains(page.driver).move_to_element(mark).perform()
    page.shows("#tip", "backward of micro-batch 0")

    def shown_seconds():
        low, high = page.driver.execute_script(
            "return document.querySelector('#pipeline svg').dataset.xAxis"
        ).split()[2:]
        return float(high) - float(low)

    whole = shown_seconds()
    ActionChains(page.driver).drag_and_drop_by_offset(mark, 100, 0).perform()
    wait_until(lambda: 0.09 < shown_seconds() / whole < 0.14)
    page.press("Whole step")
    wait_until(lambda: shown_seconds() == whole)
    page.press("Zoom in")
    wait_until(lambda: shown_seconds() == pytest.approx(whole / 2))


def test_pasting_a_model_a_script_and_nonsense(page, program):
    page.paste((SAMPLES / "llama.json").read_text())
    layers = json.loads((SAMPLES / "llama.json").read_text())["num_hidden_layers"]
    page.shows("#form summary", "set)")
    page.find("#form summary").click()
    assert page.find('[name="model.layers"]').get_property("value") == str(layers)
    script = subprocess.check_output(
        [program, "run", "llama3-70b", "--set", "parallel.pp=16", "--emit", "megatron"], text=True
    )
    page.paste(script)
    page.shows("#pipeline", "dp 8 tp 4 pp 16")
    page.paste("model: llama3-8b\ncluster: {base: dgx-h100, devcies: 8}")
    page.shows("#paste-problem", "pasted text:2: cluster.devcies is not a known key")


def test_a_search_has_rows_that_load(page, printed):
    page.use_small_job()
    (page.folder / "small.yaml").write_text(SMALL)
    best = printed("search", page.folder / "small.yaml")["results"][0]
    page.press("Find the best layout", "#step")
    rows = csv.DictReader(page.download("CSV", "results.csv", "#layouts").open())
    assert float(next(rows)["step_time_s"]) == best["step_time_s"]
    page.press("Load", "#layouts")
    page.shows("#step-time", f"{best['step_time_s']:#.3g} s")
    assert printed("run", page.download("Config", "job.yaml"))["step_time_s"] == best["step_time_s"]


def test_a_searchs_answer_stays_with_its_job_over_a_reload_and_the_back_button(page):
    page.use_small_job()
    page.type("parallel.tp", "4")
    page.press("Best layout")
    page.find("#keep-layout").click()
    page.press("Search", "#layouts")
    page.shows("#layouts .verdict", "tp 4")
    rows = page.text("#layouts table")
    page.driver.refresh()
    page.shows("#layouts table", rows)
    assert page.find("#keep-layout").is_selected()
    page.type("training.seq_len", "4096")
    page.shows("#layouts .study", "The job has changed")
    page.driver.back()
    page.shows("#layouts table", rows)


def test_a_search_shows_progress_and_can_be_cancelled(page):
    page.paste(
        "model: kimi-k2\ncluster: {base: dgx-h100, devices: 4096}\n"
        "training: {seq_len: 4096, global_batch: 16384}"
    )
    page.shows("#stages", "kimi-k2")
    page.press("Find the best layout", "#step")
    page.shows("#layouts .study", "groups of layouts")
    page.press("Cancel", "#layouts")
    page.shows("#layouts .study", "It was cancelled")


def test_pinned_runs_stand_side_by_side(page):
    page.press("Pin this run")
    page.type("parallel.pp", "16")
    page.shows("#pipeline", "pp 16")
    page.press("Pin this run")
    page.press("Pinned")
    page.shows("#pinned", "dp 8 tp 4 pp 16")
    assert "parallel.pp816" in page.text("#pinned tr")
    page.press("Load", "#pinned")
    page.shows("#pipeline", "pp 8")


def test_clusters_compare_in_days_and_cost(page):
    page.use_small_job()
    page.press("Compare clusters")
    page.press("Add a cluster")
    page.press("Add a cluster")
    page.type('[aria-label="Cluster of option 2"]', "dgx-b200")
    page.press("Compare", "#clusters")
    page.shows("#clusters .study", "training.tokens is missing")
    page.type('#goal [name="training.tokens"]', "100B")
    for option, rent in [(1, "2"), (2, "5")]:
        page.type(f'[aria-label="Rent for a device-hour of option {option}"]', rent)
    page.press("Compare", "#clusters")
    page.shows("#clusters .verdict", "The fastest option is 16 x dgx-b200")
    page.shows("#clusters figure", "Days against cost")
    assert "Clusters compared" in page.download("Report", "report.html", "#clusters").read_text()


def test_downloads_are_what_the_program_writes(page, program):
    def output(*flags):
        return subprocess.check_output([program, "run", "llama3-70b", *flags], text=True)

    assert page.download("CSV", "results.csv").read_text() == output(
        "--format", "csv", "--set", "name=job"
    )
    assert page.download("Launch command", "launch.sh").read_text() == output("--emit", "megatron")
    assert "One training step" in page.download("Report", "report.html").read_text()


def test_users_text_stays_text(page):
    name = "</text></title><img src=x onerror=document.title='ran'>"
    page.paste(SMALL + f'model.name: "{name}"')
    page.shows("#stages", name)
    page.type("parallel.tp", "<img src=x>")
    page.shows("#field-problem", "<img src=x>")
    assert page.driver.find_elements("tag name", "img") == []


def test_a_stale_answer_never_replaces_a_newer_one(page):
    # The first answer is held back until the second has been drawn, and ignores its cancellation.
    page.driver.execute_script("""
        const real = fetch;
        window.fetch = async (address, {method, body}) => {
          window.fetch = real;
          const text = await (await real(address, {method, body})).text();
          await new Promise(resolve => window.release = resolve);
          return new Response(text);
        };""")
    page.type("parallel.tp", "2")
    wait_until(lambda: page.driver.execute_script("return !!window.release"))
    page.type("parallel.tp", "8")
    page.shows("#pipeline", "tp 8")
    page.driver.execute_async_script("window.release(); setTimeout(arguments[0], 300)")
    assert "tp 8" in page.text("#pipeline")


def test_a_damaged_address_starts_afresh(page):
    page.driver.get(page.driver.current_url + "#%7B%22keys")
    page.shows("#notices", "The address is damaged")


def test_nothing_is_wider_than_a_window_of_900_px(page):
    page.driver.set_window_size(900, 1000)
    try:
        assert page.driver.execute_script(
            "return document.documentElement.scrollWidth <= document.documentElement.clientWidth"
        )
    finally:
        page.driver.set_window_size(1400, 1000)


def test_a_pasted_script_keeps_its_own_size_and_a_fragment_keeps_the_job(page, program):
    page.paste(
        subprocess.check_output(
            [program, "run", "llama3-70b", "--set", "cluster.devices=64", "--emit", "megatron"],
            text=True,
        )
    )
    page.shows("#stages", "on 64 devices")
    page.paste("parallel: {tp: 8, pp: 4}")
    page.shows("#stages", "on 64 devices of dgx-h100: dp 2 tp 8 pp 4")


def test_an_added_cluster_is_the_jobs_own_and_presets_names_are_entries(page):
    page.paste(SMALL + "cluster.price_per_device_hour: 2\ntraining.tokens: 1B\ncompare: [dgx-a100]")
    page.shows("#stages", "llama3-8b")
    page.driver.refresh()
    page.press("Compare clusters")
    assert page.find('[aria-label="Cluster of option 1"]').get_property("value") == "dgx-a100"
    page.press("Remove", "#entries")
    page.press("Add a cluster")
    page.press("Compare", "#clusters")
    page.shows("#clusters .verdict", "at a cost of")


def test_keys_that_belong_to_the_old_size_or_model_go_with_it(page):
    page.paste(
        SMALL + "cluster.unused_devices: 7\ntraining.recompute: full\n"
        "training.recomputed_layer_ids: [1, 3]"
    )
    page.shows("#stages", "llama3-8b")
    page.type("cluster.devices", "32")
    page.type("model.base", "llama3-70b")
    page.shows("#stages", "llama3-70b on 32")
    config = page.download("Config", "job.yaml").read_text()
    assert "unused_devices" not in config and "recomputed_layer_ids" not in config
