import signal
from pathlib import Path

import pytest
from harness import finish, opened, until
from hosts import amd, card, host_of, nvidia

EXAMPLES = Path(__file__).parents[2] / "examples"

SITE = """
gpu-labels:
  - {label: all, all: true}
sites:
  - name: stockholm-sergel
    hosts: ["stockholm-sergel-*"]
    gpu-labels:
      - label: any-tesla
        max-number-gpus: 1
        gpu-patterns: ['vendor == "NVIDIA", name == "*Tesla*"']
tenants:
  - name: acme
    users: [alice]
    assigned-sites: [{name: stockholm-sergel}]
"""
PROFILE = """\
    resource-profile: t-acme-gpu
resource-profiles:
  - name: t-acme-gpu
    gpu-labels: [{name: all}, {name: any-tesla}]
"""
LAB = """
gpu-labels:
  - {label: low, gpu-patterns: index < 4}
  - {label: high, gpu-patterns: index >= 4}
resource-profiles:
  - {name: low, gpu-labels: low, max-gpus: 3, max-gpus-per-user: 2, max-time: 2h}
  - {name: high, gpu-labels: high}
tenants:
  - {name: ml, users: alice, groups: notebooks, resource-profile: low}
  - {name: lab, groups: lab, resource-profile: high}
launchers:
  - {user: hub, tenants: ml}
"""


@pytest.fixture
def lab(eight):
    eight.set_policy(LAB)
    return eight


def granted(host, *request, **options):
    env = host.probe(*request, "--no-wait", **options)["env"]
    return env["GPUWARD_GPUS"].split(",")


def indexes(listing):
    return [gpu["index"] for gpu in listing["gpus"]]


def test_the_walk_through(host):
    ids = [gpu["id"] for gpu in host.gpus()]
    (host.root / "proc/sys/kernel/hostname").write_text("stockholm-sergel-1\n")
    host.set_policy(SITE)

    def labels(user):
        rows = host.json("labels", user=user)["gpu-labels"]
        return [(row["name"], row["max-number-gpus"], row["matching-gpus"]) for row in rows]

    both = [("all", None, ids), ("any-tesla", 1, ids)]
    assert (labels("root"), labels("alice"), host.gpus()) == (both, [], [])
    assert "needs a resource profile" in host.gpuward("run", "true", status=125).stderr

    host.set_policy(SITE + PROFILE)
    assert labels("alice") == both and host.gpus()[0]["labels"] == ["all", "any-tesla"]
    assert granted(host, "-l", "all", "-n", "all") == ids
    first = host.job("-l", "any-tesla", "-n", "all")
    assert granted(host, "-l", "any-tesla", "-n", "all") == ids[1:]
    pattern = 'memory >= "4 GiB", driver-version > "515", display-mode == "Enabled"'
    assert granted(host, "-l", "all", "-n", "1", "--match", pattern) == ids[1:]
    assert "2 x Tesla M60" in host.gpuward("run", "-n", "3", "true", status=125).stderr
    finish(first)

    (host.root / "proc/sys/kernel/hostname").write_text("oslo-1\n")
    assert "no site has the host 'oslo-1'" in host.set_policy(SITE + PROFILE).stderr
    assert labels("root") == both[:1]
    assert "not assigned" in host.gpuward("run", "true", status=125).stderr


@pytest.mark.parametrize("command, status", [("list", 2), ("explain", 2), ("run true", 125)])
def test_an_unclosed_quote_is_refused_with_its_column(host, command, status):
    name, *rest = command.split()
    pattern = "vendor == 'NVIDIA, memory >= \"4 GiB\""
    refusal = host.gpuward(name, "--match", pattern, *rest, status=status).stderr
    assert "column 11" in refusal and "never closed" in refusal


def test_match_and_prefer(eight):
    assert indexes(eight.json("list", "--match", "numa == 1", "--match", "index != 5")) == [4, 6, 7]
    ids = [gpu["id"] for gpu in eight.gpus()]
    assert granted(eight, "--prefer", "numa == 1", "--prefer", "index == 4:-10") == [ids[5]]
    assert granted(eight, "--prefer", "numa == 9") == [ids[0]]


def test_a_tenant_sees_only_its_own(lab):
    lab.job("-n", "4", user="bob")
    lab.waiter(user="bob")
    own = lab.job()
    status = lab.status(user="alice")
    assert indexes(status) == indexes(lab.json("list")) == [0, 1, 2, 3]
    assert [(lease["id"], lease["tenant"]) for lease in status["leases"]] == [(own.lease, "ml")]
    assert status["waiting"] == [] and len(lab.status()["waiting"]) == 1
    assert lab.status(user="carol")["gpus"] == []
    lab.set_policy(LAB + "observers: carol")
    assert len(lab.leases(user="carol")) == 2
    lab.kill_daemon()
    assert indexes(lab.json("list", user="bob")) == [4, 5, 6, 7]


