"""Runs files of Redis 7.0's Tcl suite, each against a new Shunt on four cores."""

import argparse
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import skips
from servers import CRASHES, FOUR_CORES, Shunt
from tools.compare.hosts import require_isolation

DATA_UNITS = ["keyspace", "scan", "expire", "sort", "multi", "pubsub", "bitops", "bitfield", "geo",
              "hyperloglog", "dump", "protocol", "quit"]
SERVER_UNITS = ["scripting", "functions", "tracking", "slowlog", "introspection",
                "introspection-2", "info-command", "pause", "other"]
# The suite's own marks for tests that drive Redis's debugging commands or its replication stream.
DENIED_TAGS = ["needs:debug", "needs:pfdebug", "needs:repl", "needs:save"]
SILENCE_LIMIT_S = 300
FILE_LIMIT_S = 1200

# Each of the suite's reports begins a line with its status, and may go on for more lines.
REPORT = re.compile(r"^\[(?:\d+/\d+ )?(ok|err|skip|ignore|exception|TIMEOUT|done)\]: ", re.M)
COLUMNS = {"ok": "passed", "failed": "failed", "skip": "skipped", "ignore": "left out by tag"}


def groups_of_files(suite):
    types = sorted(path.stem for path in (suite / "tests/unit/type").glob("*.tcl"))
    return [[f"unit/type/{name}" for name in types if not name.endswith("-common")]
            + [f"unit/{name}" for name in DATA_UNITS], [f"unit/{name}" for name in SERVER_UNITS]]


def copy_suite(suite, folder):
    shutil.copytree(suite / "tests", folder / "tests")
    with (folder / "tests/support/redis.tcl").open("a") as library:
        library.write(Path(__file__).with_name("in_order.tcl").read_text())


def run_tcl(folder, file, skipped_tests):
    """Its output, and whether it ended well."""
    (folder / "skipped").write_text("\n".join(skipped_tests))
    command = ["tclsh", "tests/test_helper.tcl", "--host", Shunt.host, "--port", str(Shunt.port),
               "--single", file, "--skipfile", "skipped", "--timeout", str(SILENCE_LIMIT_S),
               "--tags", " ".join(f"-{tag}" for tag in DENIED_TAGS),
               "--durable", "--ignore-encoding", "--ignore-digest"]
    with (folder / "output").open("w") as output:
        tcl = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output,
                               stderr=output, env={**os.environ, "TERM": "dumb"},
                               start_new_session=True)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            tcl.wait(FILE_LIMIT_S)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(tcl.pid, signal.SIGKILL)  # With the clients that it started.
    return (folder / "output").read_text(errors="replace"), tcl.wait() == 0


def parse(output):
    """(status, text) for each report, without the summary that repeats the failures."""
    parts = REPORT.split(output.split("\n                   The End\n")[0])
    return [(status, text.rstrip("\n")) for status, text in zip(parts[1::2], parts[2::2])]


def check_server(shunt):
    """Complaints, unless Shunt stops cleanly and can replay all that the file made it log."""
    try:
        assert shunt.stop() == 0, "it didn't stop cleanly"
        shunt.start()
    except (AssertionError, TimeoutError, subprocess.TimeoutExpired) as error:
        yield f"Shunt failed to restart: {error}"
    if any(crash in shunt.log for crash in CRASHES):
        yield f"Shunt crashed:\n{shunt.log}"


def run_file(suite, file, file_skips):
    """How many reports there were of each status, and what went wrong."""
    with (tempfile.TemporaryDirectory(prefix="shunt-") as folder,
          tempfile.TemporaryDirectory(dir="/dev/shm") as channel_dir,
          contextlib.closing(Shunt(f"{folder}/shunt", channel_dir)) as shunt):
        copy_suite(suite, Path(folder))
        built = skips.built_features(shunt.start("--cores", FOUR_CORES).operator())
        output, ended_well = run_tcl(Path(folder), file, [skip.test for skip in file_skips])
        problems = list(check_server(shunt))
    (suite / f"{Path(file).name}.log").write_text(output)

    reports = parse(output)
    counts = Counter(status for status, _ in reports)
    problems += [f"{status}: {text}" for status, text in reports
                 if status in ("err", "exception", "TIMEOUT")]
    if counts["done"]:
        skipped = {text.split("\n")[0] for status, text in reports if status == "skip"}
        problems += skips.stale(file_skips, skipped, built)
    if not problems and not (ended_well and counts["done"] and counts["ok"]):
        problems.append(f"the file didn't run to its end, or ran no test:\n{output[-2000:]}")
    counts["failed"] = len(problems)
    return counts, problems


def print_counts(name, counts):
    print(f"{name:26}", ", ".join(f"{counts[key]:4} {label}" for key, label in COLUMNS.items()),
          flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the folder that fetch.sh filled, for logs too")
    parser.add_argument("files", nargs="*", help="such as unit/type/list; by default, all")
    options = parser.parse_args()
    require_isolation()
    groups = groups_of_files(options.suite)
    files = sum(groups, [])
    for file in set(options.files) - set(files):
        parser.error(f"{file} is none of: {' '.join(files)}")

    skip_list = skips.load(groups)
    total = Counter()
    for file in options.files or files:
        counts, problems = run_file(options.suite, file,
                                    [skip for skip in skip_list if skip.file == file])
        print_counts(file, counts)
        for problem in problems:
            print("\n".join(f"    {line:.300}" for line in problem.splitlines()[:40]))
        total += counts
    print_counts("total", total)
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
