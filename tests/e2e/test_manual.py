"""The manual and the completion, as they are installed, against --help and in the real shells."""

import os
import pty
import re
import select
import shutil
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import PATIENCE, listener_of

PREFIX = Path(shutil.which("gpuward")).parent.parent
SHARE = PREFIX / "share"
HELPER = PREFIX / "lib/gpuward/complete"
PAGES = sorted(SHARE.glob("man/man?/*"))
WITH_OPTIONS = "gpuward gpuward-daemon gpuward-exporter gpuward-sim gpuward-top".split()
ODD = ['a"b\\c}', "$(touch owned)", "=cmd;x", "it's `touch owned`", "k:v *"]
POLICY = """
gpu-labels:
  - {label: any-tesla, all: true}
  - {label: batch, all: true}
""" + "".join(
    "  - {label: 'odd%d%s', all: true}\n" % (number, name.replace("'", "''"))
    for number, name in enumerate(ODD)
)


def output(*command, **env):
    result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def man(name):
    return output("man", "-M", SHARE / "man", name, MANWIDTH="500")


def commands():
    listing = output("gpuward", "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def topics():
    return [[name] for name in WITH_OPTIONS] + [["gpuward", name] for name in commands()]


def flat(text):
    return " ".join(text.split())


def test_every_program_has_a_page():
    names = {page.stem for page in PAGES}
    assert names == {*os.listdir(PREFIX / "bin"), "gpuward-policy"}
    for page in PAGES:
        for name, section in re.findall(r"([\w-]*gpuward[\w-]*)\((\d)\)", man(page.stem)):
            assert SHARE / f"man/man{section}/{name}.{section}" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_well_formed(page):
    text = output("man", "--warnings=w", "-E", "UTF-8", "-l", page, MANWIDTH="80")
    assert "@HELP@" not in text and "@BINDIR@" not in text
    assert text.isascii(), "what is copied from it would not work in a shell"
    assert f'"{page.stem} - ' in output("lexgrog", page)


def test_the_pages_say_all_that_help_does():
    pages = {name: man(name) for name in WITH_OPTIONS}
    requests = pages["gpuward"].partition("\nREQUESTS\n")[2].partition("\nCOMMANDS\n")[0]
    for topic in topics():
        text = pages[topic[0]]
        if topic[1:]:
            text = re.search(rf"^   {' '.join(topic)}\n(.*?)^ {{0,3}}\S", text, re.M | re.S)[1]
            text += "-h, --help Show this help" + (requests if "REQUESTS" in text else "")
        for line in output(*topic, "--help").removeprefix("Usage:").splitlines():
            if line not in ("Options:", "Examples:", "Commands:"):
                assert flat(line) in flat(text), topic


def test_the_policy_s_page_names_every_key(host):
    source = Path("src/core/policy_schema.c").read_text()
    keys = set(re.findall(r'\{ "([\w-]+)", [A-Z]', source))
    roff = (SHARE / "man/man5/gpuward-policy.5").read_text().replace("\\-", "-")
    section = roff.partition(".SH KEYS")[2].partition(".SH ")[0]
    bold = " ".join(re.findall(r"^\.(?:BR?|SS) (.*)", section, re.M))
    bold += " " + " ".join(re.findall(r"\\fB([\w-]+)\\fR", section))
    assert set(re.findall(r"\w[\w-]*", bold)) == keys

    example = man("gpuward-policy").partition("\nEXAMPLES\n")[2].partition("\nSEE ALSO")[0]
    (host.scratch / "example.yaml").write_text(textwrap.dedent(example))
    host.gpuward("check", "example.yaml")


def offered(host, *words, **options):
    lines = host.execute(HELPER, *words, **options).stdout.splitlines()
    return [line.partition("\t")[0] for line in lines]


def test_completion_offers_all_that_help_does(host):
    assert offered(host, "gpuward", "") == offered(host, "gpuward", "help", "") == commands()
    for topic in topics():
        listing = output(*topic, "--help").partition("Options:\n")[2].partition("\n\n")[0]
        assert offered(host, *topic, "--") == re.findall(r"^.{6}(--[\w-]+)", listing, re.M)
    for group in offered(host, "gpuward", "usage", "--by", ""):
        assert host.json("usage", "--by", group)["by"] == group
    for date in offered(host, "gpuward", "usage", "--during", ""):
        host.gpuward("usage", "--during", date)


def test_each_shell_completes_each_program():
    bash, fish = SHARE / "bash-completion/completions", SHARE / "fish/vendor_completions.d"
    assert sorted(os.listdir(bash)) == sorted(f.stem for f in fish.iterdir()) == WITH_OPTIONS
    assert (bash / "gpuward").read_text().splitlines()[-1].split()[3:] == WITH_OPTIONS
    zsh = (SHARE / "zsh/site-functions/_gpuward").read_text()
    assert zsh.splitlines()[0].split() == ["#compdef", *WITH_OPTIONS]


def test_what_is_offered_where(host):
    host.set_policy("""
        gpu-labels: [{label: open, all: true}, {label: closed, all: true}]
        resource-profiles: [{name: p, gpu-labels: [open]}]
        tenants: [{name: lab, users: [alice, bob], resource-profile: p}]
    """)
    own, other = host.acquire(), host.acquire(user="bob")
    host.gpuward("ticket")
    ids = [gpu["id"] for gpu in host.gpus()]
    for line, expected in {
        "gpuward run -l ": ["open"],
        "gpuward run --time 1h --label=": ["--label=open"],
        "gpuward run --tenant ": ["lab"],
        "gpuward run --for-user ca": ["carol"],
        "gpuward run --for-group vi": ["video"],
        "gpuward run -n ": ["all"],
        "gpuward run --time ": [],
        "gpuward run --lease ": [own],
        "gpuward run -n 2 py": ["command 4"],
        "gpuward run -- python --l": ["command 3"],
        "gpuward release --grace 1s ": [own],
        "gpuward extend ": [own],
        f"gpuward extend {own} --t": ["--time"],
        "gpuward ticket --revoke ": ["1"],
        "gpuward drain ": ["0", "1"],
        "gpuward resume GPU": ids,
        "gpuward fence ": ["down"],
        "gpuward export ": ["cdi", "gres", "nomad-job"],
        "gpuward export nomad-job ": ["files"],
        "gpuward exec app s-1 c -- ": ["command 6"],
        "gpuward container -- po": ["command 3"],
        "gpuward frob ": [],
        "gpuward-daemon --state-dir ": ["directories"],
        "gpuward-sim eight": ["eight-nvlink", "eight-shuffled"],
        "gpuward-sim two-m60 -- gp": ["command 3"],
    }.items():
        assert offered(host, *line.split(" ")) == expected, line
    assert offered(host, "gpuward", "release", "", user="root") == [own, other]


def test_a_description_stays_text(host):
    job = host.job(script="read line # \033]0;owned\a\t\ncommand 1")
    lines = host.execute(HELPER, "gpuward", "release", "").stdout.splitlines()
    assert len(lines) == 1 and lines[0].startswith(f"{job.lease}\talice: sh -c ")
    assert r"\x1b]0;owned\x07\x09\x0acommand 1" in lines[0]


def test_completion_needs_no_daemon_and_starts_none(make_host):
    host = make_host("two-m60", daemon=False)
    host.set_policy(POLICY)
    assert offered(host, "gpuward", "run", "-l", "b", user="root") == ["batch"]
    assert offered(host, "gpuward", "drain", "", user="root") == ["0", "1"]
    assert offered(host, "gpuward", "release", "", user="root") == []
    assert not listener_of(host.socket) and not os.path.exists(host.socket)


def test_completion_gives_up_on_a_stopped_daemon(host):
    host.daemon.send_signal(signal.SIGSTOP)
    assert offered(host, "gpuward", "release", "", status=1) == []
    host.daemon.send_signal(signal.SIGCONT)


# Each starts with the installed completion, and a `gpuward` that prints its arguments.
SHOW = "printf '<%s>'"
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        f". /usr/share/bash-completion/bash_completion; gpuward() {{ {SHOW} \"$@\"; }};"
        f' gpuward-sim() {{ {SHOW} "$@"; }}',
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"fpath+={SHARE}/zsh/site-functions; autoload compinit; compinit -u -D; bindkey -e;"
        f' gpuward gpuward-sim () {{ {SHOW} "$@"; }}',
    ),
    "fish": (
        ["fish", "--private", "-i"],
        "set fish_autosuggestion_enabled 0;"
        f" for name in gpuward gpuward-sim; function $name; {SHOW} $argv; end; end",
    ),
}


