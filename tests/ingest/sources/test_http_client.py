"""Authentication, headers, redirects, errors, cancellation and downloads."""

import gzip
import hashlib
import socket
import threading
import time
from contextlib import ExitStack
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from edgehl.errors import InputError
from edgehl.ingest.sources.backoff import Backoff
from edgehl.ingest.sources.http.client import HttpClient
from edgehl.ingest.sources.http.download import iter_url_body
from edgehl.ingest.sources.polling import StopEvent
from edgehl.ingest.sources.source import Source
from tests.support.senders import CREDENTIALS, PASSWORD, USER, serve_http


def download_body(url, max_bytes=1 << 20, headers=None):
    return b"".join(iter_url_body(url, StopEvent(), max_bytes, headers))


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_authentication(scheme):
    with serve_http(lambda h: h.check_credentials(scheme) and h.send_body(b"body")) as host:
        assert download_body(f"http://{CREDENTIALS}@{host}/stream?profile=pass") == b"body"
        with pytest.raises(InputError, match="401 Unauthorized") as raised:
            list(Source(f"http://viewer:hunter2@{host}/hunter2?ticket=hunter2").read(live=False))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("algorithm", "hash_name"),
    [("SHA-512-256", "sha512_256"), ("SHA-256", "sha256"), ("MD5-sess", "md5"), ("MD5", "md5")],
)
def test_digest_uses_strongest_accepted_algorithm(algorithm, hash_name):
    def compute_hash(*parts):
        return hashlib.new(hash_name, ":".join(parts).encode()).hexdigest()

    def handle_request(handler):
        fields = parse_keqv_list(parse_http_list(handler.headers.get("Authorization", "")[7:]))
        if fields.get("algorithm") == algorithm and fields["opaque"] == "o":
            secret = compute_hash(USER, "a, b", PASSWORD)
            if algorithm.endswith("-sess"):
                secret = compute_hash(secret, "n", fields["cnonce"])
            request = compute_hash("GET", handler.path)
            expected = compute_hash(secret, "n", fields["nc"], fields["cnonce"], "auth", request)
            if fields["response"] == expected:
                return handler.send_body(b"body")
        handler.send_response(401)
        for name in ("UNKNOWN", "SHA-256", algorithm):
            parameters = f'realm="a, b", qop=auth, nonce="n", opaque="o", algorithm={name}'
            handler.send_header("WWW-Authenticate", f"Digest {parameters}")
        return handler.end_headers()

    with serve_http(handle_request) as host:
        assert download_body(f"http://{CREDENTIALS}@{host}/a?b=c") == b"body"


def test_digest_authentication_outlasts_server_errors():
    statuses = [503] * 8 + [200]
    with serve_http(
        lambda h: h.check_credentials("Digest") and h.send_body(b"", statuses.pop(0))
    ) as host:
        client = HttpClient(f"http://{CREDENTIALS}@{host}/", {}, StopEvent())
        for _ in range(8):
            with pytest.raises(OSError, match="503"):
                client.open_url(client.url)
        with client.open_url(client.url) as response:
            assert response.status == 200


def test_secrets_are_not_sent_to_another_origin():
    origin_requests, other_requests = [], []

    def redirect_request(handler):
        origin_requests.append(handler.headers)
        if handler.check_credentials("Basic"):
            handler.send_body(b"", 302, Location=f"http://{other_host}/")

    with (
        serve_http(lambda h: (other_requests.append(h.headers), h.check_credentials("Basic"))) as (
            other_host
        ),
        serve_http(redirect_request) as host,
        pytest.raises(OSError, match="401"),
    ):
        url = f"http://{CREDENTIALS}@{host}/|user-agent=Sport%20Box&Cookie=a=b"
        download_body(url, headers={"X-Token": "t"})
    names = ("User-Agent", "Cookie", "X-Token")
    assert [origin_requests[0].get_all(name) for name in names] == [["Sport Box"], ["a=b"], ["t"]]
    assert [[headers[n] for n in (*names, "Authorization")] for headers in other_requests] == [
        ["Sport Box", None, None, None]
    ]


