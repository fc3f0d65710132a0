"""No lease, no GPU: with real logins, and nodes that have a driver behind them."""

from pathlib import PurePath

import pytest
from guest import FENCE, IMPORT_BOX, OPENABLE, POLICY, RENDER_NODES, RUN_BOX
from machine import until

LEAVE = "systemd-run --quiet --user --scope"


def test_a_login_opens_no_gpu_and_a_job_exactly_one(guest):
    login = guest.login("alice")
    assert PurePath(login.cgroup()).match("/user.slice/user-*.slice/session-*.scope")
    assert login.openable() == RENDER_NODES
    guest.set_policy(fence=FENCE)
    assert login.openable() == []
    assert "Operation not permitted" in login.attempt(f"cat {RENDER_NODES[0]}")[1]
    assert len(login.openable("gpuward run --")) == 1
    assert login.run("gpuward list").count("pci-") == 3
    assert guest.run(OPENABLE).split() == RENDER_NODES


@pytest.mark.parametrize("user", ["alice", "bob"])
def test_a_process_that_leaves_its_lease_cannot_open_the_gpu_anew(fenced, user):
    job = fenced.job(user)
    assert job.openable() == [job.run("echo $GPUWARD_RENDER_NODES")]
    assert fenced.leases()[job.lease]["enforcement"]["exclusion"] == "kernel"
    assert job.openable(LEAVE) == []


def test_services_and_cron_jobs_of_a_user_are_denied(fenced):
    fenced.write("/etc/cron.d/probe", f"* * * * * alice ({OPENABLE}; echo end) >/tmp/cron\n")
    fenced.write("/usr/local/bin/openable", OPENABLE)
    service = "systemd-run --quiet --wait --pipe --uid alice"
    assert fenced.run(f"{service} sh /usr/local/bin/openable") == ""
    assert fenced.run(f"{service} gpuward run -- sh /usr/local/bin/openable") in RENDER_NODES
    until(lambda: fenced.succeeds("grep end /tmp/cron"))
    assert fenced.run("rm /etc/cron.d/probe; cat /tmp/cron") == "end"


def test_of_the_card_nodes_only_the_plain_display_s_stays_open(fenced):
    display = fenced.run("basename /sys/bus/pci/drivers/bochs-drm/0000*/drm/card*")
    cards = fenced.login("alice").run(OPENABLE.replace("renderD", "card"))
    assert cards.split() == [f"/dev/dri/{display}"]


def test_an_exempt_user_passes(guest):
    guest.set_policy(fence={**FENCE, "exempt-users": ["alice"]})
    assert guest.login("alice").openable() == RENDER_NODES


def test_the_fence_holds_while_the_daemon_is_dead(fenced):
    login, job = fenced.login("alice"), fenced.job("alice")
    own = job.openable()
    # With a wrong policy, no new daemon can raise the fence again.
    fenced.write(POLICY, "fense: {}\n")
    fenced.run(f"kill -KILL {fenced.show('gpuward', 'MainPID')}")
    fenced.await_line("policy.yaml:1:1")
    fenced.run("systemctl stop gpuward")
    assert (login.openable(), job.openable()) == ([], own)
    fenced.run("gpuward fence down")
    assert (login.openable(), job.openable()) == (RENDER_NODES, own)
    fenced.write_policy(fence=FENCE)
    fenced.restart()
    assert (login.openable(), job.openable()) == ([], own)


def test_a_card_that_is_removed_and_comes_back_is_followed(fenced):
    def addresses():
        return [gpu["pci"] for gpu in fenced.status()["gpus"]]

    before = addresses()
    login, job = fenced.login("alice"), fenced.job("bob", f"--match 'pci == \"{before[1]}\"'")
    fenced.run(f"echo 1 >/sys/bus/pci/devices/{before[1]}/remove")
    try:
        until(lambda: addresses() == [before[0], before[2]])
        assert job.openable() == []
    finally:
        fenced.run("echo 1 >/sys/bus/pci/rescan; udevadm settle")
    node = fenced.run(f"realpath /dev/dri/by-path/pci-{before[1]}-render")
    until(lambda: job.openable() == [node])
    assert addresses() == before
    assert login.openable() == []
    # The lease's ACL entry must have cost the node's group nothing.
    fenced.set_policy()
    assert node in login.openable()


def test_a_rootless_container_needs_a_lease(guest):
    login = guest.login("alice")
    login.run(IMPORT_BOX)
    unleased = "podman run --rm --network none --device /dev/dri --group-add keep-groups box"
    assert login.openable(unleased) == RENDER_NODES
    guest.set_policy(fence=FENCE)
    assert login.openable(unleased) == []
    assert len(login.openable(f"gpuward container -- podman {RUN_BOX}")) == 1