class Shell:
    def __init__(self, host, name):
        command, setup = SHELLS[name]
        self.terminal, theirs = pty.openpty()
        # With this directory there, fish does not set about parsing every manual page.
        (host.scratch / "fish/generated_completions").mkdir(parents=True)
        shutil.chown(host.scratch / "fish", "alice")
        env = {"TERM": "xterm", "XDG_DATA_DIRS": f"{SHARE}:/usr/share"}
        env |= dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(host.scratch))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        self.process = host.popen("setsid", "--ctty", *command, env=env, **streams)
        os.close(theirs)
        self.read_until(r"[$%>] ")
        self.type(setup)

    def read_until(self, pattern):
        screen = ""
        while not (found := re.search(pattern, screen)):
            assert select.select([self.terminal], [], [], PATIENCE)[0], screen
            screen += os.read(self.terminal, 4096).decode(errors="replace")
        return found

    def type(self, keys):
        """The arguments that the line comes to have. It returns once the shell reads keys again."""
        os.write(self.terminal, f"{keys}; printf '%s\\n' E''ND\n".encode())
        found = self.read_until(r"(?s)((?:<[^<>\033]*>)*)END\r\n.*\033\[\?2004h")
        return re.findall(r"<(.*?)>", found[1])

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=SHELLS)
def shell(request, host):
    host.set_policy(POLICY)
    shell = Shell(host, request.param)
    yield shell
    shell.close()


def test_the_tab_key(host, shell):
    lease, gpu = host.acquire(), host.gpus()[0]["id"]
    (host.scratch / "my policy.yaml").touch()
    for keys, arguments in {
        "gpuward acq\t--no-w\t": ["acquire", "--no-wait"],
        "gpuward run -l any\t": ["run", "-l", "any-tesla"],
        "gpuward run --label=ba\t": ["run", "--label=batch"],
        "gpuward release \t": ["release", lease],
        f"gpuward drain {gpu[:12]}\t": ["drain", gpu],
        "gpuward check my\t": ["check", "my policy.yaml"],
        "gpuward export cdi --output=my\t": ["export", "cdi", "--output=my policy.yaml"],
        "gpuward usage --since 'last m\t": ["usage", "--since", "last month"],
        "gpuward run --time=1h -- whoam\t": ["run", "--time=1h", "--", "whoami"],
        "gpuward-sim two\t-- gpuward stat\t": ["two-m60", "--", "gpuward", "status"],
    }.items():
        assert shell.type(keys) == arguments


def test_names_stay_text_in_the_shell(host, shell):
    for number, name in enumerate(ODD):
        assert shell.type(f"gpuward run -l odd{number}\t")[-1] == f"odd{number}{name}"
    assert shell.type("gpuward run -l odd4k:\t")[-1] == "odd4k:v *"
    assert not (host.scratch / "owned").exists()
