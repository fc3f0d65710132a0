"""Cards that come, go, are renumbered or are split, under a running daemon."""

import json
import shutil
import socket

from harness import PROBE, PYTHON, finish, opened, until
from hosts import amd, host_of, intel, nvidia, slices


def prober(host, *request):
    """A function that tells what one long job can open just now."""
    script = f'while read line; do {PYTHON} -c "$PROBE"; done'
    job = host.job(*request, script=script, env={"PROBE": PROBE})

    def probe():
        print(file=job.stdin, flush=True)
        return opened(json.loads(job.stdout.readline()))

    return probe


def ids(host):
    return [gpu["id"] for gpu in host.gpus()]


def test_f1_a_lease_follows_its_card_s_new_numbers(make_host):
    host = make_host(host_of(nvidia(0), intel(1)))
    probe = prober(host)
    assert probe() == {"/dev/nvidia0", "/dev/dri/card0", "/dev/dri/renderD128"}

    host.replug(host_of(nvidia(0, minor=4, render=129), intel(1, render=128)))
    until(lambda: probe() == {"/dev/nvidia4", "/dev/dri/card0", "/dev/dri/renderD129"})
    assert host.nodes_with_acls() == {"card0", "renderD129"}
    assert host.probe("-n", "1")["env"]["GPUWARD_RENDER_NODES"] == "/dev/dri/renderD128"


def test_f1_renumbered_while_the_daemon_was_away(make_host):
    host = make_host(host_of(amd(0), intel(1)))
    probe = prober(host)
    host.kill_daemon()
    host.replug(host_of(amd(0, render=129), intel(1, render=128)))
    host.start_daemon()
    host.gpus()
    assert probe() == {"/dev/dri/card0", "/dev/dri/renderD129"}


def test_a_new_card_goes_to_a_waiter(make_host):
    host = make_host(host_of(nvidia(1)))
    job, waiter = host.job(), host.waiter()
    host.replug(host_of(amd(0), nvidia(1)))
    finish(waiter)
    assert [gpu["leases"] for gpu in host.status()["gpus"]] == [[], [job.lease]]


def test_a_card_that_is_removed_and_comes_back(make_host):
    host = make_host(host_of(amd(0), amd(1)))
    probe = prober(host)
    host.replug(host_of(amd(1, card=0, render=128)))
    assert ids(host) == [amd(1)["id"]] and probe() == set()
    assert "not there any more" in host.gpuward("run", "--lease", "1", "true", status=125).stderr

    host.replug(host_of(amd(1, card=0, render=128), amd(0, pci="0000:40:00.0", card=5, render=135)))
    until(lambda: probe() == {"/dev/dri/card5", "/dev/dri/renderD135"})
    host.gpuward("run", "-n", "2", "--no-wait", "--", "true", status=75)


def test_a_card_that_cannot_be_read_keeps_its_job_s_nodes(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1))))
    probe = prober(host)
    before = probe()
    host.change(host_of(nvidia(0, parts=slices(1)), nvml="fails"))
    host.restart_daemon()
    assert ids(host) == [nvidia(0)["id"]] and probe() == before


def test_a_split_card_stays_with_its_lease_and_its_drain(make_host):
    host = make_host(host_of(nvidia(0), amd(1)))
    lease = host.acquire()
    host.gpuward("drain", "1", user="root")
    host.replug(host_of(nvidia(0, parts=slices(1, 2)), amd(1, parts=[{}, {"render": 140}])))
    assert [gpu["drained"] for gpu in host.gpus()] == [False, False, True, True]
    host.gpuward("run", "--no-wait", "--", "true", status=75)
    host.gpuward("release", lease)

    lease = host.acquire()
    host.replug(host_of(nvidia(0), amd(1)))
    assert len(host.gpus()) == 2
    host.gpuward("run", "--no-wait", "--", "true", status=75)


def test_mig_is_repartitioned_with_no_new_node(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1, 2))))
    assert len(ids(host)) == 2
    host.change(host_of(nvidia(0, parts=slices(1))))
    shutil.rmtree(host.root / "proc/driver/nvidia/capabilities/gpu0/mig/gi2")
    assert ids(host) == ["MIG-00000001"]


def test_the_kernel_announces_a_card_that_is_unbound(make_host):
    host = make_host(host_of(nvidia(0)))
    host.gpus()
    (host.root / "sys/bus/pci/devices/0000:10:00.0/driver").unlink()
    (host.root / "sys/bus/pci/devices/0000:10:00.0/driver").symlink_to("../../../vfio-pci")
    # The sandbox has its own network namespace, so only its own listeners hear this.
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15) as uevents:
        uevents.sendto(b"bind@/devices/card\0SUBSYSTEM=pci\0PCI_CLASS=30200\0", (0, 1))
    assert "vfio-pci" in host.gpus()[0]["health-reason"]


def test_an_unbound_card_s_job_loses_the_numbers_that_pass_to_another(make_host):
    host = make_host(host_of(nvidia(0), nvidia(1)))
    probe = prober(host)
    unbound = nvidia(0, driver="vfio-pci", minor=None, card=None, render=None)
    host.replug(host_of(unbound, nvidia(1, minor=0)))
    host.gpus()
    assert probe() == set()


def test_a_function_whose_id_changes_is_still_its_lease_s(make_host):
    def function(number, **keys):
        place = {"pci": f"0000:10:00.{number}", "physical": "0000:10:00.0"}
        return amd(number, id=amd(0)["id"], **place, **keys)

    host = make_host(host_of(function(1), function(2)))
    probe = prober(host)
    host.replug(host_of(function(1), function(2, driver="vfio-pci", card=None, render=None)))
    assert ids(host)[0] == amd(0)["id"] and "/dev/dri/renderD129" in probe()
    host.gpuward("run", "--no-wait", "--", "true", status=75)


def test_a_failed_query_does_not_take_a_slice_from_its_job(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1))))
    probe = prober(host)
    before = probe()
    capture = json.loads(host.gpuward("capture").stdout)
    capture["nvml"]["0000:10:00.0/6 UUID"] = 999
    host.change(capture)
    host.restart_daemon()
    host.gpuward("run", "--no-wait", "--", "true", status=75)
    assert probe() == before


def test_a_drained_card_of_one_slice_stays_drained_when_it_is_split_again(make_host):
    host = make_host(host_of(nvidia(0, parts=slices(1))))
    host.gpuward("drain", "0000:10:00.0", user="root")
    host.replug(host_of(nvidia(0, parts=slices(2, 3))))
    assert [gpu["drained"] for gpu in host.gpus()] == [True, True]


def test_amd_is_repartitioned_with_no_new_node(make_host):
    host = make_host(host_of(amd(0, parts=[{}, {"render": 140}])))
    topology = host.root / "sys/class/kfd/kfd/topology"
    second = topology / "nodes/2/properties"
    # Newer drivers give each partition an id of its own.
    second.write_text(second.read_text().rpartition("unique_id")[0] + "unique_id 12345\n")
    (topology / "generation_id").write_text("2\n")
    assert ids(host) == [amd(0)["id"] + "-0", amd(0)["id"] + "-1"]
    shutil.rmtree(second.parent)
    (topology / "generation_id").write_text("3\n")
    assert ids(host) == [amd(0)["id"]]
