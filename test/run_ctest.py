"""run_ctest.py BUILD [ctest options]: runs CTest, then counts the cases inside its tests."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
# What CI lacks on purpose. Any other skip there means that a tool which it installs is not found.
CI_MAY_SKIP = re.compile(
    r"no (cuda|hip) device|\S*/(nvrtc\.h|libnvrtc\.so|stubs) is missing|this processor has no \w+"
    r"|fp16 has no layers|Python cannot load a sanitised library"
)


def count_cases(output):
    """The outcomes in what one cmocka program or one pytest run printed."""
    counts = Counter()
    closing = re.findall(r"^(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", output, re.MULTILINE)
    for number, outcome in re.findall(r"(\d+) (\w+)", closing[-1] if closing else ""):
        counts["failed" if outcome.startswith("error") else outcome] += int(number)
    if not closing:
        # cmocka repeats failures and skips at the end, so count each name once.
        for outcome, _ in set(re.findall(r"^\[ *(OK|FAILED|SKIPPED) *\] (\w+)$", output, re.M)):
            counts[CMOCKA_OUTCOMES[outcome]] += 1
    return counts


def main(build, *options):
    results = Path(build).resolve() / "results.xml"
    results.unlink(missing_ok=True)
    command = ["ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error"]
    command += ["--output-junit", results, "--test-output-size-passed", "1000000"]
    command += ["--test-output-size-failed", "1000000"]
    status = subprocess.run([*command, *options]).returncode

    totals, reasons = Counter(), Counter()
    for test in ElementTree.parse(results).iter("testcase"):
        output = test.findtext("system-out", "")
        counts = count_cases(output)
        if test.get("status") == "fail":
            counts["failed"] = max(counts["failed"], 1)  # a crash reports no case
        totals += counts
        for number, reason in re.findall(r"^SKIPPED \[(\d+)\] \S+ (.*)", output, re.MULTILINE):
            reasons[reason] += int(number)
    for reason, number in reasons.most_common():
        print(f"Skipped {number}: {reason}")
    unexpected = [reason for reason in reasons if not CI_MAY_SKIP.fullmatch(reason)]
    if unexpected and os.environ.get("TURBID_TEST_NEEDS_TOOLS"):
        print(f"FAILED: CI should have what these tests lack: {'; '.join(unexpected)}")
        status = status or 1
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
