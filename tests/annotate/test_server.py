import re
import signal
from pathlib import Path

import httpx
import pytest

from tests import support
from tests.annotate.support import pool, project, read_csv, serving, start


@pytest.fixture
def client():
    start(pool(6))
    with serving() as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def decision():
    return {"annotator": "Li", "item": next(iter(project().items)), "label": "1"}


def test_other_origins_and_other_hosts_are_refused(client):
    port = client.base_url.port
    for headers in (
        {"Origin": "http://example.com"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Host": f"example.com:{port}", "Origin": f"http://example.com:{port}"},
        {"Host": f"127.0.0.1.example.com:{port}"},
    ):
        assert client.post("/decide", json=decision(), headers=headers).status_code == 403, headers
        assert client.get("/", headers=headers).status_code == 403, headers
    assert client.post("/decide", json=decision(), headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert client.post("/decide", json=decision(), headers={"Content-Type": "text/plain"}).status_code == 415
    assert project().labelled() == {}

    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("/decide", json=decision(), headers=tunnel).json()["labelled"] == 1


def test_bad_requests_get_a_reason(client):
    assert client.get("/annotations.sqlite").status_code == client.post("/close", json={}).status_code == 404
    assert "annotator" in client.post("/next", json={"annotator": " "}).json()["error"]
    assert "no such item" in client.post("/decide", json=decision() | {"item": "x"}).json()["error"]


def test_a_busy_port_is_reported_before_any_work(client, cli):
    result = cli("annotate", "pool.jsonl", "--port", client.base_url.port, "-o", "new")
    assert result.code == 2 and "--port" in result.err and not Path("new").exists()


def test_ctrl_c_writes_the_files_and_exits_with_0():
    with support.start("annotate", pool(6), "--port", 0, "-o", "out") as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            httpx.post(f"{url}/decide", json=decision(), trust_env=False).raise_for_status()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0 and "Labelled: 1 of 6" in process.stderr.read()
        finally:
            process.kill()
    assert len(read_csv("out/test.csv")) == 1
