"""What the checks of tests/hardware share."""

import os
import re
import subprocess
from collections import Counter
from typing import Any

Json = dict[str, Any]

SIMULATED = "GPUWARD_ROOT" in os.environ
PATIENCE = 300


class Report:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def add(self, verdict: str, name: str, detail: str) -> None:
        self.counts[verdict] += 1
        # People paste this in public.
        detail = re.sub(r"([0-9a-f]{4})[0-9a-f]{4}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", r"\1..", detail)
        print(f"{verdict:7}  {name}" + (f": {detail}" if detail else ""), flush=True)

    def check(self, name: str, holds: bool, otherwise: str) -> None:
        self.add("ok" if holds else "FAILED", name, "" if holds else otherwise)

    def skip(self, name: str, why: str) -> None:
        self.add("not run", name, why)


def run(*command: str) -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        complaint = f"{command[0]} did not answer within {PATIENCE} s"
        return subprocess.CompletedProcess(command, 1, complaint, complaint)
