"""One guest serves every test. Each finds gpuward installed and running, with no lease or fence."""

import os
from pathlib import Path

import pytest
from guest import DEB, FENCE, SET_UP, Guest
from machine import emulated, until


@pytest.fixture(scope="session")
def booted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vm")
    with emulated(Path(os.environ["GPUWARD_VM_IMAGE"]), directory):
        guest = Guest(directory)
        guest.run(SET_UP)
        guest.write(DEB, Path(os.environ["GPUWARD_DEB"]).read_bytes())
        guest.install()
        yield guest


@pytest.fixture
def guest(booted):
    booted.mark_journal()
    booted.set_policy()
    yield booted
    # pytest shows this if the test has failed.
    print(booted.journal())
    booted.log_everyone_out()
    if not booted.succeeds("test -x /usr/bin/gpuward"):
        booted.install()
    booted.write_policy()
    booted.run("systemctl reset-failed; systemctl start gpuward")
    for lease in booted.leases():
        booted.succeeds(f"gpuward release {lease}")
    until(lambda: not booted.leases())


@pytest.fixture
def fenced(guest):
    guest.set_policy(fence=FENCE)
    return guest
