"""Two hosts, played by network namespaces that are joined to each other and to nothing else."""

import json
import math
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import reference
from harness import BIN, Job, Run, changed, execute, write_job
from jobs import mlp_job

ADDRESSES = ("10.0.0.1", "10.0.0.2")
# In place of ssh. The second host has its own name, processes and temporary folder, and no job.
AGENT = """#!/bin/sh
shift
exec ip netns exec {namespace} unshare --uts --pid --kill-child --mount-proc sh -ec "
  hostname second
  for folder in /dev/shm {temporary} {job}; do mount -t tmpfs none \\$folder; done
  $*"
"""


@dataclass
class Hosts:
    namespaces: list[str]
    scratch: Path

    def train(self, job: Job, ranks_per_host: int) -> Run:
        path, run = write_job(job, self.scratch), self.scratch / "run"
        temporary, agent, hosts = (self.scratch / name for name in ("tmp", "agent", "hosts"))
        temporary.mkdir()
        agent.write_text(
            AGENT.format(namespace=self.namespaces[1], temporary=temporary, job=path.parent)
        )
        agent.chmod(0o700)
        hosts.write_text("".join(f"{address} slots={ranks_per_host}\n" for address in ADDRESSES))
        flags = "--allow-run-as-root --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1"
        execute(
            *f"ip netns exec {self.namespaces[0]} env TMPDIR={temporary} mpiexec {flags}".split(),
            *("--mca", "btl", "self,sm,tcp", "--prtemca", "plm_ssh_agent", agent),
            *("--hostfile", hosts, BIN / "dtc", "train", path, "--out", run, "--timeout", 60),
        )
        return Run(run)

    def bytes_on_the_wire(self) -> int:
        shown = execute("ip", "-n", self.namespaces[0], "-json", "-s", "link", "show", "wire")
        return int(json.loads(shown.stdout)[0]["stats64"]["tx"]["bytes"])


@pytest.fixture
def hosts(tmp_path: Path) -> Iterator[Hosts]:
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs ip, from iproute2, and unshare")
    first, second = names = [f"dtc-test-{os.getpid()}-{index}" for index in range(2)]

    def attempt(command: str) -> None:
        result = subprocess.run(command.split(), capture_output=True, text=True)
        if result.returncode != 0:
            pytest.skip(f"`{command}` is not allowed here: {result.stderr.strip()}")

    with ExitStack() as cleanup:
        for name in names:
            attempt(f"ip netns add {name}")
            cleanup.callback(execute, "ip", "netns", "delete", name)
        attempt(f"ip -n {first} link add wire type veth peer name wire netns {second}")
        attempt(f"ip netns exec {second} unshare --uts --pid --kill-child --mount-proc true")
        for name, address in zip(names, ADDRESSES, strict=True):
            execute("ip", "-n", name, "address", "add", f"{address}/24", "dev", "wire")
            for link in ("lo", "wire"):
                execute("ip", "-n", name, "link", "set", link, "up")
        yield Hosts(names, tmp_path)


@pytest.mark.parametrize("parallel", [{"data": 2}, {"pipeline": 4}], ids=["data", "pipeline"])
def test_two_hosts_train_as_one_rank_does(
    parallel: dict[str, Any], hosts: Hosts, tmp_path: Path
) -> None:
    job = changed(mlp_job(tmp_path), parallel=parallel)
    run = hosts.train(job, ranks_per_host=math.prod(parallel.values()) // 2)
    reference.assert_matches(run, job)
    assert hosts.bytes_on_the_wire() > sum(run.column("bytes_sent")) > 0
