"""A program in tmux, for those who read its screen and press its keys."""

import re
import tempfile
from contextlib import suppress

from harness import until


class Terminal:
    """`script` is run by sh. The screen stays when it ends, and then shows its status."""

    def __init__(self, host, script, columns=80, lines=24, user="alice", **env):
        self.host, self.user = host, user
        self.socket = tempfile.mktemp(dir=host.scratch)
        size = "-x", str(columns), "-y", str(lines)
        script = f'{script}; echo "status $?"; read line'
        self.tmux("new-session", "-d", *size, "sh", "-c", script, env=env)

    def tmux(self, *command, **options):
        tmux = "tmux", "-u", "-f", "/dev/null", "-S", self.socket
        return self.host.execute(*tmux, *command, user=self.user, **options).stdout

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *["-e"] * styled)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", str(columns), "-y", str(lines))

    def shows(self, *patterns, without=None, where=bool):
        """Returns the first screen that matches all the patterns. It may be half drawn."""

        def matches():
            screen = self.screen()
            wanted = all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
            unwanted = without and re.search(without, screen, re.MULTILINE)
            return wanted and not unwanted and where(screen) and screen

        with suppress(AssertionError):
            return until(matches)
        raise AssertionError(f"never saw {patterns} without {without} in:\n{self.screen()}")
