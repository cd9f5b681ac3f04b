"""What is sent to an OTLP collector and to Pyroscope, as their own tools decode it."""

import json
import os
import shutil
import socket
import time
from collections import Counter
from pathlib import Path

from support import HOTSTACK, compile_program, need_root, run, started, tool, unavailable
from support.conda import conda_prefix
from support.fleet import as_exported, info, push, stacks_of
from support.memory import STEPS_PEAK, megabytes
from support.pprof import raw, top
from support.receiver import receiving
from support.synthetic import with_memory


def save_bodies(requests, folder):
    paths = [folder / f"body{number}" for number in range(len(requests))]
    for path, request in zip(paths, requests):
        path.write_bytes(request.body)
    return paths


def decode_otlp(requests, folder):
    python = conda_prefix("otlp", "opentelemetry-proto=1.45") / "bin/python"
    script = Path(__file__).with_name("decode_otlp.py")
    return json.loads(run(python, script, *save_bodies(requests, folder)).stdout)


def stacks_in(profiles):
    stacks = Counter()
    for profile in profiles:
        for sample in profile["samples"]:
            assert sample["value"] % profile["period"] == 0
            stacks[tuple(sample["stack"])] += sample["value"] // profile["period"]
    return stacks


def test_otlp_has_each_rotation_with_its_stacks_and_labels(service, program, tmp_path):
    settings = {**os.environ, "OTEL_RESOURCE_ATTRIBUTES": "region=eu%2C1,version=0"}
    before_ns = time.time_ns()
    with receiving() as server:
        push(server.url("otlp"), tmp_path / "a.hst", "--rotate", "300ms", "--service", "api",
             "--label", "version=1.4", "--label", "container=c1", service, 1, program=program,
             env=settings)
    assert {(each.path, each.headers["Content-Type"]) for each in server.requests} == {
        ("/v1development/profiles", "application/x-protobuf")}
    profiles = decode_otlp(server.requests, tmp_path)
    files = [path for path in sorted(tmp_path.glob("a.*.hst")) if stacks_of([path])]
    assert [stacks_in([each]) for each in profiles] == [
        as_exported(stacks_of([path])) for path in files]
    assert any(stack[-4:] == ("main", "parse", "decode", "spend") for stack in stacks_in(profiles))
    assert len({each["id"] for each in profiles if len(each["id"]) == 32}) == len(files)
    for profile in profiles:
        assert (profile["type"], profile["unit"]) == ("cpu", "nanoseconds")
        assert before_ns < profile["start_ns"] <= time.time_ns() - profile["duration_ns"]
        assert profile["resource"] == {"service.name": "api", "host.name": socket.gethostname(),
                                       "container.id": "c1", "version": "1.4", "region": "eu,1"}


