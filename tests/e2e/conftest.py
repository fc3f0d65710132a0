import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from engines import KINDS
from harness import CGROUPS, MODE, Host, kill_all_below, until
from nomad import Agent

REPORTS = Path("/run/sanitizer")


def pytest_configure(config):
    if not MODE:
        pytest.exit("these tests change the host, so they run only in tests/sandbox")
    config.addinivalue_line("markers", "slow: waits for one of gpuward's own time limits")
    config.addinivalue_line("markers", "engines: needs what scripts/fetch-engines brings")
    config.addinivalue_line("markers", "nomad: needs that too, and cgroups with controllers")
    config.addinivalue_line("markers", "slurm: needs the same, with cgroup v1")
    config.addinivalue_line("markers", "hub: needs what scripts/fetch-engines brings")
    REPORTS.mkdir(exist_ok=True)
    REPORTS.chmod(0o777)
    os.environ["G_SLICE"] = "always-malloc"
    os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = f"log_path={REPORTS}/report"


@pytest.fixture(autouse=True)
def cgroup():
    """Each test runs in a cgroup of its own, and nothing that it started outlives it."""
    path = Path(tempfile.mkdtemp(prefix="test-", dir=CGROUPS))
    path.chmod(0o755)
    (path / "cgroup.procs").write_text("0")
    yield path
    (CGROUPS / "cgroup.procs").write_text("0")
    until(lambda: kill_all_below(path))
    subprocess.check_output(["gpuward", "fence", "down"])
    for directory, _, _ in os.walk(path, topdown=False):
        os.rmdir(directory)
    reports = "".join(report.read_text() for report in REPORTS.iterdir())
    for report in REPORTS.iterdir():
        report.unlink()
    assert "ERROR" not in reports and "runtime error" not in reports, reports


@pytest.fixture
def directory():
    """Unlike pytest's own, other users can enter it."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def make_host(directory):
    hosts, numbers = [], itertools.count()

    def make(spec, *options, daemon=True):
        hosts.append(Host(directory / f"host{next(numbers)}", spec, *options))
        if daemon:
            hosts[-1].start_daemon()
        return hosts[-1]

    yield make
    for host in hosts:
        if host.daemon:
            host.daemon.terminate()
            status = host.daemon.wait()
            print(host.log.read_text()[-4000:])
            assert status in (0, -signal.SIGKILL)
            assert "CRITICAL" not in host.log.read_text()


@pytest.fixture
def host(make_host):
    return make_host("two-m60")


@pytest.fixture
def eight(make_host):
    return make_host("eight-shuffled")


@pytest.fixture
def make_engine(make_host):
    engines = []

    def make(kind, host):
        engines.append(KINDS.get(kind, kind)(host))
        return engines[-1]

    yield make
    for engine in engines:
        engine.close()


@pytest.fixture
def engine(request, make_engine, host):
    """A test names the kinds that it wants with `on`."""
    return make_engine(request.param, host)


@pytest.fixture
def make_agent(make_engine):
    """Agents end before the engines that they use."""
    agents = []

    def make(host, *arguments, **keys):
        agents.append(Agent(host, len(agents), *arguments, **keys))
        agents[-1].start()
        return agents[-1]

    yield make
    for agent in reversed(agents):
        agent.close()
