"""`gpuward usage`, on histories whose hours are known."""

import csv
import io
import json
import select
import signal
import socket
import os
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness import PATIENCE, finish, until
from hosts import host_of, nvidia
from test_cli import on_terminal

HOUR = 3_600_000
STOCKHOLM = {"TZ": "Europe/Stockholm"}
UIDS = {"root": 0, "alice": 2001, "bob": 2002, "carol": 2003, "hub": 2004}
TENANTS = """
gpu-labels:
  - {label: all, all: true}
  - {label: first, gpu-patterns: ['index == 0']}
resource-profiles:
  - {name: wide, gpu-labels: [all, first]}
  - {name: narrow, gpu-labels: [all]}
tenants:
  - {name: acme, users: [alice, dave], resource-profile: wide}
  - {name: beta, users: [bob], resource-profile: narrow}
observers: [carol]
"""
# The year is recent, so that no lease here is old enough to be folded unasked.
YEAR = datetime.now().year - 1


def moment(text):
    """Microseconds, from "MM-DD HH:MM" in UTC."""
    return int(datetime.fromisoformat(f"{YEAR}-{text}+00:00").timestamp()) * 10**6


def lease(user, start, end, gpus=(0,), wait=0, load=None, part=None, tenant=None, asker=None):
    return locals()


def plant(host, *leases):
    ids = [gpu["id"] for gpu in host.json("list", user="root")["gpus"]]
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger, ledger:
        for one in leases:
            start, asker = moment(one["start"]), one["asker"] or one["user"]
            effort = (0, 0) if one["load"] is None else (1000, 1000 * one["load"])
            number = ledger.execute(
                "INSERT INTO leases (uid, user, tenant, asker_uid, asker, holder, request,"
                " asked_at, granted_at, ended_at, end_reason, watched, busy)"
                " VALUES (?, ?, ?, ?, ?, 'process', '{}', ?, ?, ?, 'finished', ?, ?)",
                (UIDS.get(one["user"]), one["user"], one["tenant"], UIDS.get(asker, 0), asker)
                + (start - one["wait"] * HOUR * 1000, start, moment(one["end"]), *effort),
            ).lastrowid
            for position, gpu in enumerate(one["gpus"]):
                ledger.execute(
                    "INSERT INTO lease_gpus (lease, position, gpu, name, millionths)"
                    " VALUES (?, ?, ?, 'Tesla M60', ?)",
                    (number, position, ids[gpu] if isinstance(gpu, int) else gpu)
                    + (one["part"] and one["part"] * 10**6,),
                )


def hours(host, *arguments, keys=("held", "used", "waited"), **options):
    def amounts(row):
        found = [None if row[f"{key}-ms"] is None else row[f"{key}-ms"] / HOUR for key in keys]
        return found[0] if len(keys) == 1 else tuple(found)

    return {row["name"]: amounts(row) for row in host.json("usage", *arguments, **options)["rows"]}


def held(host, *arguments, **options):
    return hours(host, *arguments, keys=["held"], **options)


@pytest.fixture
def known(host):
    plant(
        host,
        lease("alice", "06-01 22:00", "06-02 04:00", (0, 1), wait=2, load=0.5, tenant="acme"),
        lease("bob", "06-02 10:00", "06-02 18:00", (1,), part=0.25, load=1, tenant="beta"),
        lease("alice", "06-03 10:00", "06-03 11:00", tenant="acme"),
        lease("dave", "06-03 12:00", "06-03 15:00", ("GPU-gone",), tenant="acme", asker="hub"),
    )
    return host


JUNE = ("--during", f"{YEAR}-06")


