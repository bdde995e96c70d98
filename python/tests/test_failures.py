"""Bad input, a server in trouble, and threads that change behind the saver's back."""

import asyncio
import json
import multiprocessing
import os
import pickle
import threading
import time
from email.utils import formatdate

import httpx
import pytest

from chatfold import ChatfoldError
from chatfold._agent import http as _http
from support import Server, Twin, Wire, body_of, echo, id_of, line_graph, new_thread, say, texts
from turns import PATIENCE, Panel, eventually


def lose_request(_):
    raise httpx.ConnectError("lost")


def lose_reply(forward):
    forward().close()
    raise httpx.ReadError("lost")


@pytest.mark.parametrize(
    "fail",
    [
        lambda _: httpx.Response(429),
        lambda _: httpx.Response(503, headers={"retry-after": "Fri, 1 Jan 99999 00:00:00 GMT"}),
        lambda _: httpx.Response(502, text="<h1>Bad gateway</h1>"),
        lambda _: httpx.Response(404, text="Not found"),
        lambda _: httpx.Response(404, json={"code": "no_route"}),
        lose_request,
        lose_reply,
    ],
)
def test_turns_are_stored_once_when_every_request_first_fails(server, monkeypatch, fail):
    monkeypatch.setattr(_http, "FIRST_DELAY_SECONDS", 0.001)
    wire, thread = Wire(), new_thread()
    failed = set()

    def fail_first(request, forward):
        key = (request.method, request.url, request.content)
        if key in failed:
            return forward()
        failed.add(key)
        return fail(forward)

    wire.intercept = fail_first
    saver = Twin(server, wire=wire)
    for text in "ab":
        line_graph(saver).invoke(say(text), thread)

    assert server.lines(thread) == ["user: a", "agent: re a", "user: b", "agent: re b"]
    saver.check_history(thread)
    saver.chatfold.delete_thread(id_of(thread))
    assert server.saver().get_tuple(thread) is None


@pytest.mark.parametrize("as_date", [False, True])
def test_a_retry_waits_as_long_as_retry_after_says_and_the_last_failure_is_raised(server, as_date):
    wire, start = Wire(), time.monotonic()
    headers = {"retry-after": formatdate(time.time() + 2, usegmt=True) if as_date else "1"}
    wire.intercept = lambda *_: httpx.Response(503, json={"message": "database is down"}, headers=headers)
    with pytest.raises(ChatfoldError, match="503 database is down"):
        server.saver(wire, retries=1).get_tuple(new_thread())
    assert time.monotonic() - start >= 1
    assert len(wire.requests) == 2


@pytest.mark.parametrize("status", [301, 400, 401, 409, 413, 500])
def test_a_refusal_fails_the_graph_at_once(server, status):
    wire = Wire()
    refusal = httpx.Response(status, json={"message": "the cause"}, headers={"location": "/"})
    wire.intercept = lambda request, forward: refusal if b'"checkpoint":' in request.content else forward()
    with pytest.raises(ChatfoldError, match="the cause") as raised:
        line_graph(server.saver(wire)).invoke(say("a"), new_thread(), durability="exit")
    assert pickle.loads(pickle.dumps(raised.value)).status == status
    assert sum("checkpoint" in body_of(request) for request in wire.requests) == 1


def test_an_address_that_is_not_chatfolds_does_not_pass_for_an_empty_thread(server):
    wire = Wire()
    saver = server.saver(wire, retries=0)
    for answer, message in [
        (lambda *_: httpx.Response(404), "404"),
        (lambda *_: httpx.Response(200, text="<!doctype html>"), "is url a chatfold server"),
        (lambda *_: lose_request(None), f"no answer from {server.url}"),
    ]:
        wire.intercept = answer
        with pytest.raises(ChatfoldError, match=message):
            saver.get_tuple(new_thread())


@pytest.mark.parametrize(
    "option",
    [
        *({"url": None}, {"url": "localhost:8080"}, {"url": "http://user:secret@127.0.0.1"}),
        *({"token": None}, {"token": "sec\nret"}, {"retries": -1}, {"baseline_bytes": 0}),
        *({"messages_channel": ""}, {"prefix": None}, {"http_client": "yes"}, {"reader_channels": "todos"}),
    ],
)
def test_a_wrong_option_is_refused_by_name(server, option):
    with pytest.raises(ValueError, match=f"chatfold: {next(iter(option))} must be") as raised:
        server.saver(**option)
    assert "sec" not in str(raised.value)