def test_groups_come_from_the_kernel_too(lab):
    assert "in no tenant" in lab.gpuward("run", "true", user="carol", status=125).stderr
    lab.gpuward("run", "-l", "high", "true", user="carol", groups=[3000])
    assert "several tenants" in lab.gpuward("run", "true", groups=[3000], status=125).stderr
    assert len(granted(lab, "--tenant", "lab", "-n", "all", groups=[3000])) == 4


@pytest.mark.parametrize(
    "claim", ["-l high", "--tenant lab", "--for-user bob", "--for-user root", "--for-group lab"]
)
def test_f30_claims_gain_nothing(lab, claim):
    env = {"USER": "bob", "LOGNAME": "bob", "SUDO_USER": "bob", "GPUWARD_POLICY": "/dev/null"}
    lab.gpuward("run", *claim.split(), "--", "true", env=env, status=125)
    assert lab.query("SELECT * FROM leases") == []


def test_f30_quotas(lab):
    lab.acquire("-n", "all")
    lease = lab.job("--for-user", "carol", "--tenant", "ml", user="hub")
    first, second = lab.leases()
    assert len(first["gpus"]) == 2 and second["expires"]
    assert "max-time" in lab.gpuward("run", "--time", "3h", "true", status=125).stderr
    lab.restart_daemon()
    assert "max-gpus-per-user" in lab.gpuward("run", "--no-wait", "true", status=75).stderr
    waiter = lab.waiter("--for-group", "notebooks", user="hub")
    assert "the tenant ml holds 3 of its 3" in waiter.reason
    lab.restart_daemon()
    finish(lease)
    finish(waiter)


def test_a_running_task_keeps_its_tenant_on_a_drained_gpu_but_not_over_quota(eight):
    eight.set_policy(LAB.replace("name: ml,", "name: ml, nomad-namespaces: acme,"))
    eight.gpuward("drain", "0", user="root")
    for gpu in eight.gpus()[:4]:
        task = {"namespace": "acme", "allocation": gpu["id"]}
        eight.ask(op="reserve", token=gpu["id"], gpus=[gpu["id"]], task=task, running=True)
    assert [lease["tenant"] for lease in eight.leases()] == ["ml", "ml", None, None]


def test_a_launcher_and_its_user_both_have_the_lease(lab):
    lease = lab.acquire("--for-user", "alice", user="hub")
    assert [(each["user"], each["launcher"]) for each in lab.leases()] == [("alice", "hub")]
    lab.restart_daemon()
    assert opened(lab.probe("--lease", lease)) == set(lab.gpus()[0]["nodes"])
    lab.gpuward("run", "--lease", lease, "true", user="bob", status=125)
    lab.gpuward("release", lease, user="hub")

    guest = ["acquire", "--time", "1h", "--for-user", "guest-7", "--for-group", "notebooks"]
    lease = lab.json(*guest, user="hub")
    assert (lease["user"], lease["uid"], lease["tenant"]) == ("guest-7", None, "ml")
    lab.gpuward("release", lease["id"], user="hub")
    for outsider in "bob", "root":
        lab.gpuward("run", "--for-user", outsider, "true", user="hub", status=125)
    lab.assert_nothing_is_left()


def test_explain_gives_each_gpu_one_reason(eight):
    eight.set_policy("""
        gpu-labels:
          - {label: most, gpu-patterns: index > 0}
          - {label: batch, gpu-patterns: index == 1}
        delegate: {label: batch, to: slurm}
    """)
    eight.job("--match", "index == 3", user="bob")
    eight.gpuward("drain", "4", user="root")
    request = ["explain", "-l", "most", "--match", "numa >= 0, index != 2"]
    result = eight.json(*request, "-n", "2")
    assert [gpu["reason"] for gpu in result["gpus"]] == [
        "it has none of the request's labels",
        "only slurm hands it out",
        "it does not match index != 2",
        "bob has it (lease 1)",
        "it is drained",
        None,
        None,
        "it is free, and not needed",
    ]
    assert "It would wait: 3 of 5 GPUs free" in eight.gpuward(*request, "-n", "4").stdout
    assert eight.json(*request, "-n", "6")["outcome"] == "refused"
    eight.gpuward("run", "-l", "batch", "true", user="root", status=125)
    assert len(eight.leases()) == 1 and eight.status()["waiting"] == []


