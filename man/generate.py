"""Makes manual pages, and the tables for completion, from what the programs print for --help.

usage: generate.py page OUTPUT TEMPLATE VERSION BINDIR [PROGRAM]
       generate.py tables OUTPUT PROGRAM...

A template is roff in which hyphens and apostrophes need no escapes. Its line @HELP@ stands for
the sections that come from PROGRAM, and @BINDIR@ for where the programs are installed.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

OPTION = re.compile(r"  (?:-(\w),|   ) --([\w-]+)(?: (\S+))?  +(\S.*)")
COMMAND = re.compile(r"  ([\w-]+) +(\S.*)")


class Option(NamedTuple):
    letter: str | None
    name: str
    argument: str | None
    help: str


@dataclass
class Topic:
    """The help of a program, or of one of its commands."""

    words: list[str]
    summary: str
    synopses: list[str]
    paragraphs: list[str]
    options: list[Option]
    examples: list[str]
    commands: list[Topic]


def match_all(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    matches = [pattern.fullmatch(line) for line in lines]
    if None in matches:
        sys.exit(f"cannot read this line of a --help: {lines[matches.index(None)]!r}")
    return [match for match in matches if match]


def read_help(program: Path, command: str | None = None, summary: str = "") -> Topic:
    arguments = [command] if command else []
    text = subprocess.check_output([program.resolve(), *arguments, "--help"], encoding="utf-8")
    text, _, examples = text.partition("\n\nExamples:\n")
    text, _, options = text.partition("\n\nOptions:\n")
    text, _, commands = text.partition("\n\nCommands:\n")
    usage, *paragraphs = text.split("\n\n")
    if not usage.startswith("Usage: ") or not options:
        sys.exit(f"the --help of {program.name} {command or ''} lacks its usage or its options")
    return Topic(
        words=[program.name, *arguments],
        summary=summary,
        synopses=[line.strip() for line in usage[len("Usage: "):].splitlines()],
        paragraphs=paragraphs,
        options=[Option(*found.groups()) for found in match_all(OPTION, options.splitlines())],
        examples=[line[2:] for line in examples.splitlines()],
        commands=[
            read_help(program, found[1], found[2])
            for found in match_all(COMMAND, commands.splitlines())
        ],
    )


def escape(text: str) -> str:
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", r"\e"), flags=re.MULTILINE)


def write_verbatim(lines: list[str]) -> list[str]:
    return [".PP", ".RS 2", ".EX", *map(escape, lines), ".EE", ".RE"]


def write_synopses(topic: Topic) -> list[str]:
    name = " ".join(topic.words)
    lines = [escape(line).replace(name, rf"\fB{name}\fR", 1) for line in topic.synopses]
    return ["\n.br\n".join(lines)]


def write_paragraphs(topic: Topic) -> list[str]:
    lines = []
    for text in topic.paragraphs:
        laid_out = re.search(r"^ |\S  +\S", text, re.MULTILINE)
        lines += write_verbatim(text.splitlines()) if laid_out else [".PP", escape(text)]
    return lines


def write_options(options: list[Option]) -> list[str]:
    lines = []
    for option in options:
        letter = rf"\fB-{option.letter}\fR, " if option.letter else ""
        argument = rf" \fI{escape(option.argument)}\fR" if option.argument else ""
        lines += [".TP", rf"{letter}\fB--{option.name}\fR{argument}", escape(option.help)]
    return lines


def write_command(command: Topic, request: list[Option]) -> list[str]:
    asks = all(option in command.options for option in request)
    own = [o for o in command.options if o.name != "help" and not (asks and o in request)]
    return [
        f'.SS "{" ".join(command.words)}"',
        *write_synopses(command),
        *write_paragraphs(command),
        *([".PP", r"It takes the options under \fBREQUESTS\fR."] if asks else []),
        *write_options(own),
        *write_verbatim(command.examples),
    ]


def write_commands(commands: list[Topic]) -> list[str]:
    """The options that make up a request are those of `explain`, and are listed once."""
    explain = next(command for command in commands if command.words[-1] == "explain")
    request = [option for option in explain.options if option.name not in ("json", "help")]
    lines = [".SH OVERVIEW"]
    for command in commands:
        lines += [".TP 12", f".B {command.words[-1]}", escape(command.summary)]
    lines += [".SH REQUESTS", "Each command that asks for GPUs takes these options."]
    lines += [*write_options(request), ".SH COMMANDS"]
    return lines + [line for command in commands for line in write_command(command, request)]


def write_sections(topic: Topic) -> list[str]:
    return [
        *[".SH SYNOPSIS", *write_synopses(topic)],
        *[".SH DESCRIPTION", *write_paragraphs(topic)],
        *[".SH OPTIONS", *write_options(topic.options)],
        *[".SH EXAMPLES", *write_verbatim(topic.examples)],
        *(write_commands(topic.commands) if topic.commands else []),
    ]


def write_page(file_name: str, template: str, version: str, bindir: str, program: str = "") -> str:
    name, _, section = file_name.rpartition(".")
    text = Path(template).read_text(encoding="utf-8").replace("@BINDIR@", escape(bindir))
    if program:
        text = text.replace("@HELP@", "\n".join(write_sections(read_help(Path(program)))))
    # What is copied from a page must work in a shell, so nothing is hyphenated or made curly.
    text = f'.TH {name.upper()} {section} "" "gpuward {version}"\n.nr HY 0\n.nh\n.ad l\n{text}'
    for plain, glyph in ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"), ("~", r"\(ti"):
        text = text.replace(plain, glyph)
    return re.sub(r"[^\0-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)


def list_operands(topic: Topic) -> list[str]:
    """What each position takes, as "ID" or "cdi|gres". A command of the user's is "--"."""
    takes_value = {f"--{option.name}" for option in topic.options if option.argument}
    positions: list[list[str]] = []
    for form in (form for line in topic.synopses for form in line.split(" | ")):
        words = [word for word in re.sub(r"[][]", "", form).split() if word not in topic.words]
        operands = [
            word
            for before, word in zip(["", *words], words)
            if before not in takes_value and not re.match(r"--?\w|OPTION|\|$", word)
        ]
        for position, operand in enumerate(operands):
            positions += [[]] if position == len(positions) else []
            positions[position].append(operand)
    return ["|".join(dict.fromkeys(choices)) for choices in positions]


