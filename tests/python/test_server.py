"""The guards of `explore`, against a server that the tests start on loopback."""

import http.client
import json
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from browser import served, wait_until

JOB = {
    "model.base": "llama3-8b",
    "cluster.base": "dgx-h100",
    "cluster.devices": "8",
    "training.seq_len": "2048",
    "training.global_batch": "16",
}
SLOW = {**JOB, "model.base": "kimi-k2", "cluster.devices": "4096", "training.global_batch": "16384"}
SECRET = "swordfish"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "secret.yaml").write_text(f"{SECRET}: 1\n")
    (folder / "secret.sh").write_text(f"LAYERS={SECRET}\n")
    return folder


@pytest.fixture(scope="module")
def address(program, folder):
    with served(program, folder=folder) as address:
        yield urlsplit(address)


def send(address, path="", body=None, headers={}, root=None):
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=60)
    connection.request(
        "GET" if body is None else "POST", (root or address.path) + path, body, headers
    )
    return connection.getresponse()


def ask(address, question, **request):
    return json.loads(send(address, "api/" + question, json.dumps(request)).read().splitlines()[-1])


def test_it_listens_only_on_loopback(address):
    lines = [
        line.split()
        for name in ("tcp", "tcp6")
        if Path("/proc/net", name).exists()
        for line in Path("/proc/net", name).read_text().splitlines()
    ]
    listening = [
        line[1] for line in lines if line[3] == "0A" and line[1].endswith(f":{address.port:04X}")
    ]
    assert listening == [f"0100007F:{address.port:04X}"]


def test_it_answers_only_its_own_page(address):
    own = {"Origin": f"http://{address.netloc}"}
    body = json.dumps({"keys": JOB})
    assert send(address).status == send(address, "api/run", body, own).status == 200
    for path, content in [("", None), ("start", None), ("api/run", body)]:
        for root in ["/", "/" + "0" * 32 + "/", address.path[:-2] + "/"]:
            assert send(address, path, content, root=root).status == 403
        for header in [
            {"Host": f"rebound.test:{address.port}"},
            {"Host": "127.0.0.1"},
            {"Origin": "http://other.test"},
            {"Origin": "null"},
            {"Origin": own["Origin"] + "0"},
        ]:
            assert send(address, path, content, header).status == 403


def test_each_start_has_a_new_token_and_a_port_of_its_own(program, address):
    with served(program) as other:
        assert urlsplit(other).path != address.path
    second = subprocess.run(
        [program, "explore", "--port", str(address.port)],
        timeout=60,
        capture_output=True,
        text=True,
    )
    assert second.returncode == 2 and "cannot listen" in second.stderr


def test_no_request_reads_or_writes_a_file(address, folder):
    schema = json.load(send(address, "start"))["schema"]
    keys = [key for key in schema["properties"] if key.endswith(".base")] + [
        "parallel.plan",
        "parallel.placement",
        "parallel.schedule_file",
        "model.sheets",
        "training.documents",
        "cluster.scale_out.links",
        "cluster.stage_devices",
    ]
    beside = {
        "cluster.scale_out.links": {"cluster.scale_out.topology": "custom", "cluster.devices": "16"}
    }
    for key in keys:
        there, absent = (
            json.dumps(
                ask(address, "run", keys={**JOB, **beside.get(key, {}), key: str(folder / name)})
            )
            for name in ("secret.yaml", "absent.yaml")
        )
        assert '"error"' in there and there.replace("secret.y", "absent.y") == absent, key
    entries = [{"base": "secret.yaml", "devices": 8}]
    assert (
        "uses none" in ask(address, "compare", keys={**JOB, "compare": entries})["error"]["message"]
    )
    script = "source secret.sh\ntorchrun pretrain_gpt.py --num-layers $LAYERS --hidden-size 64"
    for text in [script, "model: secret.yaml\ncluster: dgx-h100"]:
        assert SECRET not in json.dumps(ask(address, "paste", text=text))
    for path in ["../secret.yaml", "secret.yaml", "api/sweep", "api/generate"]:
        assert send(address, path, "{}" if "api" in path else None).status == 404
    assert "result" in ask(address, "run", keys=JOB, out="out", trace="trace.json")
    assert len(list(folder.iterdir())) == 2


def test_a_large_request_is_refused_before_its_body(address):
    assert send(address, "api/run", b"", {"Content-Length": str(2**20 + 1)}).status == 413
    assert send(address, "api/run", b"", {"Transfer-Encoding": "chunked"}).status == 411
    assert send(address, "api/run", b"", {"Content-Encoding": "gzip"}).status == 411


@pytest.mark.parametrize(
    "keys",
    [
        {"cluster.devices": "2097152"},
        {"model.layers": "10000"},
        {"training.global_batch": "8388608"},
        {"cluster.devices": "4096", "training.global_batch": "4096", "simulation.jitter": "0.02"},
    ],
)
def test_a_costly_job_is_refused(address, keys):
    assert (
        "too large for this page" in ask(address, "run", keys={**JOB, **keys})["error"]["message"]
    )


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[]",
        "{}",
        '{"keys": 3}',
        '{"keys": {"a": [1]}}',
        "[" * 100_000,
        '{"keys": {}, "edited": 3}',
        '{"keys": {"sweep.parallel.tp": "[1]"}}',
    ],
    ids=range(8),
)
def test_a_malformed_request_gets_a_message(address, body):
    assert json.loads(send(address, "api/run", body).read().splitlines()[-1])["error"]["message"]


def test_a_slow_request_blocks_no_other_and_stops_when_it_is_dropped(address):
    slow = [send(address, "api/search", json.dumps({"keys": SLOW})) for _ in range(11)]
    assert all(b"progress" in response.readline() for response in slow)
    assert ask(address, "run", keys=JOB)["result"]["dp"] == 8
    slow.append(send(address, "api/search", json.dumps({"keys": SLOW})))
    assert b"progress" in slow[-1].readline()
    assert "too many requests" in ask(address, "run", keys=JOB)["error"]["message"]
    for response in slow:
        response.close()
    wait_until(lambda: "result" in ask(address, "run", keys=JOB))


def test_a_config_on_files_starts_the_same_job(program, printed, tmp_path):
    (tmp_path / "config.json").write_bytes(
        (Path(__file__).parents[1] / "fixtures/samples/experts.json").read_bytes()
    )
    (tmp_path / "site.yaml").write_text("base: dgx-a100\nscale_out: {bandwidth: 50 Gb/s}\n")
    job = tmp_path / "job.yaml"
    job.write_text(
        "model: config.json\ncluster: {base: site.yaml, devices: 16}\n"
        "training: {seq_len: 1024, global_batch: 16}"
    )
    with served(program, job) as other:
        keys = json.load(send(urlsplit(other), "start"))["keys"]
        assert ask(urlsplit(other), "run", keys=keys)["result"] == printed("run", job)
