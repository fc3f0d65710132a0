"""Processes that hold a real render node without its lease."""

from machine import until


def strays(guest):
    return [(str(stray["pid"]), stray["user"], stray["gpu"]) for stray in guest.status()["strays"]]


def test_a_process_that_left_its_lease_with_the_node_open_is_a_stray(fenced):
    job = fenced.job("alice")
    gpu = job.run("echo $GPUWARD_GPUS")
    pid = job.run("exec 5<$GPUWARD_RENDER_NODES\n"
                  "systemd-run --quiet --user --scope sleep 1000 & echo $!")
    until(lambda: fenced.run(f"cat /proc/{pid}/comm") == "sleep")
    fenced.run(f"kill -KILL {job.pid}")
    until(lambda: not fenced.leases())
    until(lambda: strays(fenced) == [(pid, "alice", gpu)])
    assert pid in fenced.run("gpuward status")


def test_a_stray_is_noticed_with_nobody_asking_and_the_next_job_avoids_it(guest):
    login = guest.login("alice")
    favourite = login.run("gpuward run -- printenv GPUWARD_RENDER_NODES")
    # A new daemon has no reason left to look.
    guest.restart()
    pid = login.run(f"sleep 1000 5<{favourite} & echo $!")
    guest.await_line(pid, "alice")
    assert login.run("gpuward run -- printenv GPUWARD_RENDER_NODES") != favourite