def test_a_forked_worker_has_threads_connections_and_locks_of_its_own(server):
    gate = threading.Event()
    panel = Panel(server, ["In the parent", gate])
    asyncio.run(panel.saver.aget_tuple(panel.thread))
    accepted = panel.post("send", text="Go")
    eventually(panel.drafts, [("text", "In the parent")])

    def work():
        server.client = httpx.Client(verify=False, trust_env=False)
        panel.thread = new_thread()
        assert texts(asyncio.run(line_graph(panel.saver).ainvoke(say("a"), panel.thread))) == ["a", "re a"]
        panel.model.replies.append(["In the child", threading.Event()])
        stopped = panel.post("send", text="Go")
        eventually(panel.drafts, [("text", "In the child")])
        panel.stop()
        assert stopped.done.result(PATIENCE).state == "stopped"
        os._exit(0)

    child = multiprocessing.get_context("fork").Process(target=work)
    with panel.saver._threads._workflows._lock:  # As if another thread were using it.
        child.start()
    child.join(PATIENCE)
    child.kill()
    gate.set()
    assert (child.exitcode, accepted.done.result(PATIENCE).state) == (0, "finished")


def test_a_saver_does_not_print_its_token(server):
    saver = server.saver()
    assert server.token not in repr(saver) + repr(vars(saver))


def test_a_prefix_keeps_threads_apart_and_reading_creates_no_workflow(server):
    one, two = (server.saver(prefix=f"{id_of(new_thread())}/") for _ in range(2))
    thread = {"configurable": {"thread_id": " a&b=é/?#+ "}}
    line_graph(one).invoke(say("a"), thread)

    assert two.get_tuple(thread) is None
    assert list(two.list(None)) == []
    assert server.request("GET", "?per_page=1")[0]["key"].startswith(one._threads.key_of(" "))
    assert [id_of(saved.config) for saved in one.list(None)] == [id_of(thread)] * 3


def test_another_writers_workflow_is_not_taken_for_a_thread(server):
    thread = new_thread()
    body = {"thread_ts": "t1", "metadata": {}, "checkpoint": {"chatfold": {"key": id_of(thread), "blobs": []}}}
    server.request("POST", f"/{server.workflow(thread)}/checkpoints", body)
    with pytest.raises(ChatfoldError, match="another writer's data"):
        server.saver().get_tuple(thread)


def test_a_thread_that_another_saver_begins_again_is_seen_as_it_now_is(server):
    saver, other, thread = server.saver(), server.saver(), new_thread()
    line_graph(saver).invoke(say("a"), thread)
    other.delete_thread(id_of(thread))
    line_graph(other).invoke(say("b"), thread)
    assert texts(line_graph(saver).invoke(say("c"), thread)) == ["b", "re b", "c", "re c"]


def test_a_remembered_workflow_does_not_lead_into_another_thread_of_a_replaced_database(server):
    wire, thread = Wire(), new_thread()
    with Server() as first, Server() as second:
        saver = first.saver(wire)
        line_graph(saver).invoke(say("a"), thread)
        line_graph(second.saver()).invoke(say("someone else's"), new_thread())

        def redirect(request, forward):
            request.url = request.url.copy_with(port=httpx.URL(second.url).port)
            request.headers["authorization"] = f"Bearer {second.token}"
            return forward()

        wire.intercept = redirect
        assert texts(line_graph(saver).invoke(say("b"), thread)) == ["b", "re b"]


def test_a_graph_whose_thread_is_deleted_fails_and_does_not_make_it_again(server):
    saver, thread = server.saver(), new_thread()

    def erase(_):
        saver.delete_thread(id_of(thread))
        return say("b")

    with pytest.raises(ChatfoldError, match="the thread was deleted"):
        line_graph(saver, erase).invoke(say("a"), thread, durability="sync")
    assert server.request("GET", f"?key={id_of(thread)}") == []


@pytest.mark.parametrize("answer", [echo, lambda state: line_graph(None).invoke(state)])
def test_a_graph_that_runs_during_a_redaction_cannot_bring_the_text_back(server, answer):
    secret, saver, thread = "sk-live-0123456789abcdef", server.saver(), new_thread()
    workflow = server.workflow(thread)

    def repeat(state):
        server.request("POST", f"/{workflow}/redactions", {"text": secret})
        saver.get_tuple(thread)  # Someone else reads the redacted state through the same saver.
        return answer(state)

    with pytest.raises(ChatfoldError) as raised:
        line_graph(saver, repeat).invoke(say(f"my key is {secret}"), thread, durability="sync")

    assert raised.value.code == "redacted"
    assert texts(line_graph(saver).invoke(say("b"), thread)) == ["my key is [redacted]", "b", "re b"]
    assert secret not in json.dumps([server.request("GET", f"/{workflow}/checkpoints"), server.chat(thread)])


def test_a_state_that_builds_on_a_lost_checkpoint_is_an_error(server):
    wire, thread = Wire(), new_thread()

    def lose_one(request, forward):
        if "writes" in body_of(request):
            return httpx.Response(413)  # They then come one by one.
        return httpx.Response(201, json={}) if body_of(request).get("metadata", {}).get("step") == 1 else forward()

    wire.intercept = lose_one
    line_graph(server.saver(wire), echo, lambda state: echo(state)).invoke(say("a"), thread)
    with pytest.raises(ChatfoldError, match="is incomplete"):
        server.saver().get_tuple(thread)
