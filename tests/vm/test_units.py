"""The systemd units, and jobs that live through what systemd does."""

from pathlib import PurePath

import pytest
from guest import FENCE, IMPORT_BOX, OPENABLE, POLICY, RENDER_NODES, RUN_BOX
from machine import until

SLURM = "/usr/share/gpuward/slurm"


def test_a_job_stays_under_its_login_s_memory_limit(fenced):
    job = fenced.job("alice")
    session = PurePath(job.cgroup()).parent.name
    fill = "dd if=/dev/zero of=/dev/null count=1 bs="
    job.run(f"{fill}100M")
    fenced.run(f"systemctl set-property --runtime {session} MemoryMax=64M")
    job.run(f"{fill}10M")
    assert job.attempt(f"{fill}100M")[0] == 128 + 9


def test_a_job_keeps_its_gpu_whatever_systemd_does(fenced):
    login, job = fenced.login("alice"), fenced.job("bob")
    own, cgroup = job.openable(), job.cgroup()
    assert len(own) == 1
    for verb in "daemon-reload", "daemon-reexec", "reload gpuward", "restart gpuward":
        fenced.run(f"systemctl {verb}")
        assert (job.openable(), job.cgroup(), login.openable()) == (own, cgroup, []), verb
        assert list(fenced.leases()) == [job.lease], verb


def test_a_killed_daemon_is_restarted(guest):
    job, before = guest.job("bob"), guest.show("gpuward", "MainPID")
    guest.run(f"kill -KILL {before}")
    until(lambda: guest.show("gpuward", "MainPID") not in (before, "0"))
    assert list(guest.leases()) == [job.lease]


def test_a_reload_with_a_wrong_policy_fails_and_changes_nothing(fenced):
    fenced.write(POLICY, "fense: {}\n")
    assert not fenced.succeeds("systemctl reload gpuward")
    fenced.await_line("policy.yaml:1:1", "fense")
    assert fenced.show("gpuward", "ActiveState") == "active" and fenced.fence_is_up()


def test_the_journal_has_each_grant_refusal_and_end(guest):
    login = guest.login("bob")
    lease = login.run("gpuward run -- printenv GPUWARD_LEASE")
    assert login.attempt("gpuward run -n 4 -- true")[0] == 125
    guest.await_line(f"lease {lease}", "granted", "bob")
    guest.await_line(f"lease {lease}", "finished")
    guest.await_line("refused", "bob", "4")


def test_the_exporter_serves_metrics_as_a_user_of_its_own(fenced):
    fenced.job("bob")
    fenced.run("systemctl start gpuward-exporter")
    try:
        pid = fenced.show("gpuward-exporter", "MainPID")
        assert fenced.run(f"stat -c %U /proc/{pid}") == "gpuward-exporter"
        metrics = fenced.run("curl --silent --fail http://127.0.0.1:9835/metrics")
        assert 'user="bob"' in metrics
        assert all(gpu["id"] in metrics for gpu in fenced.status()["gpus"])
    finally:
        fenced.run("systemctl stop gpuward-exporter")


def test_the_daemon_can_write_a_cdi_spec(guest):
    guest.run(f"cp /usr/bin/crun /usr/local/bin/other-crun; {IMPORT_BOX}")
    podman = "podman --runtime /usr/local/bin/other-crun"
    opened = guest.run(f"gpuward container -- {podman} {RUN_BOX} sh -c '{OPENABLE}'")
    assert opened in RENDER_NODES


@pytest.fixture
def slurm_files(guest):
    guest.write("/etc/systemd/system/slurmd.service",
                "[Service]\nType=oneshot\nExecStart=cp /etc/slurm/gres.conf /tmp/gres.seen\n")
    guest.run(f"""mkdir -p /etc/slurm
        cp {SLURM}/gpuward-gres.service /etc/systemd/system/
        cp {SLURM}/70-gpuward-slurm.rules /etc/udev/rules.d/
        systemctl enable gpuward-gres.service
        udevadm control --reload; udevadm trigger --settle --subsystem-match drm""")
    yield
    guest.run("""systemctl disable --now gpuward-gres.service
        rm /etc/udev/rules.d/70-gpuward-slurm.rules
        udevadm control --reload; chmod 660 /dev/dri/{card,renderD}*""")


def test_slurm_s_rule_and_unit(guest, slurm_files):
    """A stand-in for slurmd notes the file that it finds as it starts."""
    login = guest.login("bob")
    assert login.openable() == RENDER_NODES
    guest.set_policy(fence=FENCE, gpu_labels=[{"label": "batch", "all": True}],
                     delegate=[{"label": "batch", "to": "slurm"}])
    assert login.openable() == []
    seen = guest.run("systemctl start slurmd; cat /tmp/gres.seen")
    assert all(node in seen for node in RENDER_NODES)
