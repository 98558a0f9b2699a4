"""The Python package, against what the program prints."""

import copy
import inspect
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import nbclient
import nbformat
import numpy
import pytest

import stepcast

ROOT = Path(__file__).parents[2]
SMALL = {
    "model": {"base": "llama3-8b", "layers": 4},
    "cluster": {"base": "dgx-h100", "devices": 8},
    "training": {"seq_len": 2048, "global_batch": 16},
}
# It would take hours.
ENDLESS = "stepcast.search('deepseek-v3', {'parallel': '{}'}, exhaustive=True)"


def python(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", "import stepcast\n" + code],
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **options,
    )


def test_a_run_has_the_programs_fields(printed):
    step = stepcast.run("llama3-70b", {"parallel.tp": 8, "parallel.pp": 4})
    assert step.to_dict() == printed(
        "run", "llama3-70b", "--set", "parallel.tp=8", "--set", "parallel.pp=4"
    )
    assert (step.dp, len(step.stages), step.stages[3].layers) == (512 // 32, 4, 80 // 4)
    assert stepcast.run(step.keys).step_time_s == step.step_time_s
    assert step.fixes.to_pandas().empty and len(stepcast.presets().to_pandas()) > 50
    assert "step_time_s" in dir(step)
    with pytest.raises(AttributeError, match="Did you mean step_time_s"):
        step.step_time


def test_a_config_is_a_dict_a_path_or_text(tmp_path):
    path = tmp_path / "my job é.json"
    path.write_text(json.dumps(SMALL))
    configs = [SMALL, path, str(path), json.dumps(SMALL, indent=1)]
    assert len({stepcast.run(config).step_time_s for config in configs}) == 1


def test_values_may_be_numpys_and_any_container():
    config = {
        **SMALL,
        "name": "naïve 🙂",
        "sweep": {"parallel.pp": range(1, 3), "parallel.tp": numpy.array([1, 2])},
    }
    rows = stepcast.sweep(
        config,
        {
            "training.micro_batch": numpy.int64(2),
            "training.tokens": 1e12,
            "software.dp_overlap": False,
        },
    ).to_pandas()
    assert sorted(rows["dp"]) == [2, 4, 4, 8]
    assert set(rows["micro_batch"]) == {2} and set(rows["name"]) == {"naïve 🙂"}


def test_every_command_is_a_documented_function(program):
    listed = subprocess.check_output([program, "--help"], text=True).split("\n\n")[2]
    for line in listed.splitlines():
        name, summary = line.split(maxsplit=1)
        assert getattr(stepcast, "import_" if name == "import" else name).__doc__.startswith(
            summary
        )
    assert list(inspect.signature(stepcast.search).parameters)[:2] == ["config", "overrides"]


def test_the_stubs_are_current():
    stubs = subprocess.check_output([sys.executable, "-P", ROOT / "python/write_stubs.py"])
    assert stubs == (ROOT / "python/stepcast/_commands.pyi").read_bytes(), "run ./dev examples"


def test_bad_input_has_the_programs_message(program):
    said = subprocess.run(
        [program, "run", "llama3-70b", "--set", "parallel.tp=3"], text=True, capture_output=True
    ).stderr
    with pytest.raises(ValueError) as caught:
        stepcast.run("llama3-70b", {"parallel.tp": 3})
    assert isinstance(caught.value, stepcast.InputError) and f"{caught.value}\n" == said
    with pytest.raises(stepcast.InputError, match="out of range"):
        stepcast.search(SMALL, top=0)
    with pytest.raises(stepcast.InputError, match="KEY=VALUE"):
        stepcast.run(SMALL, {"parallel.tp": None})
    with pytest.raises(TypeError, match="takes a path"):
        stepcast.run(SMALL, out=False)
    with pytest.raises(TypeError, match="tpo"):
        stepcast.search(SMALL, tpo=3)
    with pytest.raises(TypeError, match="can't hold"):
        stepcast.run({**SMALL, "name": object()})


def test_warnings_are_python_warnings_at_the_callers_line(tmp_path):
    stepcast.run(SMALL, out=tmp_path)
    with pytest.warns(stepcast.StepcastWarning, match="replaced the earlier") as caught:
        again = stepcast.run(SMALL, out=tmp_path)
    assert caught[0].filename == __file__ and again.warnings == [str(caught[0].message)]
    assert tmp_path / "results.csv" in again.files


def test_a_row_of_a_search_runs_again():
    layouts = stepcast.search(SMALL, top=3)
    assert list(layouts.to_pandas()["rank"]) == [1, 2, 3]
    for row in layouts.results:
        assert stepcast.run(SMALL, row.changes).step_time_s == row.step_time_s


def test_a_job_that_does_not_fit_has_fixes():
    full = stepcast.run(SMALL, {"model.layers": 32, "training.seq_len": 8192, "parallel.zero": 0})
    assert not full.fits and full.fixes[0].fits


def test_a_result_comes_back_from_another_process():
    too_large = {"model.layers": 32, "training.seq_len": 8192, "parallel.zero": 0}
    with ProcessPoolExecutor(1) as pool:
        theirs = pool.submit(stepcast.run, SMALL, too_large).result()
        with pytest.raises(stepcast.InputError, match="does not divide"):
            pool.submit(stepcast.run, SMALL, {"parallel.tp": 3}).result()
    ours = stepcast.run(SMALL, too_large)
    for other in [theirs, pickle.loads(pickle.dumps(theirs))]:
        for name in ["step_time_s", "stages", "fixes", "keys", "warnings", "text"]:
            assert getattr(other, name) == getattr(ours, name)
        assert other.to_csv() == ours.to_csv()
    with pytest.raises(stepcast.InputError, match="pickled has no plots"):
        theirs.plot()
    assert copy.deepcopy(ours).plot().svg == ours.plot().svg


def test_plots_need_no_other_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    step = stepcast.run(SMALL, {"parallel.pp": 2})
    assert "The pipeline" in step.plot()._repr_svg_()
    step.plot("memory", title="<mine>").save(tmp_path / "memory.svg")
    assert ElementTree.parse(tmp_path / "memory.svg").getroot().get("aria-label") == "<mine>"
    assert "Memory by stage" in stepcast.plot(SMALL, kind="stages")._repr_html_()
    with pytest.raises(stepcast.InputError, match="no plot"):
        stepcast.presets().plot()


def test_names_stay_text_in_a_notebook():
    shown = stepcast.run(SMALL, {"model.name": "<script>"})._repr_html_()
    assert "&lt;script&gt;" in shown and "<script>" not in shown


def test_pandas_is_optional():
    error = python(
        "import sys; sys.modules['pandas'] = None\nstepcast.run('llama3-70b').to_pandas()"
    ).communicate()[1]
    assert "pip install pandas" in error


def test_other_threads_go_on_during_a_call():
    worker = threading.Thread(target=stepcast.search, args=["llama3-70b"])
    worker.start()
    turns = 0
    while worker.is_alive():
        turns += 1
        time.sleep(0.0001)
    assert turns > 20


def test_a_long_call_shows_progress_and_stops_on_ctrl_c():
    child = python(
        f"try:\n  {ENDLESS}\nexcept KeyboardInterrupt:\n  print(stepcast.run('llama3-70b').dp)",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert child.stderr.readline().strip().endswith(("so far", "left", "tasks"))
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0] == "16\n"
    finally:
        child.kill()


def test_the_package_has_the_command(program):
    for words in [["run", "llama3-70b"], ["run", "nothing"]]:
        own, real = (
            subprocess.run(start + words, capture_output=True)
            for start in ([sys.executable, "-m", "stepcast"], [program])
        )
        assert (own.returncode, own.stdout, own.stderr) == (
            real.returncode,
            real.stdout,
            real.stderr,
        )


def test_explore_serves_in_the_background():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert (
        json.load(opener.open(stepcast.explore(SMALL).address + "start"))["keys"]["model.layers"]
        == "4"
    )


@pytest.mark.parametrize("page", ["README.md", "docs/guides/python.md"])
def test_the_docs_examples_run(page, tmp_path):
    blocks = (ROOT / page).read_text().split("```python\n")[1:]
    child = python("\n".join(block.split("```")[0] for block in blocks), cwd=tmp_path)
    error = child.communicate()[1]
    assert blocks and child.returncode == 0, error


def test_the_notebook_ends_in_a_plot_of_layouts(tmp_path):
    notebook = nbformat.read(ROOT / "docs/guides/layouts.ipynb", as_version=4)
    os.environ["JUPYTER_RUNTIME_DIR"] = os.environ["IPYTHONDIR"] = str(tmp_path)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert "pipeline bubble" in notebook.cells[-1].outputs[-1].data["image/svg+xml"]
