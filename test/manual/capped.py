"""Stands in for `mcxcl` and `python3` in the manual's snippets: few photons, one CPU thread."""

import os
import runpy
import sys

MOST_PHOTONS = 20_000


def mcxcl_words(words):
    words = list(words)
    for index, word in enumerate(words[:-1]):
        if word in ("-n", "--photon"):
            words[index + 1] = str(min(int(float(words[index + 1])), MOST_PHOTONS))
    if {"-f", "--input", "-Q", "--bench"} & set(words):
        # A flag that the snippet gives comes later, and wins.
        return ["-n", str(MOST_PHOTONS), "--runtime", "cpu", "--threads", "1", *words]
    return words


def cap_package(set_attribute=setattr):
    from turbid import _run, _simulation

    def simulate(request, *rest):
        asked = request.overrides.get("Session", {}).get("Photons", MOST_PHOTONS)
        request.set("Session.Photons", min(asked, MOST_PHOTONS))
        request.set("Session.Runtime", "cpu")
        request.set("Session.Threads", 1)
        return _simulation.simulate(request, *rest)

    set_attribute(_run, "simulate", simulate)


if __name__ == "__main__":
    command, *words = sys.argv[1:]
    if command == "mcxcl":
        os.execv(os.environ["TURBID_BINARY"], ["mcxcl", *mcxcl_words(words)])
    elif words and words[0].endswith(".py"):
        cap_package()
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")
    else:
        os.execv(sys.executable, [sys.executable, *words])
