"""The life of MPS's control daemons, ours and the administrator's."""

import json
import os
import re
import signal

import pytest
from harness import finish, is_alive, until
from hosts import host_of
from sharing import (
    OUT_OF_MEMORY,
    assert_all_is_stopped,
    cards,
    daemon_at,
    end,
    hear,
    homes,
    lease_of,
    load,
    mps_log,
    policy,
    sharing_host,
    states,
    use_program,
)

BUSY = "exec LOAD --busy 100M"
SHARE = ("--memory", "1G")
V3 = {"driver-version": "615.71.09"}
BOTH_GENERATIONS = pytest.mark.parametrize("namespaces", [False, True], ids=["v2", "v3"])


def refusal_of(host, *request, status=125, **options):
    return host.gpuward("run", *SHARE, *request, "--", "true", status=status, **options).stderr


def start_foreign(host, directory, user="root", **env):
    env["CUDA_MPS_PIPE_DIRECTORY"] = str(directory)
    host.execute("sh", "-c", "nvidia-cuda-mps-control -d >/dev/null 2>&1", env=env, user=user)
    return daemon_at(directory)


def test_the_stand_in_is_as_unhelpful_as_the_real_one(make_host):
    host = sharing_host(make_host)
    env = {"CUDA_MPS_PIPE_DIRECTORY": str(host.scratch / "pipe")}

    def ask(command, **options):
        return host.execute("nvidia-cuda-mps-control", stdin_text=command, env=env, **options)

    assert "Cannot find" in ask("quit\n", status=1).stderr
    start_foreign(host, host.scratch / "pipe")
    assert ask("get_nothing\n").stdout == 'Unknown command "get_nothing"\n'
    limit = "default_device_pinned_mem_limit 0"
    assert "Insufficient" in ask(f"set_{limit} 1G\n").stdout
    assert ask(f"set_{limit} 2100M\nget_{limit}\n", user="root").stdout == "2G\n"

    assert hear(host.popen("gpuward-sim-load", "3G", env=env))["error"] == OUT_OF_MEMORY
    unseen = {**env, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=1G,1=1G"}
    first = host.popen("gpuward-sim-load", "3G", env=unseen)
    assert hear(first)["error"] == 0
    second = host.popen("gpuward-sim-load", "1G", env=env, user="bob")
    until(lambda: f"Client {second.pid} is pending" in mps_log(host))
    assert ask("get_server_list\n").stdout and "for user 2002" not in mps_log(host)
    end(first)
    assert hear(second)["mps"]


def test_f15_a_limit_reaches_its_own_gpu(make_host):
    text = json.loads(policy())
    text["gpu-labels"] = {"label": "all", "gpu-patterns": "index >= 2"}
    host = sharing_host(make_host, json.dumps(text), cards(4))
    script = "unset CUDA_MPS_PINNED_DEVICE_MEM_LIMIT; LOAD --gpu 0 2G; exec LOAD --gpu 1 2G"
    job = load(host, "--memory", "1G,3G", script=script)
    ids = [gpu["id"] for gpu in host.gpus()]
    assert (job.seen["gpu"], job.seen["error"]) == (ids[2], OUT_OF_MEMORY)
    assert hear(job)["error"] == 0
    assert "Cmd:set_default_device_pinned_mem_limit 1 3072M" in mps_log(host)


def test_the_server_can_open_nodes_that_are_for_a_group(make_host):
    host = sharing_host(make_host)
    (host.root / "dev/nvidia0").chmod(0o660)
    assert load(host, *SHARE).seen["error"] == 0


def test_a_setting_that_does_not_take_is_a_refusal(make_host):
    host = sharing_host(make_host)
    use_program(host, 'sed "/^set_.*pinned/d" | exec $REAL "$@"')
    assert "MPS did not take 'set_default_device_pinned_mem_limit 0 1024M'" in refusal_of(host)
    assert_all_is_stopped(host)


def test_the_ceiling_follows_the_largest_share(make_host):
    host = sharing_host(make_host)
    script = "unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE; exec LOAD 100M"
    small = load(host, *SHARE, "--compute", "10", script=script)
    large = load(host, "--memory", "4G", "--compute", "60", script="exec LOAD 4G")
    assert (small.seen["multiprocessors"], large.seen["multiprocessors"]) == (10, 60)
    assert large.seen["error"] == 0 and len(homes(host)) == 1
    end(large)
    assert load(host, "--lease", small.lease, script=script).seen["multiprocessors"] == 10


@pytest.mark.parametrize("multi_user, daemons", [(False, 2), (True, 1)])
def test_f16_a_second_user_never_hangs(make_host, multi_user, daemons):
    host = sharing_host(make_host, policy(multi_user=multi_user))
    jobs = [load(host, *SHARE, user=user) for user in ("alice", "bob")]
    assert all(job.seen["mps"] and not job.seen["error"] for job in jobs)
    assert len(homes(host)) == daemons
    for home in homes(host):
        host.execute("test", "-S", home / "pipe/control", user="carol", status=1)
    end(*jobs)
    assert_all_is_stopped(host)


def test_f16_nor_one_who_joins_another_s_lease(make_host):
    host = sharing_host(make_host)
    lease = host.acquire(*SHARE, "--for-user", "bob", user="root")
    assert load(host, "--lease", lease, user="bob").seen["mps"]
    refusal = host.gpuward("run", "--lease", lease, "--", "true", user="root", status=125).stderr
    assert "serves only bob" in refusal
    warning = refusal_of(host, "--for-user", "bob", user="root", status=0)
    assert "a process that becomes bob runs outside it" in warning


def test_f16_nor_behind_root_on_one_s_own_daemon(make_host):
    host = sharing_host(make_host)
    host.job(*SHARE)
    env = {"CUDA_MPS_PIPE_DIRECTORY": str(homes(host)[0] / "pipe")}
    assert hear(host.popen("gpuward-sim-load", "1M", env=env, user="root"))["mps"]
    assert "serves user 0 just now" in refusal_of(host)


def test_f16_nor_where_the_driver_has_no_multi_user_mode(make_host):
    host = sharing_host(make_host, policy(multi_user=True))
    use_program(host, '[ "$1" = -h ] || exec $REAL "$@"')
    assert "has no multi-user mode" in refusal_of(host)


@BOTH_GENERATIONS
def test_f18_a_client_is_terminated_before_it_is_signalled(make_host, namespaces):
    host = sharing_host(make_host, policy(namespaces=namespaces), **V3)
    neighbour = load(host, *SHARE, script=BUSY)
    released = load(host, *SHARE, script="LOAD --busy 100M; sleep 600")
    host.gpuward("release", released.lease)
    assert re.search(f"terminate.* {released.seen['pid']}\n", mps_log(host))
    assert "in a fault" not in mps_log(host) and neighbour.poll() is None

    # The harm that this spares: nobody terminates a client that its own user kills.
    end(load(host, *SHARE, script=BUSY))
    assert neighbour.wait(30) == 1


@pytest.mark.slow
def test_terminate_client_has_a_deadline(make_host):
    host = sharing_host(make_host)
    use_program(host, 'c=$(cat); case $c in term*) exec sleep 600; esac; echo "$c" | $REAL "$@"')
    job = load(host, *SHARE)
    host.gpuward("release", job.lease)
    assert job.wait() < 0 and "no answer within" in host.log.read_text()


@BOTH_GENERATIONS
def test_a_faulted_server_is_recovered(make_host, namespaces):
    host = sharing_host(make_host, policy(namespaces=namespaces), **V3)
    lingering = load(host, *SHARE, script="exec LOAD --fault 100M")
    until(lambda: "in a fault" in mps_log(host))
    assert load(host, *SHARE).seen["error"] == 0
    assert "restarted after a client's fault" in lingering.stderr.readline()


def test_an_xid_has_the_servers_looked_at(make_host):
    host = sharing_host(make_host)
    job = load(host, *SHARE, script="exec LOAD --fault 100M")
    until(lambda: "in a fault" in mps_log(host) and "EventSetWait" in host.nvml_calls())
    with (host.root / "events").open("a") as events:
        print("0000:10:00.0 31", file=events)
    until(lambda: lease_of(host, job)["note"], patience=20)


@BOTH_GENERATIONS
def test_killing_gpuward_disturbs_no_share(make_host, namespaces):
    host = sharing_host(make_host, policy(namespaces=namespaces), **V3)
    job = load(host, *SHARE, "--compute", "40", script=BUSY)
    before, daemon = lease_of(host, job), daemon_at(homes(host)[0] / "pipe")
    host.restart_daemon()
    second = load(host, *SHARE)
    assert daemon_at(homes(host)[0] / "pipe") == daemon and job.poll() is None
    after = lease_of(host, job)
    for key in "compute-percent", "sharing", "note", "request":
        assert after[key] == before[key]
    host.gpuward("release", job.lease)
    end(second)
    assert_all_is_stopped(host)


@pytest.mark.parametrize("gpuward_is_down", [False, True])
def test_killing_the_mps_daemon_is_noticed(make_host, gpuward_is_down):
    host = sharing_host(make_host)
    job = load(host, *SHARE)
    daemon = daemon_at(homes(host)[0] / "pipe")
    if gpuward_is_down:
        host.kill_daemon()
    os.kill(daemon, signal.SIGKILL)
    if gpuward_is_down:
        until(lambda: not is_alive(daemon))
        host.start_daemon()
    assert "its MPS daemon died and was restarted" in job.stderr.readline()
    assert "its MPS daemon died" in host.gpuward("status").stdout and states(host) == ["active"]
    assert load(host, *SHARE).seen["mps"]


def test_the_compute_mode_is_set_and_put_back(make_host):
    host = sharing_host(make_host)
    assert "GPU 0: the compute mode is not EXCLUSIVE_PROCESS" in host.gpuward("check").stderr
    finish(host.job(*SHARE))
    assert not list(host.root.glob("driver/mode-*"))

    assert host.set_policy(policy(set_compute_mode=True)).stderr == ""
    job = load(host, *SHARE, script="unset CUDA_MPS_PIPE_DIRECTORY; LOAD 100M; read _ || true")
    assert job.seen["error"] != 0
    until(lambda: host.gpus()[0]["compute-mode"] == "Exclusive_Process")
    second = host.waiter(*SHARE, user="bob", script="exec gpuward-sim-load 1M")
    assert "its one MPS server is for another user" in second.reason
    finish(job)
    assert second.stdout.readline() and hear(second)["error"] == 0
    end(second)
    whole = load(host, "--no-wait", script="LOAD 1M & LOAD 1M")
    assert whole.seen["error"] == hear(whole)["error"] == 0
    assert host.gpus()[0]["compute-mode"] == "Default"


def test_a_mode_that_the_administrator_set_stays(make_host):
    devices = cards(compute_mode="Exclusive_Process")
    host = sharing_host(make_host, policy(set_compute_mode=True), devices)
    finish(host.job(*SHARE))
    assert_all_is_stopped(host)
    assert not list(host.root.glob("driver/mode-*"))
    host.set_policy(policy())
    host.job(*SHARE)
    assert "its one MPS server" in refusal_of(host, "--no-wait", user="bob", status=75)


def test_what_a_dead_gpuward_left_is_cleared_away(make_host):
    host = sharing_host(make_host, policy(set_compute_mode=True))
    job = load(host, *SHARE)
    host.kill_daemon()
    end(job)
    (host.root / "state/ledger.db").rename(host.root / "lost.db")
    for log in host.root.glob("state/ledger.db-*"):
        log.unlink()
    host.start_daemon()
    host.gpuward("run", "--", "true")
    assert homes(host) == [] and host.gpus()[0]["compute-mode"] == "Default"


def test_a_missing_program_is_a_refusal(make_host):
    host = make_host(host_of(*cards()), daemon=False)
    host.set_policy(policy())
    host.start_daemon("env", "PATH=/run/prefix/bin")
    assert "nvidia-cuda-mps-control is not in the daemon's PATH" in refusal_of(host)
    assert "is not in the daemon's PATH" in host.gpuward("status").stdout
    host.gpuward("run", "--", "true")


@pytest.mark.parametrize("share", [SHARE, ["--shared"]])
def test_so_is_a_driver_that_does_not_work(make_host, share):
    host = sharing_host(make_host, nvml="fails")
    refusal = host.gpuward("run", *share, "--", "true", status=125).stderr
    assert "its driver does not tell its memory" in refusal


def test_and_a_server_that_does_not_start(make_host):
    host = sharing_host(make_host, nvml="fails")
    refusal = host.gpuward("run", "--memory", "any", "--", "true", status=125).stderr
    assert "the MPS server does not start" in refusal
    assert_all_is_stopped(host)


def test_an_mps_that_hangs_holds_up_nobody_else(make_host):
    host = sharing_host(make_host, devices=cards(2))
    use_program(host, "exec sleep 600")
    job = host.waiter(*SHARE)
    assert "slow to answer" in job.reason
    host.gpuward("run", "--no-wait", "--", "true")


def test_v3_holds_each_lease_to_its_own_namespace(make_host):
    host = sharing_host(make_host, policy(namespaces=True), **V3)
    large = load(host, "--memory", "8G")
    script = "unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE; exec LOAD 100M"
    assert load(host, *SHARE, "--compute", "10", script=script).seen["multiprocessors"] == 10
    end(large)
    until(lambda: f"namespace delete lease_{large.lease}" in mps_log(host))


def test_v3_needs_its_driver(make_host):
    host = sharing_host(make_host, policy(namespaces=True))
    assert "needs driver 615 or later" in refusal_of(host)


def test_the_administrator_s_daemons(make_host):
    host = sharing_host(make_host, devices=cards(2))
    bobs, common = host.scratch / "bob", host.scratch / "common"
    own = {"pipe-directory": str(bobs), "user": "bob", "gpus": host.gpus()[0]["id"]}
    rest = {"pipe-directory": str(common), "log-directory": "/var/log/mps", "socket": "control"}
    host.set_policy(policy(daemons=[own, rest]))
    assert states(host) == ["inactive", "inactive"]
    assert f"no MPS daemon answers at {bobs}/control" in refusal_of(host, user="bob")

    start_foreign(host, bobs, user="carol")
    assert "is not run by bob" in refusal_of(host, user="bob")
    daemon = start_foreign(host, common)
    assert states(host) == ["inactive", "active"]
    env = host.probe(*SHARE)["env"]
    assert env["CUDA_MPS_PIPE_DIRECTORY"] == str(common)
    assert env["CUDA_MPS_LOG_DIRECTORY"] == "/var/log/mps"

    job = load(host, *SHARE, "--compute", "20", script=BUSY)
    assert job.seen["multiprocessors"] == 20
    assert "serves one user at a time" in refusal_of(host, "--no-wait", user="bob", status=75)
    host.gpuward("release", job.lease)
    job = load(host, *SHARE, user="bob")
    assert job.seen["mps"] and homes(host) == [] and "Cmd:set_" not in mps_log(host)
    assert "terminate_client" in mps_log(host) and is_alive(daemon)

    os.kill(daemon, signal.SIGKILL)
    assert "new processes may run without it" in job.stderr.readline()
    assert states(host) == ["inactive", "inactive"]


def test_one_of_those_that_would_fail_a_job_is_refused(make_host):
    host = sharing_host(make_host, devices=cards(2))
    pipe = host.scratch / "pipe"
    host.set_policy(policy(daemons={"pipe-directory": str(pipe)}))
    start_foreign(host, pipe, CUDA_VISIBLE_DEVICES=host.gpus()[1]["id"])
    assert "was started without it" in refusal_of(host, "--match", "index == 0")
    assert host.probe(*SHARE)["env"]["GPUWARD_GPUS"] == host.gpus()[1]["id"]
    env = {"CUDA_MPS_PIPE_DIRECTORY": str(pipe)}
    assert hear(host.popen("gpuward-sim-load", "1G", env=env, user="carol"))["mps"]
    assert "serves user 2003 just now" in refusal_of(host, "--match", "index == 1")
