"""Installing, upgrading, rebooting and removing."""

import base64
import sqlite3
from contextlib import closing

from guest import DEB, OPENABLE, POLICY, RENDER_NODES
from machine import until

NEWER = f"""cd $(mktemp -d)
dpkg-deb --raw-extract {DEB} tree
sed -i 's/^Version: .*/&+1/' tree/DEBIAN/control
dpkg-deb -Znone --build tree /root/newer.deb"""


def history(guest, directory):
    """Each lease's user and end, from a copy of the ledger."""
    for name in guest.run("ls /var/lib/gpuward").split():
        encoded = guest.run(f"base64 /var/lib/gpuward/{name}")
        (directory / name).write_bytes(base64.b64decode(encoded))
    with closing(sqlite3.connect(directory / "ledger.db")) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = ledger.execute("SELECT id, user, end_reason FROM leases")
        return {str(lease): (user, reason) for lease, user, reason in rows}


def test_removing_opens_every_node_and_a_new_install_finds_the_ledger(fenced, tmp_path):
    login = fenced.login("alice")
    lease = login.run("gpuward run -- printenv GPUWARD_LEASE")
    until(lambda: not fenced.leases())
    assert login.openable() == []
    fenced.run("apt-get remove --yes gpuward")
    assert login.openable() == RENDER_NODES
    login.run("for n in /dev/dri/card*; do true <$n || exit; done")
    assert not fenced.succeeds("pgrep ^gpuward || ls /run/gpuward/*.managed")

    fenced.run(f"apt-get purge --yes gpuward; rm {POLICY}")
    assert history(fenced, tmp_path)[lease] == ("alice", "finished")
    fenced.install()
    for unit, states in ("gpuward", "enabled active"), ("gpuward-exporter", "disabled inactive"):
        assert f"{fenced.show(unit, 'UnitFileState')} {fenced.show(unit, 'ActiveState')}" == states
    # With no policy, a virtual display is no GPU.
    assert fenced.status()["gpus"] == [] and not fenced.fence_is_up()
    fenced.set_policy()
    assert int(login.run("gpuward run -- printenv GPUWARD_LEASE")) > int(lease)


def test_an_upgrade_restarts_what_runs_and_touches_no_job(fenced):
    def pids():
        return {fenced.show(unit, "MainPID") for unit in ("gpuward", "gpuward-exporter")}

    login, job = fenced.login("alice"), fenced.job("bob")
    own = job.openable()
    fenced.run(f"systemctl start gpuward-exporter; {NEWER}")
    before = pids()
    # Not for a moment may the fence be down.
    login.run(f"(while sleep 0.2; do {OPENABLE}; done >$HOME/opened &)")
    try:
        fenced.run("apt-get install --yes /root/newer.deb")
        assert pids().isdisjoint({"0", *before})
    finally:
        fenced.run("systemctl stop gpuward-exporter")
    assert len(own) == 1 and job.openable() == own
    assert list(fenced.leases()) == [job.lease]
    assert login.run("cat $HOME/opened") == ""


def test_after_a_reboot_the_fence_is_up_first_and_history_is_whole(fenced, tmp_path_factory):
    def moment(unit, name):
        return int(fenced.show(unit, f"{name}TimestampMonotonic"))

    login = fenced.login("alice")
    done = login.run("gpuward run -- printenv GPUWARD_LEASE")
    held = login.run("gpuward acquire --time 1d 2>/dev/null")
    until(lambda: list(fenced.leases()) == [held])
    before = history(fenced, tmp_path_factory.mktemp("before"))
    assert (before[done], before[held]) == (("alice", "finished"), ("alice", None))
    fenced.write("/etc/cron.d/early", f"@reboot alice ({OPENABLE}; echo end) >/tmp/early\n")
    fenced.reboot()

    ready = moment("gpuward", "ActiveEnter")
    for unit in "systemd-user-sessions", "cron":
        assert 0 < ready <= moment(unit, "InactiveExit"), unit
    until(lambda: fenced.succeeds("grep end /tmp/early"))
    assert fenced.run("rm /etc/cron.d/early; cat /tmp/early") == "end"
    assert fenced.show("gpuward", "NRestarts") == "0" and not fenced.leases()
    after = history(fenced, tmp_path_factory.mktemp("after"))
    assert after == {**before, held: ("alice", "reboot")}
    login = fenced.login("alice")
    assert login.openable() == [] and len(login.openable("gpuward run --")) == 1
