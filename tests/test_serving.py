"""The service in docs/serving.md, under concurrent requests."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

import textnb
from textnb.cli import main

PAGE = Path(__file__).parent.parent / "docs" / "serving.md"


@pytest.fixture
def path(tmp_path):
    textnb.TextClassifier("multinomial").fit(["red", "blue"], ["a", "b"]).save(tmp_path / "m.nb")
    return tmp_path / "m.nb"


@pytest.fixture
def post(path):
    page = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], page)

    def post(body):
        with closing(HTTPConnection("127.0.0.1", server.server_port, timeout=60)) as connection:
            connection.request("POST", "/", body)
            reply = connection.getresponse()
            return reply.status, json.load(reply)

    with page["make_server"](path, 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield post
        server.shutdown()


def test_every_answer_comes_from_one_whole_model_and_none_from_an_older_one(path, post):
    (data := path.with_name("new.csv")).write_text("text,label\nred,a\n")
    done = threading.Event()

    def chance():
        status, (first, second) = post('["red", "red"]')
        assert (status, first) == (200, second)
        return first["probability"]

    def client():
        seen = [chance()]
        while not done.is_set():
            seen.append(chance())
        return seen

    versions = [chance()]
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            for _ in range(5):
                assert main(["learn", str(path), str(data)]) == 0
                versions.append(textnb.load(path).classify("red").probability)
                assert chance() == versions[-1] > versions[-2]
        finally:
            done.set()
    for seen in (future.result() for future in clients):
        assert seen == sorted(seen)
        assert set(seen) <= set(versions)


def test_bad_requests_and_a_bad_file_do_not_stop_it(path, post):
    good = post('["red"]')
    for body in "", "[", '"red"', "[null]", "3":
        assert post(body)[0] == 400
    path.with_name("bad").write_text("no model")
    path.with_name("bad").replace(path)
    assert post('["red"]') == good
    path.unlink()
    assert post('["red"]') == good
