import http.client
import json
import re
import signal
import socket
import subprocess
import urllib.parse
from contextlib import suppress
from pathlib import Path

import pytest
from engines import ENGINES
from harness import FENCE, PATIENCE, finish, listener_of, until
from hosts import GIB, host_of, nvidia
from sharing import load

ADDRESS = "127.0.0.1", 9835
PROMETHEUS = ENGINES / "prometheus/usr/bin"
SHIPPED = Path("/run/prefix/share/gpuward/monitoring")
ODD_USER = 'a"b\\c}'
POLICY = """
gpu-labels:
  - {label: big, gpu-patterns: [index == 0]}
  - {label: small, gpu-patterns: [index > 0]}
sharing: [{label: small, mode: time-slice}]
resource-profiles:
  - {name: research, gpu-labels: [big]}
  - {name: teaching, gpu-labels: [small]}
tenants:
  - {name: staff, users: [alice], resource-profile: research}
  - {name: students, groups: ["*"], resource-profile: teaching}
observers: [carol]
"""


@pytest.fixture(autouse=True)
def loopback():
    subprocess.check_call(["ip", "link", "set", "lo", "up"])


@pytest.fixture
def export(make_host):
    """Starts an exporter, and returns it once it has said that it is ready."""
    exporters = []

    def start(host, *options, user="carol"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            path = host.scratch / f"notify{len(exporters)}"
            manager.bind(str(path))
            manager.settimeout(PATIENCE)
            path.chmod(0o666)
            env = {"NOTIFY_SOCKET": str(path)}
            exporters.append(host.popen("gpuward-exporter", *options, user=user, env=env))
            assert manager.recv(100).strip() == b"READY=1"
        return exporters[-1]

    yield start
    for exporter in exporters:
        exporter.terminate()
        finish(exporter)


@pytest.fixture
def lab(make_host):
    """A host with tenants, where alice has a GPU and waits for it again, and bob has a share."""
    cards = [nvidia(n, memory_bytes=16 * GIB, busy_percent=40 * n) for n in range(3)]
    host = make_host(host_of(*cards))
    host.set_policy(POLICY)
    host.jobs = [
        load(host, script="exec LOAD 3G"),
        load(host, "--memory", "2G", "--match", "index==1", script="exec LOAD 1G", user="bob"),
        host.waiter(),
    ]
    host.gpuward("run", "--no-wait", "true", status=75)
    return host


def get(path, address=ADDRESS, method="GET", **options):
    connection = http.client.HTTPConnection(*address, timeout=PATIENCE)
    connection.request(method, path, **options)
    response = connection.getresponse()
    return response.status, response.read().decode()


def scrape(**options):
    """The samples, by name without its prefix, and then by their labels as they are written."""
    status, page = get("/metrics", **options)
    assert status == 200
    samples = {}
    for line in page.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"gpuward_(\w+)(?:\{(.*)\})? (\S+)", line).groups()
            assert (labels or "") not in samples.setdefault(name, {})
            samples[name][labels or ""] = float(value)
    return samples


def by_index(series):
    return {int(re.search(r'index="(\d+)"', labels)[1]): n for labels, n in series.items()}


def queue_for(host, user, **request):
    """Root waits for a GPU in another's name, for as long as the connection lasts."""
    client = socket.socket(socket.AF_UNIX)
    client.connect(host.socket)
    message = {"version": 1, "op": "run", "token": str(client.fileno())}
    message["request"] = {"for-user": user, **request}
    client.sendall(json.dumps(message).encode() + b"\n")
    assert "waiting" in (reply := json.loads(client.makefile().readline())), reply
    return client


def is_closed(client):
    with suppress(BlockingIOError):
        with suppress(ConnectionError):
            return client.recv(1, socket.MSG_DONTWAIT) == b""
        return True
    return False


def test_who_holds_what_against_what_they_use(lab, export):
    export(lab)
    alice, bob = 'user="alice",tenant="staff"', 'user="bob",tenant="students"'
    until(lambda: scrape().get("user_memory_used_bytes") == {alice: 3 * GIB, bob: GIB})
    samples = scrape()
    assert samples["up"] == samples["observer"] == samples["waiting_requests"] == {"": 1}
    assert samples["user_gpus"] == samples["user_waiting_requests"] == {alice: 1, bob: 0}
    assert samples["user_shares"] == {alice: 0, bob: 1}
    assert set(samples["user_longest_wait_seconds"]) == {alice}
    assert by_index(samples["gpu_leases"]) == {0: 1, 1: 1, 2: 0}
    assert by_index(samples["gpu_busy_ratio"]) == {0: 0, 1: 0.4, 2: 0.8}
    assert by_index(samples["gpu_memory_unreserved_bytes"]).keys() == {1, 2}
    assert samples["refusals_total"]['code="busy"'] == 1
    assert samples["refusals_total"]['code="denied"'] == 0
    assert samples["grants_total"] == samples["grant_wait_seconds_count"] == {"": 2}

    lab.gpuward("release", lab.jobs[0].lease)
    assert lab.jobs[2].stdout.readline()
    lab.popen("gpuward-sim-load", "--gpu", "2", "1G", user="hub")
    until(lambda: by_index(scrape()["gpu_strays"]) == {0: 0, 1: 0, 2: 1})
    samples = scrape()
    assert samples["lease_ends_total"]['reason="released"'] == 1
    assert samples["grant_wait_seconds_bucket"]['le="+Inf"'] == 3
    assert samples["grant_wait_seconds_sum"][""] > 0


