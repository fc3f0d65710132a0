"""tests/hardware must work on the day that someone has a GPU, so it is rehearsed here."""

import pytest
from hosts import built_in

SMI = """#!/bin/sh
[ "$1" = -L ] || echo '<log><driver_version>535.129.03</driver_version><gpu id="00000000:06:00.0">
<product_name>NVIDIA A10</product_name><uuid>{id}</uuid><serial>N/A</serial>
<minor_number>{minor}</minor_number><compute_mode>Default</compute_mode>
<fb_memory_usage><total>23028 MiB</total></fb_memory_usage></gpu></log>'
"""


def test_it_says_what_ran_and_what_could_not(make_host):
    spec = built_in("mixed")
    spec["devices"][2]["compute-capability"] = "6.1"  # too old for the checks of sharing
    host = make_host(spec)
    host.job()
    report = host.execute("/run/source/tests/hardware", user="root").stdout
    assert "NOT real hardware" in report and "there is no nvidia-smi" in report
    assert report.count("opens its own nodes\n") == report.count("is denied the others\n") == 8
    assert "not run  the remaining GPUs" in report and " 0 failed" in report
    assert len(host.leases()) == 1


@pytest.mark.parametrize("minor, status, line", [(0, 0, "ok  "), (3, 1, "FAILED  ")])
def test_it_compares_with_nvidia_smi(make_host, minor, status, line):
    spec = built_in("one-a10")
    del spec["devices"][0]["compute-capability"]
    host = make_host(spec)
    smi = host.scratch / "nvidia-smi"
    smi.write_text(SMI.format(id=host.gpus()[0]["id"], minor=minor))
    smi.chmod(0o755)
    path = {"PATH": f"{host.scratch}:{host.env['PATH']}"}
    report = host.execute("/run/source/tests/hardware", user="root", env=path, status=status).stdout
    assert any(row.startswith(line) and "GPU 0 agrees" in row for row in report.splitlines())


@pytest.mark.slow
def test_it_tries_strays_and_sharing(make_host):
    spec = built_in("one-a10")
    spec["devices"][0]["busy-percent"] = 0
    check = make_host(spec).popen("/run/source/tests/hardware", "--fault", user="root")
    report, _ = check.communicate(timeout=150)
    assert check.returncode == 0, report
    assert "ok       no MPS daemon is left" in report and "ok       a faulted server" in report
    assert "ok       it is adopted" in report and "ok       a lease at rest is idle" in report
