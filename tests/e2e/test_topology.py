import pytest
from hosts import amd, host_of, nvidia


def indexes(host, count):
    gpus = {gpu["id"]: gpu["index"] for gpu in host.gpus()}
    lease = host.json("acquire", "--time", "1h", "-n", str(count))
    return [gpus[gpu["id"]] for gpu in lease["gpus"]]


def below(switch, port):
    return [f"0000:00:0{switch}.0", f"0000:a{switch}:00.0", f"0000:b{switch}:0{port}.0"]


@pytest.mark.parametrize(
    "devices, link",
    [
        ([nvidia(n, numa=[0, 1, 2, 1][n]) for n in range(4)], "numa"),
        ([nvidia(n, bridges=below([1, 2, 3, 2][n], n)) for n in range(4)], "pcie-switch"),
        ([amd(n, hive=["5", "6", None, "6"][n]) for n in range(4)], "xgmi"),
        ([nvidia(n, nvlinks=["switch"] * 12 * (n % 2)) for n in range(4)], "nvswitch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lease_gets_the_best_connected_pair(make_host, devices, link):
    host = make_host(host_of(*devices))
    assert host.json("list", "--topology")["topology"][1][3] == link
    assert indexes(host, 2) == [1, 3]


def test_a_mesh_of_nvlinks(make_host):
    host = make_host("eight-nvlink")
    rows = [line.split() for line in host.gpuward("list", "--topology").stdout.splitlines()]
    assert rows[1] == ["0", "0", "-", "NV1", "NV1", "NV2", "NV2", "SYS", "SYS", "SYS"]
    assert indexes(host, 2) == [0, 3]  # two links, where 0 and 1 have one
    assert indexes(host, 4) == [4, 5, 6, 7]  # the only four that are all linked
