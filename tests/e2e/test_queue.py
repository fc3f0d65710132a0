import signal

import pytest
from harness import finish, until


def test_what_could_never_be_met_fails_at_once(host):
    host.job("-n", "all")
    refusal = host.gpuward("run", "-n", "3", "--", "true", status=125).stderr
    assert "this host has 2 GPUs (2 x Tesla M60)" in refusal
    host.gpuward("acquire", "-n", "3", "--time", "1h", status=1)


def test_a_host_without_gpus(make_host):
    host = make_host({"devices": []})
    assert "no GPU" in host.gpuward("list").stdout
    assert "no GPU" in host.gpuward("run", "-n", "all", "--", "true", status=125).stderr


@pytest.mark.parametrize("patience", [["--no-wait"], ["--wait", "0"], ["--wait", "200ms"]])
def test_busy(host, patience):
    job = host.job("-n", "all", user="bob")
    refusal = host.gpuward("run", *patience, "--", "true", status=75).stderr.splitlines()[-1]
    assert f"0 of 2 GPUs free; in use by bob (lease {job.lease})" in refusal
    assert host.status()["waiting"] == []


def test_a_small_request_does_not_pass_a_large_one(host):
    holder = host.job()
    large = host.waiter("-n", "2", user="bob")
    small = host.waiter("--wait", "1h")
    assert "in use by alice" in large.reason and "behind bob, who waits for 2 GPUs" in small.reason
    host.gpuward("run", "--no-wait", "--", "true", status=75)

    waiting = host.status()["waiting"]
    assert [(w["place"], w["user"], w["request"]["gpus"]) for w in waiting] == [
        (1, "bob", 2),
        (2, "alice", 1),
    ]
    assert "behind bob" in waiting[1]["reason"] and waiting[0]["since"] <= waiting[1]["since"]

    for job in holder, large, small:
        finish(job)
    assert host.query("SELECT user FROM leases ORDER BY id") == [("alice",), ("bob",), ("alice",)]


def test_a_short_lease_fills_the_gap(host):
    host.job("--time", "1h")
    host.waiter("-n", "2", user="bob")
    host.gpuward("run", "--time", "50m", "--no-wait", "--", "true")
    refusal = host.gpuward("run", "--time", "2h", "--no-wait", "--", "true", status=75).stderr
    assert "--time 59m would fit" in refusal


def test_a_request_behind_a_service_does_not_idle_the_host(host):
    host.set_policy("queue: {hold-time: 1s}")
    service = host.job()
    large = host.waiter("-n", "2", user="bob")
    host.gpuward("run", "--", "true")
    finish(service)
    finish(large)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_f26_a_cancelled_wait_lets_the_next_one_in(host, number):
    holder = host.job()
    large = host.waiter("-n", "2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    small = host.waiter()
    large.send_signal(number)
    assert large.wait() == -number
    finish(small)
    finish(holder)
    host.assert_nothing_is_left()


def test_acquire_waits_too(host):
    holder = host.job("-n", "all")
    asker = host.popen("gpuward", "acquire", "--time", "1h", user="bob")
    until(lambda: host.status()["waiting"])
    finish(holder)
    assert asker.communicate()[0].strip() == host.leases()[0]["id"]
