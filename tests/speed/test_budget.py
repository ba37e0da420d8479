"""The instructions that a core spends on a request, from the frame that comes to the frame that
goes. Callgrind counts them, so neither the machine's speed nor its load matters."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

FEED = Path(__file__).resolve().parents[2] / "build/bin/shunt-feed"

# shunt-feed's options, and the budget: what was last counted, and MARGIN more.
BUDGETS = {
    "get": ("", 1601),
    "set": ("--sets 100", 2048),
    "get-pipeline-16": ("--pipeline 16", 813),
    "set-pipeline-16": ("--pipeline 16 --sets 100", 1229),
    "set-pipeline-16-logged": ("--pipeline 16 --sets 100 --log", 1797),
}
MARGIN = 0.03

# glibc picks its memcpy by the CPU. These leave it the SSE2 one, which every x86-64 has.
PLAIN_CPU = "glibc.cpu.hwcaps=" + ",".join(
    f"-{feature}" for feature in ("AVX", "AVX2", "AVX512F", "AVX_Fast_Unaligned_Load", "ERMS",
                                  "FSRM", "SSSE3", "SSE4_1", "SSE4_2", "Fast_Rep_String"))


def count_instructions(options, profile):
    done = subprocess.run(
        ["valgrind", "--quiet", "--tool=callgrind", "--instr-atstart=no",
         f"--callgrind-out-file={profile}", FEED, "--keys", "50000", "--requests", "51200",
         *options.split()],
        env={"PATH": os.environ["PATH"], "GLIBC_TUNABLES": PLAIN_CPU},
        capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    total = re.search(r"^totals: (\d+)$", profile.read_text(), re.MULTILINE)[1]
    return int(total) / json.loads(done.stdout)["requests"]


@pytest.mark.parametrize("load", BUDGETS)
def test_a_request_stays_within_its_budget(load):
    options, budget = BUDGETS[load]
    profile = FEED.parents[1] / f"{load}.callgrind"
    count = count_instructions(options, profile)
    print(f"{load}: {count:.1f} instructions, of {budget}")
    new_budget = f"set its budget in tests/speed/test_budget.py to {count * (1 + MARGIN):.0f}"
    if count > budget:
        pytest.fail(
            f'{load} takes {count:.0f} instructions, and its budget is {budget}. Run '
            f'"callgrind_annotate {profile}", here and without your change, to see where they go. '
            f"A feature that isn't in use should cost a request nothing: put its test behind one "
            f"that is already made. If the cost is worth it, {new_budget}, and say why in the "
            f"commit.", pytrace=False)
    if count < budget * (1 - 3 * MARGIN):
        pytest.fail(f"{load} takes only {count:.0f} instructions. To keep that gain, {new_budget}.",
                    pytrace=False)


def test_tracking_hot_and_big_keys_costs_get_under_two_percent(tmp_path):
    tracked, untracked = (count_instructions(f"--pipeline 16 {more}", tmp_path / "profile")
                          for more in ("", "--no-tracking"))
    print(f"{tracked:.1f} instructions with tracking, and {untracked:.1f} without")
    assert untracked < tracked < untracked * 1.02