def test_the_hours_of_a_known_history(known):
    known.set_policy(TENANTS)
    first, second = (gpu["id"] for gpu in known.gpus())

    def by(group):
        return list(hours(known, *JUNE, "--by", group, user="root").items())

    assert by("user") == [("alice", (13, 6, 2)), ("dave", (3, None, 0)), ("bob", (2, 2, 0))]
    assert by("tenant") == [("acme", (16, 6, 2)), ("beta", (2, 2, 0))]
    assert by("gpu") == [(first, (7, 3, 1)), (second, (8, 5, 1)), ("GPU-gone", (3, None, 0))]
    assert by("label") == [("all", (15, 8, 2)), ("first", (7, 3, 1)), (None, (3, None, 0))]
    assert [amounts for _, amounts in by("day")[:4]] == [
        (4, 2, 2), (10, 6, 0), (4, None, 0), (0, 0, 0)
    ]  # fmt: skip
    assert known.json("usage", *JUNE, user="root")["total"] == {
        "held-ms": 18 * HOUR,
        "measured-ms": 14 * HOUR,
        "used-ms": 8 * HOUR,
        "waited-ms": 2 * HOUR,
    }
    assert held(known, *JUNE, "--user", "bob", user="root") == {"bob": 2}
    assert held(known, *JUNE, "--tenant", "acme", user="root") == {"alice": 13, "dave": 3}


def test_leases_and_waits_are_clipped_to_the_period(known):
    day = f"{YEAR}-06-01"
    assert hours(known, "--since", f"{day} 21:00", "--until", f"{day} 23:30") == {
        "alice": (3, 1.5, 1)
    }
    assert hours(known, "--until", f"{day} 21:30") == {"alice": (0, 0, 1.5)}
    assert hours(known, "--until", f"{day} 20:00") == {}
    assert held(known, "--since", day, "--until", day) == {"alice": 4}


def test_days_are_the_caller_s(known):
    def days(zone):
        found = held(known, *JUNE, "--by", "day", "--user", "alice", env={"TZ": zone})
        return {day[-2:]: amount for day, amount in found.items() if amount}

    assert days("UTC") == {"01": 4, "02": 8, "03": 1}
    assert days("Europe/Stockholm") == {"02": 12, "03": 1}
    assert days("America/St_Johns") == {"01": 9, "02": 3, "03": 1}
    assert "no time zone" in known.gpuward("usage", env={"TZ": "Europe/Stokholm"}).stderr


# Havana's clocks change at midnight, and Lord Howe's by half an hour.
@pytest.mark.parametrize(
    "zone, odd",
    [
        ("Europe/Stockholm", [23, 25]),
        ("America/Havana", [23, 25]),
        ("Australia/Lord_Howe", [24.5, 23.5]),
    ],
)
def test_days_on_which_the_clocks_change(host, zone, odd):
    plant(host, lease("alice", "01-01 00:00", "12-31 00:00"))
    period = "--since", f"{YEAR}-02", "--until", f"{YEAR}-11"
    days = held(host, "--by", "day", *period, env={"TZ": zone})
    assert [length for length in days.values() if length != 24] == odd
    for day, length in days.items():
        start = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone))
        assert length * 3600 == (start + timedelta(1)).timestamp() - start.timestamp()


def test_open_leases_and_waits_count_until_now(host):
    job = host.job("-n", "2")
    host.kill_daemon()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger, ledger:
        ledger.execute(
            "UPDATE leases SET granted_at = ?1, asked_at = ?1, watched = 4e12, busy = 1e12",
            (moment("06-01 23:00"),),
        )
    host.start_daemon()
    assert hours(host, "--during", f"{YEAR}-06-01") == {"alice": (2, 0.5, 0)}

    def report():
        return {row["name"]: row for row in host.json("usage", "--since", str(YEAR))["rows"]}

    before = time.time()
    end = report()["alice"]["held-ms"] / 2000 + moment("06-01 23:00") / 10**6
    assert before - 0.001 <= end <= time.time() + 0.001

    waiter = host.waiter(user="bob")
    waited = until(lambda: report().get("bob", {}).get("waited-ms"))
    waiter.kill()
    until(lambda: not host.status()["waiting"])
    ((stored,),) = host.query("SELECT waited FROM totals")
    assert report()["bob"]["waited-ms"] == (stored + 500) // 1000 >= waited
    finish(job)


