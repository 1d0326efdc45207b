import os
import socket

import httpx
import pytest

from browsing import web
from pockmark.inputs.bundle import SHIPPED
from pockmark.web.access import MAX_WRONG_PASSWORDS
from stores import put
from support import assert_one_line, call, json_lines, leaf_photo, need, succeed

OURS, JSON = {"X-Pockmark": "1"}, {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    [capture_id] = put(store, {"secret A.jpg": 3}, photo=leaf_photo())
    with (
        web(store) as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        yield client, capture_id, store


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_can_neither_read_nor_change(bench, headers):
    client, capture_id, store = bench
    for path in ("/photos", f"/photos/{capture_id}/400.jpg", "/download/csv"):
        assert client.get(path).status_code == 200
        assert client.get(path, headers=headers).status_code == 403
    for sent in (headers | OURS, {}):
        assert (
            client.patch(
                f"/api/photos/{capture_id}", json={"sample": "x"}, headers=sent
            ).status_code
            == 403
        )
    assert json_lines(succeed("photos", store, "--jsonl").stdout)[0]["sample"] == "secret"


@pytest.mark.parametrize(
    ("method", "path", "body", "words"),
    [
        ("POST", "/api/photos?file=a.jpg", b"", "empty"),
        ("PATCH", "/api/photos/nothing", b"{}", "no such photo"),
        ("PATCH", "/api/photos/{id}", b'{"sample": 5}', "sample"),
        ("PUT", "/api/photos/{id}/correction", b"[" * 9999, "JSON"),
        ("PUT", "/api/choices", b'{"sections": "?"}', "A,B,C"),
        ("PUT", "/api/choices", b'{"mm_per_px": "NaN"}', "mm_per_px"),
        ("PUT", "/api/sheet?file=a.xlsx", b"\0", "cannot be read"),
        ("GET", "/download/csv?trait=weight", b"", "unknown trait"),
        ("GET", "/photos?page=-1", b"", "page"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_name_their_cause(bench, method, path, body, words):
    client, capture_id, _ = bench
    reply = client.request(method, path.format(id=capture_id), content=body, headers=OURS | JSON)
    assert reply.status_code == 400
    assert words in reply.json()["error"]


def test_a_model_s_name_is_never_taken_for_a_folder_of_the_server(bench):
    reply = bench[0].get("/download/csv", params={"model": str(SHIPPED / "leaf-spot")})
    assert (reply.status_code, "no result from the model '/" in reply.text) == (400, True)


def test_an_oversized_upload_is_refused_unread(bench):
    port = bench[0].base_url.port
    with socket.create_connection(("127.0.0.1", port), 20) as link:
        head = "POST /api/photos?file=a.jpg HTTP/1.1\r\nHost: localhost\r\nX-Pockmark: 1\r\n"
        link.sendall(f"{head}Content-Length: 300000001\r\n\r\n".encode())
        assert b" 413 " in link.recv(999)


def test_another_address_needs_a_password(tmp_path):
    need("fastapi")
    assert_one_line(call("web", tmp_path, "--host", "0.0.0.0"), "POCKMARK_PASSWORD")
    environment = os.environ | {"POCKMARK_PASSWORD": "pâte douce"}
    with (
        web(tmp_path, env=environment) as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        for path in ("/", "/static/style.css", "/api/strays"):
            assert client.get(path).status_code == 401
            assert client.get(path, auth=("anyone", "pâte douce")).status_code == 200
        guesses = [
            client.get("/", auth=("a", "guess")).status_code
            for _ in range(2 * MAX_WRONG_PASSWORDS + 1)
        ]
        assert set(guesses) == {401, 429}
