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
    from turbid import _request

    set_fields = _request.set_fields

    def set_capped_fields(context, handle, request):
        asked = request.fields.get("nphoton")
        request.set("nphoton", min(float(asked or MOST_PHOTONS), MOST_PHOTONS))
        request.set("runtime", "cpu")
        request.set("threads", 1)
        set_fields(context, handle, request)

    set_attribute(_request, "set_fields", set_capped_fields)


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