def test_without_rotation_an_upload_goes_every_ten_seconds(service, tmp_path):
    with receiving() as server:
        address = server.url("otlp").removeprefix("otlp+")
        push("otlp", tmp_path / "a.hst", service, 12,
             env={**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": f"{address}/base/"})
    assert server.requests[0].path == "/base/v1development/profiles"
    first, second, *rest = profiles = decode_otlp(server.requests, tmp_path)
    assert first["duration_ns"] >= 10e9
    assert first["start_ns"] + first["duration_ns"] == second["start_ns"]
    assert first["resource"]["service.name"] == service.name
    assert stacks_in(profiles) == as_exported(stacks_of([tmp_path / "a.hst"]))


def test_each_process_has_its_own_service_and_container(service, tmp_path):
    """In a mount namespace, a file stands in for one process's list of control groups."""
    need_root("to mount")
    if run("unshare", "--mount", "true", status=None).returncode:
        unavailable("mount namespaces are forbidden")
    container, groups = "0123456789abcdef" * 4, tmp_path / "cgroup"
    groups.write_text(f"0::/system.slice/docker-{container}.scope\n")
    other = shutil.copy(service, tmp_path / "other")
    with receiving() as server, started(service, 60) as inside, started(other, 60) as outside:
        run("unshare", "--mount", "sh", "-c", f'mount --bind $0 /proc/{inside.pid}/cgroup && "$@"',
            groups, HOTSTACK, "record", "--push", server.url("otlp"), "-o", tmp_path / "a.hst",
            "-p", f"{inside.pid},{outside.pid}", "-d", "1")
    profiles = {each["resource"]["service.name"]: each
                for each in decode_otlp(server.requests, tmp_path)}
    assert profiles["service"]["resource"]["container.id"] == container
    assert profiles["other"]["resource"].get("container.id") != container
    for name, profile in profiles.items():
        assert stacks_in([profile]) == as_exported(
            stacks_of([tmp_path / "a.hst"], "--process", name))


def test_pyroscope_gets_pprof_with_the_local_totals(service, tmp_path):
    before = int(time.time())
    with receiving() as server:
        push(server.url("pyroscope"), tmp_path / "a.hst", "--rotate", "400ms", "--service",
             "my api", "--label", "version=1&4", "--label", "host=web1", service, 0.6)
    totals = Counter()
    for request, path in zip(server.requests, save_bodies(server.requests, tmp_path)):
        assert (request.path, request.query["format"]) == ("/ingest", "pprof")
        assert request.query["name"] == "my_api{host=web1,version=1&4}"
        assert before <= int(request.query["from"]) < int(request.query["until"]) <= time.time() + 1
        totals.update({name: total for name, (_, total) in top(path, "-sample_index=0").items()})
    local = as_exported(stacks_of(tmp_path.glob("a.*.hst")))
    assert totals == {name: sum(count for stack, count in local.items() if name in stack)
                      for stack in local for name in stack}


def test_each_upload_has_the_memory_that_was_live(tmp_path):
    program = compile_program("memory/steps.c", tmp_path, "-pthread")
    with receiving() as server:
        push(server.url("otlp"), tmp_path / "a.hst", "--memory", "--rotate", "100ms", program)
    profiles = decode_otlp(server.requests, tmp_path)
    made, live, peaks = (
        [each for each in profiles if (each["type"], each["unit"]) == (name, "bytes")]
        for name in ("alloc_space", "inuse_space", "peak_space"))
    assert megabytes(stacks_in(made)) == {**STEPS_PEAK, "comes_last": 20}
    assert STEPS_PEAK in [megabytes(stacks_in([each])) for each in peaks]
    levels = [megabytes(stacks_in([each])) for each in live]
    assert levels.count({"stays": 100}) > 1  # even where nothing else happened
    assert levels[-1] == {"stays": 100, "comes_last": 20}


def test_pyroscope_is_asked_not_to_add_up_live_memory(tmp_path):
    program = compile_program("memory/steps.c", tmp_path, "-pthread")
    with receiving() as server:
        push(server.url("pyroscope"), tmp_path / "a.hst", "--memory", program)
    aggregations = {}
    for request in server.requests:
        (tmp_path / "body.pprof").write_bytes(request.body)
        for kind in raw(tmp_path / "body.pprof"):
            aggregations[kind] = request.query.get("aggregationType")
    assert aggregations["inuse_space/bytes"] == aggregations["peak_space/bytes"] == "average"
    assert aggregations["alloc_space/bytes"] is None


def test_every_series_is_sent_and_none_twice(tmp_path):
    path = with_memory().save(tmp_path / "a.hst")
    series = info(path)["series"]
    one_service = {**os.environ, "OTEL_SERVICE_NAME": "api"}
    with receiving() as server:
        run(tool("push_file"), server.url("otlp"), path, tmp_path / "spool", env=one_service)
    profiles = decode_otlp(server.requests, tmp_path)
    assert [(each["type"], each["unit"], stacks_in([each])) for each in profiles] == [
        (each["name"], each["unit"], as_exported(stacks_of([path], "--sample-type", each["name"])))
        for each in series]

    with receiving(200, 503) as server:
        run(tool("push_file"), server.url("pyroscope"), path, tmp_path / "spool", env=one_service)
    sums = [list(raw(body).items())[-1] for body in save_bodies(server.accepted, tmp_path)]
    assert sums == [(f"{each['name']}/{each['unit']}", each["samples"] * each["period"])
                    for each in series]