def test_header_with_line_break_is_refused_without_its_value():
    with pytest.raises(InputError, match="X-Token header has a control character") as raised:
        list(Source("http://127.0.0.1/", headers={"X-Token": "hunter2\nA: b"}).read(True, False))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("handle_request", "message"),
    [
        (
            lambda h: h.send_body(b"", 503, X_HDHomeRun_Error="805 All Tuners In Use"),
            r"503 Service Unavailable \(805 All Tuners In Use\)",
        ),
        (lambda h: None, "closed the connection without a response"),
        (lambda h: h.wfile.write(b"RTSP/1.0 200 OK\r\n\r\n"), "invalid HTTP response"),
        (lambda h: h.send_body(b"", 302, Location="/"), "redirected more than 10 times"),
        (lambda h: h.send_body(b"", 302, Location=f"file://{__file__}"), "scheme is not http"),
        (lambda h: h.send_body(b"a", Content_Length="2"), "connection was dropped"),
        (lambda h: h.send_body(gzip.compress(bytes(1 << 21))), "limit of 1048576 bytes"),
        (lambda h: h.send_body(gzip.compress(bytes(99))[:-9]), "not valid gzip data"),
    ],
)
def test_error_names_its_cause(handle_request, message):
    with serve_http(handle_request) as host, pytest.raises(OSError, match=message):
        download_body(f"http://{host}/")


def test_retry_after_extends_backoff():
    class RecordingEvent(list):
        wait = list.append

    with (
        serve_http(lambda h: h.send_body(b"", 429, Retry_After="17")) as host,
        pytest.raises(OSError, match="429") as raised,
    ):
        download_body(f"http://{host}/")
    Backoff(delays_s := RecordingEvent(), until_eof=False).wait_for_retry(raised.value)
    assert delays_s == [17]


@pytest.mark.parametrize("is_file_compressed", [False, True])
def test_gzip_is_decompressed(is_file_compressed):
    document = bytes(range(256)) * 1000
    body = gzip.compress(gzip.compress(document) if is_file_compressed else document)
    with serve_http(lambda h: h.send_sized_body(body, Content_Encoding="gzip")) as host:
        assert download_body(f"http://{host}/guide.xml.gz") == document


def test_connection_is_reused_until_the_server_closes_it():
    ports = []

    def handle_request(handler):
        ports.append(handler.client_address[1])
        handler.send_sized_body(b"body")
        handler.close_connection = len(ports) == 2

    with serve_http(handle_request, keep_alive=True) as host:
        client = HttpClient(f"http://{host}/", {}, StopEvent())
        for _ in range(3):
            with client.open_url(client.url) as response:
                assert response.read_body(4) == b"body"
        client.close()
    assert ports[0] == ports[1] != ports[2]


def test_proxy_from_environment_is_used(monkeypatch):
    with (
        serve_http(lambda h: h.send_body(b"direct")) as host,
        serve_http(lambda h: h.send_body(h.path.encode())) as proxy_host,
    ):
        monkeypatch.setenv("http_proxy", f"http://{proxy_host}")
        monkeypatch.setenv("no_proxy", "")
        assert download_body(f"http://{host}/a") == f"http://{host}/a".encode()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert download_body(f"http://{host}/a") == b"direct"


@pytest.mark.parametrize("stage", ["dns", "connect", "tls", "headers", "body", "playlist"])
def test_stop_cancels_request(stage, monkeypatch):
    """Each of these waits would otherwise last at least 10 s."""
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        host, port = server.getsockname()
        if stage == "dns":
            stack.callback((release := threading.Event()).set)
            monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: release.wait(20) and [])
            host = "localhost"
        elif stage == "connect":  # Linux ignores a SYN while the accept queue is full
            stack.enter_context(socket.create_connection((host, port)))
        source = Source(f"{'https' if stage == 'tls' else 'http'}://{host}:{port}/")
        events = []
        reader = threading.Thread(target=events.extend, args=(source.read(True, False),))
        reader.start()
        if stage not in ("dns", "connect"):
            connection = stack.enter_context(server.accept()[0])
            connection.recv(65_536)
        if stage in ("body", "playlist"):
            body = b"#EXTM3U\n" if stage == "playlist" else bytes(100)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + body)
        time.sleep(0.1)
        assert reader.is_alive()
        source.stop_event.set()
        reader.join(5)
        assert (reader.is_alive(), events) == (False, [])
        if stage in ("headers", "body", "playlist"):
            assert connection.recv(1) == b""