def c_text(text: str | None) -> str:
    return json.dumps(text) if text else "NULL"


def c_array(kind: str, items: list[str], end: str) -> str:
    return f"({kind}[]){{ {', '.join([*items, end])} }}"


def c_topic(topic: Topic) -> str:
    options = [
        f"{{ {c_text(o.name)}, {repr(o.letter) if o.letter else 0}, {c_text(o.argument)}, "
        f"{c_text(o.help)} }}"
        for o in topic.options
    ]
    members = [
        c_text(topic.words[-1]),
        c_text(topic.summary),
        c_array("const Option", options, "{ 0 }"),
        c_array("const char *const", [c_text(word) for word in list_operands(topic)], "NULL"),
        c_topics(topic.commands) if topic.commands else "NULL",
    ]
    return f"\n{{ {', '.join(members)} }}"


def c_topics(topics: list[Topic]) -> str:
    return c_array("const Topic", [c_topic(topic) for topic in topics], "{ 0 }")


def write_tables(*programs: str) -> str:
    topics = c_topics([read_help(Path(program)) for program in programs])
    return f'#include "complete/topic.h"\n\nconst Topic *const programs = {topics};\n'


def main(kind: str, output: str, *rest: str) -> None:
    text = write_page(Path(output).name, *rest) if kind == "page" else write_tables(*rest)
    Path(output).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
