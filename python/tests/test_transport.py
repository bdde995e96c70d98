"""Connections, certificates and proxies."""

import contextlib
import os
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from chatfold import ChatfoldError
from chatfold._agent.http import Http
from support import Server, line_graph, new_thread, say

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"


@contextlib.contextmanager
def scripted(*replies):
    """A client of a server that gives these replies in turn, and the port that each request came from."""
    left, ports = list(replies), []

    class Scripted(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            ports.append(self.client_address[1])
            reply = left.pop(0)
            self.wfile.write(reply)
            self.close_connection = reply not in (OK, b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with contextlib.closing(Http(f"http://127.0.0.1:{server.server_port}", "token", 0, None)) as http:
                yield http, ports
        finally:
            server.shutdown()


def test_a_connection_is_used_again_unless_it_has_been_idle_for_long(monkeypatch):
    with scripted(OK, OK, OK) as (http, ports):
        assert http.request("GET", "") == http.request("GET", "") == {}
        monkeypatch.setattr("chatfold._agent.transport.IDLE_SECONDS", 0)
        assert http.request("GET", "") == {}
    assert ports[0] == ports[1] != ports[2]


def test_a_proxys_farewell_to_an_idle_connection_is_not_taken_for_a_reply():
    with scripted(OK, b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n\r\n", OK) as (http, _):
        assert http.request("GET", "") == http.request("GET", "") == {}


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\n[\r\n2\r\n1]\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n[1]",
    ],
)
def test_a_reply_need_not_give_its_length(reply):
    with scripted(reply, OK) as (http, _):
        assert [http.request("GET", ""), http.request("GET", "")] == [[1], {}]


@pytest.mark.parametrize("reply", [b"", OK[:-1], b"SSH-2.0\r\n"])
def test_a_reply_that_is_late_cut_off_or_not_http_spoils_no_later_request(reply):
    with scripted(OK, reply, OK) as (http, ports):
        http.request("GET", "")
        start = time.monotonic()
        with pytest.raises(ChatfoldError, match="no answer from"):
            http.request("GET", "", timeout=0.2)
        assert time.monotonic() - start < 30
        assert http.request("GET", "") == {}
    assert ports[1] != ports[2]


def test_a_body_that_is_refused_while_it_is_sent_gets_the_refusal():
    with Server("--max-body", "1MiB") as server, pytest.raises(ChatfoldError) as raised:
        Http(server.url, server.token, 0, None).request("POST", "", b" " * 30_000_000)
    assert raised.value.status == 413


def test_an_address_may_be_of_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with Server("--listen", "[::1]:0") as server:
        assert server.saver(retries=0).get_tuple(new_thread()) is None


def test_a_connection_that_the_server_closed_costs_no_retry():
    with Server() as first:
        saver = first.saver(retries=0)
        assert saver.get_tuple(new_thread()) is None
    with Server("--listen", first.url.removeprefix("http://"), token=first.token):
        assert saver.get_tuple(new_thread()) is None
    with pytest.raises(ChatfoldError, match="no answer from"):
        saver.get_tuple(new_thread())


@pytest.fixture
def behind_tls(server, tmp_path):
    """The https address of a proxy before the server, and the file with its key and self-signed certificate."""
    pem = tmp_path / "proxy.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout - -subj /CN=proxy"
    made = subprocess.run(["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], capture_output=True)
    pem.write_bytes(made.stdout)

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = server.client.request(
                self.command, server.url + self.path, content=body, headers=dict(self.headers)
            )
            self.send_response_only(reply.status_code)
            self.send_header("content-length", len(reply.content))
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"https://127.0.0.1:{proxy.server_port}", pem
        proxy.shutdown()


def test_https_works_once_its_certificate_is_trusted(server, behind_tls, monkeypatch):
    (url, certificate), thread = behind_tls, new_thread()
    with pytest.raises(ChatfoldError, match=r"no answer from .*CERTIFICATE_VERIFY_FAILED"):
        server.saver(url=url, retries=0).get_tuple(thread)

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    line_graph(server.saver(url=url)).invoke(say("a"), thread)
    assert server.lines(thread) == ["user: a", "agent: re a"]


def test_https_heeds_the_environments_proxy_and_plain_http_does_not(server, monkeypatch):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append(self.path)
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_port}")
        try:
            assert server.saver().get_tuple(new_thread()) is None
            with pytest.raises(ChatfoldError, match="403"):
                server.saver(url=server.url.replace("http:", "https:"), retries=0).get_tuple(new_thread())
        finally:
            proxy.shutdown()
    assert asked == [server.url.removeprefix("http://")]
