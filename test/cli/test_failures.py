"""A command that fails says why on standard error, exits as documented, and leaves no file."""

import json
import resource
import subprocess

import pytest

from cli.helpers import CUBE, QUICK, files_in, small_input

BAD_INPUT, BAD_SYNTAX, FILE_ERROR, NO_DEVICE = 1, 2, 3, 4
ENDLESS = ["-n", "1e12"]  # a refusal that came after the photons would time out


@pytest.fixture
def refused(mcxcl, tmp_path):
    def check(words, status, *phrases, **options):
        before = files_in(tmp_path)
        done = mcxcl(*words, check=False, timeout=60, **options)
        assert done.returncode == status, done.stderr
        assert f"MCXCL ERROR(-{status})" in done.stderr
        for phrase in phrases:
            assert phrase in done.stderr
        assert "absorbed" not in done.stdout
        assert files_in(tmp_path) == before
        return done

    return check


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("--fly", "unknown flag --fly"),
        ("--photons 5", "did you mean --photon?"),
        ("--treads 5", "did you mean --threads?"),
        ("-photon 5", "did you mean --photon?"),
        ("--photon=5", "separate words"),
        ("-n1e6", "separate words"),
        ("\u2013n 5", "typographic dash"),
        ("-n", "-n needs a value"),
        ("-n 1,000", '"1,000"'),
        ("-n 10k", '"10k"'),
        ("-n 0x10", '"0x10"'),
        ("-n nan", '"nan"'),
        ("-n 1e999", '"1e999"'),
        ("-u 0,5", '"0,5"'),
        ("-b 0.5", "whole number"),
        ("-W 1,x", '"1,x"'),
        ("-M 3", "0, 1 or 2"),
        ("-f in.json", "both name the input"),
        ("--merge", "--merge needs a value"),
        ("--merge a.h5", "cannot be combined"),
        ("-i", "no prompts"),
        ("-N colin27", "no network client"),
    ],
)
def test_a_command_line_that_makes_no_sense(refused, words, phrase):
    refused([*CUBE, *words.split()], BAD_SYNTAX, phrase)


@pytest.mark.parametrize(
    ("words", "phrases"),
    [
        ("-n 0", ["--photon"]),
        ("-n -5", ["--photon", "-5"]),
        ("-r 0", ["--repeat"]),
        ("-u 0", ["--unitinmm"]),
        ("--bc cc-cc-", ["--bc", "cc-cc-"]),
        ("-O z", ["--outputtype"]),
        ("-F png", ["--outputformat", "png", "jnii"]),
        ("-Z rar", ["--zip", "rar"]),
        ("-K nibble", ["--mediabyte", "nibble"]),
        ("--precision fp8", ["--precision", "fp8"]),
        ("--runtime metal", ["--runtime", "metal"]),
        ("--shard 3/3", ["--shard", "3/3"]),
        ("--bench cube61", ["cube61", "cube60"]),
        ("--bench colin27", ["-f"]),
        ('-j {"Domain":{"Media":[[0,0,1,1],[0.01,1,1.5,1.4]]}}', ["1.5"]),
        ('-j {"Optode":{"Source":{"Dir":[0,0,0]}}}', ["Dir"]),
        ('-j {"Domain":{"LenghtUnit":2}} --strict', ["LengthUnit"]),
        ('-P {"Shapes":[{"Ball":{}}]}', ["Ball"]),
    ],
)
def test_a_value_that_cannot_be_run(refused, words, phrases):
    refused([*CUBE, *ENDLESS, *words.split()], BAD_INPUT, *phrases)


def test_input_that_is_missing_or_broken(refused, tmp_path):
    (tmp_path / "cut.json").write_text(json.dumps(small_input())[:80])
    refused(["-f", "absent.json"], FILE_ERROR, "absent.json")
    refused(["-f", "cut.json"], BAD_SYNTAX, "cut.json")
    refused(["cut.json"], BAD_SYNTAX, "-f FILE")
    refused([*CUBE, "-j", '{"Session":'], BAD_SYNTAX)
    refused(["--merge", "absent.h5", "-s", "all"], FILE_ERROR, "absent.h5")


def test_a_device_that_is_absent(refused):
    refused(["--bench", "cube60", "-G", "99", *ENDLESS], NO_DEVICE, "99")


def test_the_output_is_tried_before_any_photon(refused, tmp_path):
    (tmp_path / "plain").write_text("a file, where a folder is needed")
    refused([*CUBE, *ENDLESS, "-s", "plain/out"], FILE_ERROR, "plain")
    refused([*CUBE, *ENDLESS, "--root", "plain/runs"], FILE_ERROR, "plain")
    refused([*CUBE, *ENDLESS, "-s", "x" * 300], FILE_ERROR)
    refused([*CUBE, *ENDLESS, "-s", "plain/out", "-l"], FILE_ERROR, "plain/out.log")
    refused([*CUBE, "--dumpjson", "plain/dump.json"], FILE_ERROR, "plain/dump.json")


@pytest.mark.parametrize("words", ["-F h5", "-F mc2", "-F jnii", "--dumpjson dump.json"])
def test_a_write_that_fails_leaves_nothing(refused, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    refused([*CUBE, "-n", "1000", *words.split()], FILE_ERROR, preexec_fn=limit)


def test_a_dump_into_a_full_disk_fails(binary):
    with open("/dev/full", "w") as full:
        done = subprocess.run([binary, *CUBE, "--dumpjson"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == FILE_ERROR


def test_control_characters_in_the_input_do_not_reach_the_terminal(refused):
    document = small_input(
        Optode={"Source": {"Type": "\x1b[2J", "Pos": [5, 5, 0], "Dir": [0, 0, 1]}}
    )
    done = refused(["-f", json.dumps(document), *QUICK], BAD_INPUT, "[2J")
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        ("-G 1,63", NO_DEVICE, "63"),
        ("-G 1x", BAD_INPUT, "1x"),
        ("--threads -1", BAD_INPUT, "--threads"),
        ("-f in.json", BAD_SYNTAX, "cannot be combined"),
    ],
)
def test_a_selftest_that_cannot_do_what_was_asked(refused, words, status, phrase):
    assert "passed" not in refused(["--selftest", *words.split()], status, phrase).stdout