def test_a_reload_keeps_leases_and_a_bad_one_keeps_the_policy(lab):
    job = lab.job("-n", "4", user="bob")
    waiter = lab.waiter(user="bob")
    complaint = lab.set_policy("tenants:\n  - {name: ml, user: [alice]}\n", status=1).stderr
    assert "policy.yaml:2:16: unknown key 'user'; did you mean 'users'?" in complaint
    assert complaint.split(": ", 2)[2] in lab.gpuward("check", status=1).stderr
    lab.gpuward("reload", status=1)
    assert indexes(lab.json("list")) == [0, 1, 2, 3] and waiter.poll() is None

    Path(lab.env["GPUWARD_POLICY"]).write_text(LAB.replace("groups: lab", "users: carol"))
    lab.daemon.send_signal(signal.SIGHUP)
    assert "bob is in no tenant" in waiter.stderr.read() and waiter.wait() == 125
    assert [lease["id"] for lease in lab.leases(user="bob")] == [job.lease] and job.poll() is None


def test_a_reload_looks_waiters_groups_up(eight):
    by_name = LAB.replace("groups: lab", "users: bob").replace(" groups: notebooks,", "")
    eight.set_policy(by_name)
    eight.job("-n", "4", user="bob")
    eight.waiter(user="bob")
    eight.set_policy(LAB)
    assert len(eight.json("status", user="root")["waiting"]) == 1


def test_an_emptied_file_does_not_open_the_host(lab):
    assert "is empty or missing" in lab.set_policy("", status=1).stderr
    assert "it is empty, so every user" in lab.gpuward("check").stderr
    assert indexes(lab.json("list")) == [0, 1, 2, 3]
    lab.set_policy("version: 1")
    assert len(lab.gpus()) == 8


@pytest.mark.parametrize(
    "rule",
    [
        "ignored-gpus: index == 0, memory > 1 GiB",
        "gpu-labels: {label: b, gpu-patterns: 'index == 0, memory > 1 GiB'}\n"
        "delegate: {label: b, to: slurm}",
    ],
)
def test_a_failing_nvml_sets_no_gpu_free(make_host, rule):
    host = make_host(host_of(nvidia(0), nvidia(1), nvml="fails"))
    host.set_policy(rule)
    kept, other = host.gpus()
    assert "the policy cannot tell" in kept["health-reason"]
    assert granted(host, "-n", "all") == [other["id"]]


def test_a_card_that_has_no_uuid_yet_may_be_the_ignored_one(make_host):
    host = make_host(host_of(nvidia(0, asleep=True), nvidia(1), nvml="fails"))
    host.set_policy(f"ignored-gpus: id == {nvidia(0)['id']}")
    assert granted(host, "-n", "all") == [nvidia(1)["id"]]


def test_a_daemon_does_not_start_on_a_policy_that_it_cannot_read(make_host):
    host = make_host("two-m60", daemon=False)
    assert "cannot read" in host.execute("gpuward-daemon", "--policy", "none", status=1).stderr
    host.set_policy("fence: {enabled: maybe}")
    assert "policy.yaml:1:18" in host.gpuward("run", "true", user="root", status=125).stderr


def test_check_warns(host):
    (host.scratch / "p.yaml").write_text(
        "gpu-labels: {label: amd, gpu-patterns: vendor == AMD}\nfence: {enabled: yes}\n"
        "tenants: {name: t, users: stud*}\n"
    )
    result = host.gpuward("check", "p.yaml")
    assert "p.yaml:1:21: the label 'amd' matches no GPU" in result.stderr
    assert "p.yaml:3:27: 'stud*' is a name and no glob" in result.stderr
    assert "only root can see all that the fence" in result.stderr and "valid" in result.stdout
    assert "limit of 4 MiB" in host.gpuward("check", "/dev/zero", status=1).stderr


def test_an_oversized_policy_is_not_taken_for_none(make_host):
    host = make_host("two-m60", daemon=False)
    Path(host.env["GPUWARD_POLICY"]).write_text("#" * (5 << 20))
    assert "limit of 4 MiB" in host.gpuward("check", status=1).stderr


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_the_examples_are_valid(host, example):
    result = host.json("check", "--host", "oslo-central-1", example, user="root")
    assert result["valid"] and result["warnings"] == []


def test_an_ignored_gpu_is_left_alone_and_still_counted(make_host):
    host = make_host(host_of(nvidia(0), nvidia(1), amd(2)))
    host.set_policy(f"ignored-gpus: [{nvidia(0)['id']}, vendor == AMD]")
    assert indexes(host.status()) == [1]
    probe = host.probe("-n", "all", user="root")
    assert {"/dev/nvidia0", "/dev/nvidia1", "/dev/dri/renderD130"} <= opened(probe)
    assert probe["env"]["CUDA_VISIBLE_DEVICES"] == "1"


def test_extra_drivers(make_host):
    host = make_host(host_of(card(0, {"vendor": "0x1af4", "driver": "virtio-pci"})))
    assert host.gpus() == []
    host.set_policy("extra-drivers: virtio_gpu")
    until(host.gpus)
    assert opened(host.probe("-n", "1")) == {"/dev/dri/card0", "/dev/dri/renderD128"}