def test_the_first_scrape_has_readings_and_unknown_is_absent(make_host, export):
    host = make_host("mixed")
    export(host, user="root")
    samples, gpus = scrape(), host.gpus()
    named = {gpu["name"]: gpu["index"] for gpu in gpus if gpu["health"] == "healthy"}
    assert by_index(samples["gpu_healthy"]) == {g["index"]: g["health"] == "healthy" for g in gpus}
    assert by_index(samples["gpu_temperature_celsius"]).keys() == {named["NVIDIA L40S"]}
    sized = {gpu["index"]: gpu["memory-bytes"] for gpu in gpus if gpu["memory-bytes"]}
    assert by_index(samples["gpu_memory_bytes"]) == sized and len(sized) < len(gpus)


def test_one_who_is_no_observer_says_so(lab, export):
    export(lab, user="hub")
    samples = scrape()
    assert samples["observer"] == {"": 0} and "grants_total" not in samples
    assert by_index(samples["gpu_info"]).keys() == {1, 2}


def test_the_fence(host, export):
    export(host)
    assert scrape()["fence_enabled"] == scrape()["fence_up"] == {"": 0}
    host.set_policy(FENCE)
    assert scrape()["fence_up"] == {"": 1}
    host.gpuward("fence", "down", user="root")
    assert (scrape()["fence_enabled"], scrape()["fence_up"]) == ({"": 1}, {"": 0})


def test_series_are_bounded_and_still_add_up(host, export):
    tenants = [{"name": f"t{n}", "groups": [f"g{n}"], "resource-profile": "p"} for n in range(40)]
    policy = {"gpu-labels": [{"label": "all", "all": True}], "tenants": tenants}
    policy["resource-profiles"] = [{"name": "p", "gpu-labels": ["all"]}]
    host.set_policy(json.dumps(policy))
    host.acquire("-n", "all", user="root")
    waiters = [queue_for(host, f"u{n:03}", **{"for-groups": [f"g{n % 40}"]}) for n in range(200)]
    export(host, user="root")
    samples = scrape()
    waiting = samples["user_waiting_requests"]
    assert len(waiting) == 100 + 30 + 1 and sum(waiting.values()) == len(waiters)
    assert waiting['user="(other)",tenant="(other)"'] > 0
    assert samples["user_gpus"]['user="root"'] == 2


def test_names_stay_text(host, export):
    host.job("-n", "all", script="read line # \033]0;owned\a")
    waiters = [queue_for(host, user) for user in (ODD_USER, "=1+1")]
    export(host)
    names = {r'user="a\"b\\c}"', 'user="=1+1"', 'user="alice"'}
    assert scrape()["user_leases"].keys() == names and len(waiters) == 2
    assert "\033" not in (page := get("/metrics")[1]) and "owned" not in page


def test_it_starts_no_daemon_and_follows_one_that_comes_and_goes(make_host, export):
    host = make_host("two-m60", daemon=False)
    export(host, user="root")
    assert scrape().keys() == {"up", "exporter_build_info"} and scrape()["up"] == {"": 0}
    assert listener_of(host.socket) is None
    host.start_daemon()
    assert scrape()["up"] == {"": 1}
    host.kill_daemon()
    assert scrape()["up"] == {"": 0}


@pytest.mark.slow
def test_a_stopped_daemon_and_a_dripping_client_are_given_up(host, export):
    export(host)
    dripping = socket.create_connection(ADDRESS)
    dripping.sendall(b"GET /metrics HTTP/1.1\r\nX: ")
    host.daemon.send_signal(signal.SIGSTOP)
    with socket.create_connection(ADDRESS) as impatient:
        impatient.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
    assert get("/")[0] == 200 and scrape()["up"] == {"": 0}
    host.daemon.send_signal(signal.SIGCONT)
    assert scrape()["up"] == {"": 1}
    with suppress(ConnectionError):
        until(lambda: dripping.send(b"x") and is_closed(dripping))


