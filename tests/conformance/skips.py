"""The skip list, and the rules that keep it honest."""

from dataclasses import dataclass
from pathlib import Path

PATH = Path(__file__).with_name("skips.txt")
INTERNALS_LIMIT = 10  # In each group of files.

# What a test may be skipped for lack of, and how to tell that it has been built.
FEATURES = {
    "a live change of port": lambda client: client("CONFIG", "SET", "port", 6379) == "OK",
}


@dataclass(frozen=True)
class Skip:
    file: str
    reason: str
    test: str

    @property
    def feature(self):
        return self.reason.removeprefix("needs ") if self.reason.startswith("needs ") else None


def load(groups):
    skips, files = [], sum(groups, [])
    for number, line in enumerate(PATH.read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        fields = line.split(" | ", 2)
        if len(fields) != 3 or fields[0] not in files:
            raise SystemExit(f"{PATH}:{number}: expected FILE | REASON | TEST, of a file that runs")
        skip = Skip(*fields)
        if skip.feature not in FEATURES and not skip.reason.startswith(("internals: ", "7.2: ")):
            raise SystemExit(f"{PATH}:{number}: '{skip.reason}' is not a reason for a skip")
        skips.append(skip)
    for group in groups:
        reasons = [skip.reason for skip in skips if skip.file in group]
        if sum(reason.startswith("internals") for reason in reasons) > INTERNALS_LIMIT:
            raise SystemExit(f"{PATH}: too many of {group[0]} to {group[-1]} skip for internals")
    return skips


def built_features(client):
    return {name for name, is_built in FEATURES.items() if is_built(client)}


def stale(skips, skipped_tests, built):
    """Complaints about the skips that name no test, or a feature that has been built."""
    for skip in skips:
        if skip.test not in skipped_tests:
            yield f"stale skip, which matches no test: {skip.test}"
        elif skip.feature in built:
            yield f"stale skip, since {skip.feature} is built: {skip.test}"
