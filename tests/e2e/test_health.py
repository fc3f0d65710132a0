import ctypes
import os
import signal
from pathlib import Path

import pytest
from harness import finish, opened, until
from hosts import amd, built_in, host_of, nvidia, slices, two_m60

FIRST, SECOND = "0000:00:1d.0", "0000:00:1e.0"


def health(host):
    return [gpu["health"] for gpu in host.status()["gpus"]]


def children(host):
    return Path(f"/proc/{host.daemon.pid}/task/{host.daemon.pid}/children").read_text().split()


def listened_to(host, *request):
    """A job, once the daemon listens for faults."""
    before = host.nvml_calls().count("EventSetWait")
    job = host.job(*request)
    until(lambda: host.nvml_calls().count("EventSetWait") > before)
    return job


def raise_event(host, line):
    with open(host.root / "events", "a") as events:
        print(line, file=events)


def test_f10_one_lost_card_costs_one_card(make_host):
    spec = built_in("eight-nvlink")
    spec["devices"][3]["nvml"] = "lost"
    host = make_host(spec)
    assert health(host) == ["healthy"] * 3 + ["failed"] + ["healthy"] * 4
    assert "fallen off the bus" in host.gpus()[3]["health-reason"]
    assert len(opened(host.probe("-n", "all"))) == 7


def test_a_card_that_is_lost_under_a_job(host):
    job = listened_to(host)
    host.change(two_m60({"nvml": "lost"}))
    until(lambda: "has failed" in host.log.read_text())
    assert health(host) == ["failed", "healthy"] and job.poll() is None
    assert "still cannot be used" in host.gpuward("resume", "0", user="root", status=1).stderr
    host.change(two_m60())
    host.gpuward("resume", "0", user="root")
    assert health(host) == ["healthy"] * 2


def test_f12_faults_are_told_apart_stored_and_resumed(host):
    job = listened_to(host)
    raise_event(host, f"{FIRST} 13")
    raise_event(host, f"{SECOND} 79")
    until(lambda: health(host) != ["healthy"] * 2)
    finish(job)

    host.kill_daemon()
    (host.root / "proc/sys/kernel/random/boot_id").write_text("another boot\n")
    host.start_daemon()
    first, second = host.gpus()
    assert (first["health"], second["health"]) == ("healthy", "failed")
    assert "Xid 79 (fallen off the bus)" in second["health-reason"]
    host.gpuward("run", "-n", "2", "--", "true", status=125)

    cure = second["health-reason"].split("'")[-2].split()
    host.execute(*cure, user="root")
    host.restart_daemon()
    host.gpuward("run", "-n", "2", "--no-wait", "--", "true")


def test_the_list_of_application_faults_can_be_set(make_host):
    host = make_host("two-m60", daemon=False)
    assert "'x' is no Xid" in host.execute("gpuward-daemon", "--app-xids=1,x", status=2).stderr
    host.start_daemon(options=["--app-xids", "48, 79"])
    listened_to(host)
    raise_event(host, f"{FIRST} 79")
    raise_event(host, f"{SECOND} 13")
    assert until(lambda: "failed" in (now := health(host)) and now) == ["healthy", "failed"]


@pytest.mark.parametrize(
    "event, expected",
    [("95 2", ["healthy", "failed", "healthy"]), ("ecc", ["failed", "failed", "healthy"])],
)
def test_a_fault_in_one_slice_costs_that_slice(make_host, event, expected):
    host = make_host(host_of(nvidia(0, parts=slices(1, 2)), nvidia(1)))
    listened_to(host)
    raise_event(host, f"0000:10:00.0 {event}")
    assert until(lambda: "failed" in (now := health(host)) and now) == expected


def test_a_waiter_that_a_fault_makes_impossible_is_told(host):
    listened_to(host)
    waiter = host.waiter("-n", "2")
    raise_event(host, f"{SECOND} 48")
    assert "1 cannot be used" in waiter.stderr.read() and waiter.wait() == 125


def test_f13_an_idle_host_is_left_alone(host):
    finish(listened_to(host))
    until(lambda: not children(host) and host.daemon_sleeps_for_ever())
    calls = host.nvml_calls()
    # With no child, no timer and no client, nothing is left that could call the driver.
    assert host.daemon_sleeps_for_ever() and not children(host) and host.nvml_calls() == calls


def test_f6_an_upgrade_under_running_jobs(host):
    job = host.job()
    host.change(two_m60(**{"library-version": "535.54.03"}))
    reason = until(lambda: host.gpus()[1]["health-reason"])
    assert "module is 525.60.13" in reason and "library is 535.54.03" in reason
    assert "reboot" in reason
    host.gpuward("run", "--", "true", status=125)
    assert [lease["id"] for lease in host.leases()] == [job.lease] and job.poll() is None


def test_f6_the_first_request_after_ldconfig_is_refused(host):
    host.gpus()
    host.change(two_m60(**{"library-version": "535.54.03"}))
    (host.root / "etc").mkdir()
    (host.root / "etc/ld.so.cache").touch()
    host.gpuward("run", "--", "true", status=125)


def test_faults_in_a_burst_are_all_heard(host):
    listened_to(host, "-n", "2")
    raise_event(host, f"{FIRST} 79")
    until(lambda: health(host)[0] == "failed")
    listener = children(host)
    calls = len(host.nvml_calls())
    until(lambda: "EventSetWait" in host.nvml_calls()[calls + 1:])
    assert children(host) == listener
    raise_event(host, f"{SECOND} 48")
    until(lambda: health(host) == ["failed"] * 2)


def test_a_crash_of_nvml_costs_no_other_vendor(make_host):
    host = make_host(host_of(nvidia(0), *map(amd, range(1, 9)), nvml="crashes"), daemon=False)
    assert {gpu["health"] for gpu in host.gpus()} == {"healthy"}


