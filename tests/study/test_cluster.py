"""`infer --ray`, on a real cluster of two nodes on loopback."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import attrs
import psutil
import pytest

from pibench.backends.cluster import worker
from pibench.backends.cluster.driver import require_alike
from pibench.backends.cluster.shares import Shares
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput, Mismatch
from pibench.records import Message, Numerics, Request, Setup
from pibench.stages.infer import infer
from pibench.stages.report import results_of
from pibench.stages.score import score
from pibench.study import model_files
from tests.support.studies import ROOT

NUMERICS = Numerics("invariant", 1, {"gpu": "A800"})
SETUP = Setup(
    **dict.fromkeys(["weights", "config", "tokenizer", "template"], ""),
    adapter=None,
    template_options={},
    context_tokens=None,
    numerics=NUMERICS,
)


def asking(*turns):
    return Request(SETUP, tuple(Message("user", turn) for turn in turns), 1)


def test_questions_on_one_passage_and_later_turns_stay_with_one_worker():
    shares = Shares("ab")
    for question in range(5):
        for passage in ("iron", "zinc", "lead", "gold", "tin"):
            shares.add(asking(f"{passage} passage, question {question}"))
    taken = {name: shares.take(name, 99, idle=True) for name in "ab"}
    passages = [{request.messages[0].content.split()[0] for request in some} for some in taken.values()]
    assert (sorted(map(len, passages)), passages[0] & passages[1]) == ([2, 3], set())
    shares.add(later := asking(taken["b"][0].messages[0].content, "reply", "more"))
    assert (shares.take("a", 9, idle=False), shares.take("b", 9, idle=False)) == ([], [later])


def test_an_idle_worker_takes_over_work_and_none_is_lost_or_doubled():
    shares, requests = Shares("abc"), [asking(f"{number:03}") for number in range(50)]
    for request in requests:
        shares.add(request)
    shares.lose("c", shares.take("c", 5, idle=True))
    done = [one for some in iter(lambda: shares.take("a", 4, idle=True), []) for one in some]
    assert sorted(done, key=lambda request: request.messages[0].content) == requests


def test_hardware_that_would_change_bits_is_refused():
    require_alike([("one", NUMERICS), ("two", NUMERICS)])
    with pytest.raises(BadInput, match=r"two: .*H100"):
        require_alike([("one", NUMERICS), ("two", attrs.evolve(NUMERICS, depends_on={"gpu": "H100"}))])


def test_a_worker_refuses_weights_that_arrived_damaged(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_inbox", lambda bound: tmp_path)
    bound, receiver = model_files.bind(ROOT, str(tiny_model), None, "model"), worker.Worker("cpu", Tuning())
    for name in receiver.lacking(bound, "model"):
        content = (tiny_model / name).read_bytes()
        receiver.receive(bound, name, content[:-1] if name == "model.safetensors" else content, True)
    assert receiver.lacking(bound, "model") == ["model.safetensors"]
    with pytest.raises(Mismatch, match=r"changed: .*model\.safetensors"):
        worker._checked(bound, "model")


TWO_NODES = """
import sys
from ray.cluster_utils import Cluster

cluster, node = Cluster(), {"num_cpus": 1, "object_store_memory": 10**8}
cluster.add_node(include_dashboard=False, no_monitor=True, **node)
cluster.add_node(**node)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture
def cluster(tmp_path_factory):
    """The head's address, an environment that reaches it, and the process that the nodes descend from."""
    home = tmp_path_factory.mktemp("ray")
    # Without this file, a head node asks the cloud metadata services where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    deaf = socket.socket()
    deaf.bind(("127.0.0.1", 0))
    settings = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "RAY_USAGE_STATS_ENABLED": "0",
        # With statistics off, a head node still reports that they are.
        "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": "for-this-test-only",
        # On any system, this keeps Ray on loopback, and from looking for a route to a public address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with deaf, subprocess.Popen([sys.executable, "-c", TWO_NODES], env=settings, **pipes) as nodes:
        yield nodes.stdout.readline().strip(), settings, psutil.Process(nodes.pid)
        nodes.communicate()


def test_a_worker_killed_midway_leaves_the_single_process_digest(cluster, make_tiny_study, tmp_path):
    address, settings, nodes = cluster
    alone, spread = (make_tiny_study(tmp_path / name, items_per_task=8) for name in ("alone", "spread"))
    infer(alone, Tuning(threads=1))
    command = [
        sys.executable,
        "-m",
        "pibench",
        "infer",
        "--study",
        spread.root,
        "--ray",
        address,
        "--batch-size",
        "2",
    ]
    with subprocess.Popen(command, env=settings, stderr=subprocess.PIPE, text=True) as driver:
        while driver.poll() is None and len(spread.records.read()) < 4:
            time.sleep(0.01)
        next(one for one in nodes.children(recursive=True) if "ray::Worker" in one.name()).kill()
        printed = driver.stderr.read()
    assert (driver.returncode, "A worker died" in printed) == (0, True), printed
    assert len(spread.run().sessions[-1].loads[0].workers) == 2
    assert results_of(spread, score(spread)).digest == results_of(alone, score(alone)).digest