def test_stalled_clients_give_way(host, export):
    exporter = export(host)
    stalled = [socket.create_connection(ADDRESS) for _ in range(100)]
    assert scrape()["up"] == {"": 1}
    until(lambda: all(map(is_closed, stalled[:37])))
    until(lambda: len(list(Path(f"/proc/{exporter.pid}/fd").iterdir())) < 64 + 16)


def test_other_requests(host, export):
    export(host)
    assert get("/") == (200, "gpuward's metrics are at /metrics.\n")
    assert get("/metrics", method="HEAD") == (200, "")
    assert get("/metrics?x=1")[0] == 200
    assert get("/../etc/passwd")[0] == 404
    assert get("/metrics", method="DELETE")[0] in (405, 501)
    assert get("/metrics", headers={"X": "x" * 9000})[0] in (400, 413)
    assert get("/metrics", headers={"Content-Length": "100"})[0] == 413
    assert scrape()["up"] == {"": 1}


def test_where_it_listens(host, export):
    export(host)
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.2", 9835)) != 0
    assert "Address already in use" in host.execute("gpuward-exporter", status=1).stderr
    export(host, "--listen", "[::1]:9000")
    assert scrape(address=("::1", 9000))["up"] == {"": 1}
    for text in "9835", ":9835", "::1", "127.0.0.1", "127.0.0.1:0", "[::1]:65536", "127.0.0.1:80x":
        refusal = host.execute("gpuward-exporter", "--listen", text, status=2).stderr
        assert f"'{text}' is not an IP address and a port" in refusal
    text = host.execute("gpuward-exporter", "--help").stdout
    assert "--listen" in text and max(map(len, text.splitlines())) <= 80


def test_the_manual_lists_every_metric(lab, export):
    export(lab)
    until(lambda: "user_longest_idle_seconds" in scrape())
    served = set(re.findall(r"^# TYPE gpuward_(\w+)", get("/metrics")[1], re.MULTILINE))
    rows = re.findall(r"\n\| (`gpuward_.*?) \|", Path("docs/monitoring.md").read_text())
    assert served == set(re.findall(r"`gpuward_(\w+)`", " ".join(rows)))


@pytest.mark.engines
def test_the_alerts_fire_when_they_should():
    rules, cases = (Path(f"integrations/monitoring/gpuward-alerts{s}.yaml") for s in ("", "-test"))
    subprocess.check_call([PROMETHEUS / "promtool", "check", "rules", SHIPPED / rules.name])
    subprocess.check_call([PROMETHEUS / "promtool", "test", "rules", cases])
    alerts = re.findall(r"alert: (\w+)", rules.read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", cases.read_text()))


def ask_prometheus(expression):
    with suppress(ConnectionError):
        path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        status, text = get(path, ("127.0.0.1", 9090))
        assert status in (200, 503), text
        return status == 200 and json.loads(text)["data"]["result"]


def start_prometheus(host):
    config = {
        "global": {"scrape_interval": "500ms"},
        "rule_files": [str(SHIPPED / "gpuward-alerts.yaml")],
        "scrape_configs": [{"job_name": "g", "static_configs": [{"targets": ["127.0.0.1:9835"]}]}],
    }
    (host.scratch / "prometheus.yml").write_text(json.dumps(config))
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    command = PROMETHEUS / "prometheus", "--web.listen-address=127.0.0.1:9090", *options
    return host.popen(*command, user="nobody", stderr=None)


@pytest.mark.engines
def test_prometheus_has_data_for_the_dashboard_and_the_alerts(lab, export):
    export(lab)
    prometheus = start_prometheus(lab)
    with queue_for(lab, ODD_USER, gpus=2):
        query = 'gpuward_user_waiting_requests{tenant="students"} > 0'
        found = until(lambda: ask_prometheus(query))
        assert [series["metric"]["user"] for series in found] == [ODD_USER]
        page = get("/metrics")[1]
        lab.execute(PROMETHEUS / "promtool", "check", "metrics", stdin_text=page)
    lab.gpuward("run", "--match", "index==2", "true", user="bob")

    dashboard = json.loads((SHIPPED / "gpuward-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    in_alerts = re.findall(r"\bgpuward_\w+", (SHIPPED / "gpuward-alerts.yaml").read_text())
    assert queries and in_alerts
    for query in queries + in_alerts:
        print(query := query.replace("$instance", ".*"))
        until(lambda: any(found["value"][1] != "NaN" for found in ask_prometheus(query)))
    prometheus.terminate()
    assert prometheus.wait() == 0 and scrape()["up"] == {"": 1}