def test_f11_status_and_release_answer_while_every_call_hangs(host):
    job = listened_to(host)
    host.change(two_m60(nvml="hangs"))
    host.restart_daemon()
    stuck = host.popen("gpuward", "list")
    for _ in range(3):
        host.daemon.send_signal(signal.SIGHUP)
        assert [lease["id"] for lease in host.leases()] == [job.lease]
        assert len(children(host)) <= 3  # a probe, a listener and a gauge
    host.gpuward("release", job.lease)
    assert host.leases() == [] and stuck.poll() is None


@pytest.mark.slow
def test_f11_a_hung_card_costs_one_card_until_it_answers(make_host):
    host = make_host(host_of(nvidia(0, nvml="hangs"), nvidia(1, serial="7"), nvidia(2), amd(3)))
    information = host.root / "proc/driver/nvidia/gpus/0000:12:00.0/information"
    text = information.read_text()
    information.unlink()
    os.mkfifo(information)
    host.restart_daemon()
    alone = host.popen("gpuward", "list", env={"GPUWARD_SOCKET": "/tmp/none"})

    gpus = host.gpus()
    assert [gpu["health"] for gpu in gpus] == ["failed", "healthy", "failed", "healthy"]
    assert "does not answer" in gpus[0]["health-reason"] and gpus[1]["serial"] == "7"
    assert "not answering" in alone.communicate()[1]
    until(lambda: not children(host), patience=90)
    waiter = host.waiter("-n", "4")
    assert "2 whose driver does not answer" in waiter.reason
    host.gpuward("run", "-n", "2", "--no-wait", "--", "true")

    host.change(host_of(nvidia(0), nvidia(1), nvidia(2), amd(3)))
    information.unlink()
    information.write_text(text)
    assert waiter.communicate(timeout=90)[0] and waiter.returncode == 0


@pytest.mark.slow
def test_f11_a_driver_that_hangs_under_a_job_shows(host):
    job = listened_to(host)
    host.change(two_m60(nvml="hangs"))
    until(lambda: "not answering" in host.log.read_text(), patience=90)
    assert health(host) == ["failed"] * 2 and job.poll() is None


@pytest.mark.slow
def test_a_probe_that_cannot_be_killed_is_not_joined_by_another(make_host):
    host = make_host(host_of(nvidia(0, nvml="hangs"), amd(1)))
    (probe,) = until(lambda: children(host))
    # A traced process stops on its way out, even for SIGKILL, until its tracer lets go.
    seize, detach, stop_at_exit = 0x4206, 17, 0x40
    libc = ctypes.CDLL(None)
    assert libc.ptrace(seize, int(probe), None, stop_at_exit) == 0
    for _ in range(3):
        host.daemon.send_signal(signal.SIGHUP)
        host.gpuward("run", "--", "true")
        assert children(host) == [probe]
    assert "holds on to a probe" in host.log.read_text()

    host.change(host_of(nvidia(0), amd(1)))
    libc.ptrace(detach, int(probe), None, 0)
    until(lambda: probe not in children(host) and health(host) == ["healthy"] * 2)


def test_a_card_that_is_drained_and_free_is_not_read(host):
    def read():
        return [bool(gpu["readings"]) for gpu in host.status()["gpus"]]

    job = host.job()
    host.gpuward("drain", "0", user="root")
    until(lambda: read() == [True, True])
    finish(job)
    until(lambda: read() == [False, True])
    host.gpuward("resume", "0", user="root")
    until(lambda: read() == [True, True])


def test_a_drain_ends_the_reading_of_its_card_with_nobody_asking_again(host):
    host.status()
    readers = set(children(host))
    host.gpuward("drain", "0", user="root")
    # The old reader would end too, in time, but with no other to follow it.
    assert readers and until(lambda: set(children(host)) - readers)


def test_drain_and_resume(host):
    job = host.job()
    assert "only root" in host.gpuward("drain", "0", status=1).stderr
    drained = host.gpuward("drain", "--reason", "new\033fan", "0", user="root").stdout
    assert f"lease {job.lease} goes on" in drained
    host.restart_daemon()
    assert [gpu["drained"] for gpu in host.gpus()] == [True, False]
    assert health(host) == ["healthy"] * 2 and job.poll() is None
    assert r"drained: new\x1bfan" in host.gpuward("status").stdout
    finish(job)

    waiter = host.waiter("-n", "2", user="bob")
    assert "1 drained" in waiter.reason
    assert host.probe("-n", "all", "--no-wait")["env"]["GPUWARD_GPUS"] == host.gpus()[1]["id"]
    host.gpuward("resume", "0", status=1)
    host.gpuward("resume", "0", user="root")
    finish(waiter)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("2", [2]),
        ("mig-00000002", [1]),
        ("GPU-abcdef01", [2]),
        ("0000:10:00.0", [0, 1]),
        ("00000000:11:00.0", [2]),
        ("11:00.0", [2]),
        (nvidia(0)["id"], [0, 1]),
    ],
)
def test_ways_to_name_a_gpu(make_host, name, expected):
    host = make_host(host_of(nvidia(0, parts=slices(1, 2)), nvidia(1)))
    host.gpuward("drain", name, user="root")
    assert [gpu["index"] for gpu in host.gpus() if gpu["drained"]] == expected
    host.gpuward("resume", name, user="root")
    assert host.query("SELECT * FROM marks") == []


def test_a_name_that_means_no_one_gpu(host):
    assert "no GPU '7'" in host.gpuward("drain", "7", user="root", status=1).stderr
    assert "several" in host.gpuward("resume", "GPU-", user="root", status=1).stderr
