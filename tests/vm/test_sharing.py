"""What the daemon does for NVIDIA's cards, under its hardened unit. The card is simulated."""

import json

import pytest
from guest import FENCE, IMPORT_BOX
from machine import until

ROOT = "/var/tmp/simulated"
STAND_INS = "/usr/lib/gpuward/sim"
DROP_IN = "/run/systemd/system/gpuward.service.d/simulated.conf"
ENVIRONMENT = (f"GPUWARD_ROOT={ROOT} GPUWARD_SIM_HOST={ROOT}/host.json"
               f" LD_LIBRARY_PATH={STAND_INS} PATH={STAND_INS}:/usr/sbin:/usr/bin")


@pytest.fixture
def simulated(guest):
    guest.run(f"gpuward-sim --no-daemon --dir {ROOT} one-a10 -- true")
    guest.write(DROP_IN, f"[Service]\nEnvironment={ENVIRONMENT}\n")
    guest.write_policy(fence=FENCE, gpu_labels=[{"label": "all", "all": True}],
                       sharing=[{"label": "all", "mode": "mps"}])
    guest.run("systemctl daemon-reload")
    guest.restart()
    yield guest
    for lease in guest.leases():
        guest.succeeds(f"gpuward release {lease}")
    until(lambda: not guest.leases() and not mps_processes(guest))
    guest.write_policy()
    guest.run(f"rm {DROP_IN}; systemctl daemon-reload")
    guest.restart()
    guest.run(f"rm -r {ROOT}")


def mps_processes(guest):
    return [int(pid) for pid in guest.run("pgrep ^nvidia-cuda || true").split()]


def assert_loads_through_mps(job):
    said = job.run("mktemp")
    job.run(f"{ENVIRONMENT} gpuward-sim-load 100M >{said} 2>&1 &")
    seen = json.loads(until(lambda: job.run(f"cat {said}")))
    assert (seen["error"], seen["mps"]) == (0, True)


def test_a_share_under_mps_lives_through_a_restart(simulated):
    job = simulated.job("bob", "--memory 1G")
    assert_loads_through_mps(job)
    before = mps_processes(simulated)
    assert before
    simulated.restart()
    assert_loads_through_mps(job)
    assert mps_processes(simulated) == before
    assert simulated.leases()[job.lease]["note"] is None


def test_the_watchdog_can_warn_and_end_another_user_s_job(simulated):
    job = simulated.job("bob", "--memory 1G")
    job.run(f"for _ in 1 2; do {ENVIRONMENT} gpuward-sim-load 700M & done")
    until(lambda: not simulated.leases())
    until(lambda: "gpuward" in simulated.run(f"cat {job.home}/log"))
    simulated.await_line(f"lease {job.lease}", "over-memory")


def test_a_container_s_mps_server_gets_a_dev_shm_of_its_own(simulated):
    simulated.run(IMPORT_BOX)
    simulated.run("gpuward container --memory 1G -- podman run --detach --rm --network none box"
                  " sh -c 'touch /dev/shm/mine; exec sleep 1000'")
    server = mps_processes(simulated)[0]
    until(lambda: simulated.succeeds(f"test -e /proc/{server}/root/dev/shm/mine"))
    assert not simulated.succeeds("test -e /dev/shm/mine")
    simulated.run("podman kill --all")