def test_a_lease_that_a_reboot_ends_counts_until_the_host_went_down(host):
    host.acquire()
    host.kill_daemon()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger, ledger:
        ledger.execute("UPDATE boot SET id = 'an earlier one'")
        ledger.execute("UPDATE leases SET granted_at = ?1, asked_at = ?1", (moment("01-01 00:00"),))
    for file in (host.root / "state").iterdir():
        os.utime(file, (0, moment("01-01 05:59") // 10**6 + 59))
    host.start_daemon()
    assert held(host, "--during", str(YEAR), env={"TZ": "UTC"}) == {"alice": 6}


def test_use_comes_from_the_card_s_readings(make_host):
    host = make_host(host_of(nvidia(0, memory_bytes=1 << 30, busy_percent=40)))
    job = host.job(script="gpuward-sim-load 100M >/dev/null & read line; kill $!")

    def load():
        host.status()
        total = host.json("usage")["total"]
        return total["used-ms"] and round(total["used-ms"] / total["held-ms"], 1)

    until(lambda: load() == 0.4)
    finish(job)
    until(lambda: not host.leases())
    host.restart_daemon()
    assert load() == 0.4


def test_under_tenants_people_see_their_own(known):
    assert set(held(known, *JUNE, user="bob")) == {"alice", "bob", "dave"}
    known.set_policy(TENANTS)
    seen = {user: set(held(known, *JUNE, user=user)) for user in UIDS}
    everyone = {"alice", "bob", "dave"}
    assert seen == {
        "root": everyone,
        "carol": everyone,
        "alice": {"alice", "dave"},
        "bob": {"bob"},
        "hub": {"dave"},
    }
    assert held(known, *JUNE, "--user", "alice", user="bob") == {}
    assert held(known, *JUNE, "--by", "label", user="bob") == {"all": 2}
    assert set(held(known, *JUNE, "--by", "label", user="carol")) == {"all", "first", None}
    assert known.json("usage", *JUNE, user="bob")["total"]["held-ms"] == 2 * HOUR
    assert "Only your own" in known.gpuward("usage", user="bob").stdout


def test_dates_as_people_type_them(host):
    def period(*arguments):
        report = host.json("usage", *arguments, env=STOCKHOLM)
        return report["since"], report["until"]

    day = "2024-12-24T23:00:00Z", "2024-12-25T23:00:00Z"
    days = "2024-12-25 2024/12/25 20241225 25/12/2024 12/25/2024 25.12.2024 25-Dec-2024".split()
    for text in *days, "25 Dec 2024", "December 25, 2024", " 2024-12-25\r":
        assert period("--during", text) == day, text
    for text in "2024-02", "2024-2", "feb 2024", "02/2024":
        assert period("--during", text) == ("2024-01-31T23:00:00Z", "2024-02-29T23:00:00Z"), text
    assert period("--during", "2024") == ("2023-12-31T23:00:00Z", "2024-12-31T23:00:00Z")
    for clock in " 14:30", "T14:30:00", " 2:30 PM", "T13:30:00.5Z", " 13:30 UTC", "T08:30-05:00":
        assert period("--since", "2024-12-25" + clock)[0] == "2024-12-25T13:30:00Z", clock
    assert period("--since", "2024-10-27 02:30")[0] == "2024-10-27T00:30:00Z"
    assert period("--since", "2024-03-31 02:30")[0] == "2024-03-31T01:30:00Z"
    assert period("--until", "2024-12-30")[0] == "2024-11-30T23:00:00Z"


def test_dates_that_go_by_the_present(host):
    def midnight(now, days=0):
        return now.replace(hour=0, minute=0, second=0) - timedelta(days)

    def month(now):
        return midnight(now).replace(day=1)

    cases = {
        "today": midnight,
        "Yesterday": lambda now: midnight(now, 1),
        "yesterday 9am": lambda now: midnight(now, 1).replace(hour=9),
        "monday": lambda now: midnight(now, now.weekday()),
        "last week": lambda now: midnight(now, now.weekday() + 7),
        "this month": month,
        "last month": lambda now: month(month(now) - timedelta(1)),
        "1 jan": lambda now: month(now).replace(month=1),
        "7d": lambda now: now - timedelta(7),
        "2 weeks ago": lambda now: now - timedelta(14),
        "1h30m": lambda now: now - timedelta(minutes=90),
        "3 hours ago": lambda now: now - timedelta(hours=3),
        "5m": lambda now: now - timedelta(minutes=5),
    }
    for text, expected in cases.items():
        report = host.json("usage", "--since", text, env={"TZ": "UTC"})
        since, end = (datetime.fromisoformat(report[key][:-1]) for key in ("since", "until"))
        assert since == expected(end - timedelta(seconds=1)), text


def test_a_period_may_end_on_a_day_that_is_still_to_come(host):
    today = datetime.utcnow()
    coming = today + timedelta(2)
    coming += timedelta(f"{coming:%m-%d}" == "02-29")
    for end in f"{coming:%A}", f"{coming:%d %b}", f"{coming:%d %b} 9am":
        period = "--since", f"{today:%F}", "--until", end
        assert host.json("usage", *period, env={"TZ": "UTC"})["since"] == f"{today:%F}T00:00:00Z"
    backwards = "--since", "3d", "--until", f"{today - timedelta(9):%d %b}"
    assert not host.gpuward("usage", *backwards, status=2).stdout


def test_the_usual_30_days_do_not_lie_in_the_future(host):
    host.acquire()
    until(lambda: held(host))
    assert set(held(host, "--until", str(YEAR + 2))) == {"alice"}


def test_what_is_no_period(host):
    for arguments, cause in [
        ("--since 01/02/2026", "'01/02/2026' is ambiguous; write 2026-02-01 or 2026-01-02"),
        ("--since 01/02/26", "is not a date"),
        ("--since 2025-02-29", "does not have"),
        ("--since 2025-13-01", "is not a date"),
        ("--since 2025-01-01T25:00", "is not a date"),
        ("--since 7", "is not a date"),
        ("--since 99999999999999999999d", "is not a date"),
        ("--since=", "is not a date"),
        ("--since 9999", "not in the past"),
        ("--since 2025-02 --until 2025-01", "'2025-02' is not before '2025-01'"),
        ("--during 2025-01-01T10:00", "--during needs a day"),
        ("--during today --since 7d", "contradicts"),
        ("--since 1970 --by day", "at most 3700 days"),
        ("--by colour", "not 'colour'"),
        ("--json --csv", "contradict"),
    ]:
        result = host.gpuward("usage", *arguments.split(), status=2)
        assert cause in result.stderr and not result.stdout, arguments
    assert len(held(host, "--since", "10y", "--by", "day")) > 3650


def ask(host, **members):
    client = socket.socket(socket.AF_UNIX)
    client.connect(host.socket)
    client.sendall(json.dumps({"version": 1, "op": "usage", **members}).encode() + b"\n")
    return client


def answer(client):
    with client, client.makefile() as lines:
        return json.loads(lines.readline())


def test_malformed_questions(host):
    for bounds in [], [1], [2, 1], [-1, 1], [0, 2**62], [0, "1"], [0, 1, 2], "all":
        for group in "user", "gpu":
            assert "'bounds'" in answer(ask(host, by=group, bounds=bounds))["error"]["message"]


def test_the_table(known):
    assert known.gpuward("usage", *JUNE, env={"LC_ALL": "C", "TZ": "UTC"}).stdout == (
        f"GPU hours from {YEAR}-06-01 00:00 UTC to {YEAR}-07-01 00:00 UTC\n\n"
        "USER    HELD    USED  LOAD  WAITED\n"
        "alice  13.00  >=6.00   50%      2h  #########---------..\n"
        "dave    3.00       -     -      0s  .....\n"
        "bob     2.00    2.00  100%      0s  ###\n"
        "TOTAL  18.00  >=8.00   57%      2h\n\n"
        "# used  - idle  . not measured\n"
    )
    assert "█████████░░░░░░░░░··" in known.gpuward("usage", *JUNE, env={"LC_ALL": "C.UTF-8"}).stdout
    for columns in 50, 80:
        screen = on_terminal(known, "usage", *JUNE, "--by", "gpu", columns=columns, NO_COLOR="1")
        assert max(map(len, screen.splitlines())) <= columns and "0 Tesla M60" in screen
    assert known.gpuward("usage", "--during", "2001").stdout.startswith("No GPU was held")


def test_the_csv(known):
    assert known.gpuward("usage", *JUNE, "--csv").stdout == (
        "user,held-hours,measured-hours,used-hours,waited-hours\n"
        '"alice",13.000000,12.000000,6.000000,2.000000\n'
        '"dave",3.000000,0.000000,,0.000000\n'
        '"bob",2.000000,2.000000,2.000000,0.000000\n'
    )
    text = known.gpuward("usage", *JUNE, "--csv", "--by", "gpu").stdout
    rows = [(row["index"], row["model"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("0", "Tesla M60"), ("1", "Tesla M60"), ("", "Tesla M60")]


def test_names_stay_text(host):
    shown = {
        'a"b\\c}': 'a"b\\c}',
        "x\033[2J\n\u202ey": r"x\x1b[2J\x0a\u202ey",
        "o'; DROP TABLE leases; --,%s": "o'; DROP TABLE leases; --,%s",
    }
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1"]
    names = [*shown, *formulas]
    host.gpuward("run", "--for-user", names[0], "true", user="root")
    plant(host, *(lease(name, "06-01 00:00", "06-01 01:00") for name in names[1:]))
    period = "--since", str(YEAR)

    assert set(held(host, *period)) == set(names)
    assert host.gpuward("usage", *period, "--json").stdout.isascii()
    table = host.gpuward("usage", *period).stdout
    assert all(f"\n{text} " in table for text in [*shown.values(), *formulas])
    text = host.gpuward("usage", *period, "--csv").stdout
    assert {row["user"] for row in csv.DictReader(io.StringIO(text))} == {
        *shown.values(),
        *("'" + formula for formula in formulas),
    }
    for name in names:
        assert list(held(host, *period, "--user", name)) == [name]
        assert "\033" not in host.gpuward("usage", *period, "--user", name).stdout


def test_old_leases_are_folded_and_still_count(known):
    def reports():
        groups = "user", "tenant", "gpu", "day"
        return [known.json("usage", *JUNE, "--by", by, env=STOCKHOLM) for by in groups]

    plant(known, lease("bob", "06-02 19:00", "06-02 21:00", (1,), load=0.5, tenant="beta"))
    job = known.job()
    before = reports()
    known.set_policy("history: {keep: 1h}")
    until(lambda: known.query("SELECT id FROM leases") == [(int(job.lease),)])
    assert known.query("SELECT count(*) FROM totals") == [(5,)]
    assert reports() == before
    assert "folding into totals the leases that ended over 1h ago" in known.log.read_text()
    finish(job)
    until(known.daemon_sleeps_for_ever)


def test_a_long_history_holds_nobody_up(host):
    count = 40_000
    host.status()
    with closing(sqlite3.connect(host.root / "state/ledger.db")) as ledger:
        ledger.executescript(f"""
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
            INSERT INTO leases (user, asker_uid, asker, holder, request, asked_at, granted_at,
                ended_at)
            SELECT 'dave', 0, 'root', 'process', '{{}}', at, at, at + 1000000
            FROM (SELECT {moment("06-01 00:00")} + i * 1000000 AS at FROM n);
            INSERT INTO lease_gpus (lease, position, gpu) SELECT id, 0, 'GPU-gone' FROM leases;
        """)
    question = {"by": "user", "bounds": [0, 2**32], "user": "dave"}
    host.daemon.send_signal(signal.SIGSTOP)
    clients = [ask(host, **question) for _ in range(17)]
    host.daemon.send_signal(signal.SIGCONT)
    # The refusal overtakes the answers, and those who hang up are forgotten.
    refused = select.select(clients, [], [], PATIENCE)[0][-1]
    assert "16 of your reports" in answer(refused)["error"]["message"]
    clients.remove(refused)
    for client in clients[1:]:
        client.close()
    host.gpuward("run", "true")

    # Before, amid and after the folding, each lease counts once.
    host.set_policy("history: {keep: 1h}")
    reports = [answer(clients[0]), answer(ask(host, **question))]
    until(lambda: host.query("SELECT user FROM leases LIMIT 1") == [("alice",)])
    reports += [answer(ask(host, **question))]
    assert [report["result"]["total"]["held-ms"] for report in reports] == [count * 1000] * 3
    assert host.query("SELECT count(*) FROM totals") == [(1,)]
