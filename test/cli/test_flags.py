"""Flags, seen through the resolved input that --dumpjson prints."""

import json
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest

from cli.helpers import CUBE, QUICK, absorbed, files_in, save, small_input

SMALL = json.dumps(small_input())


@pytest.fixture
def resolved(mcxcl):
    def resolve(*words, source=SMALL):
        return json.loads(mcxcl("-f", source, *words, "--dumpjson").stdout)

    return resolve


def look_up(document, key):
    for part in key.split("."):
        document = document[part]
    return document


@pytest.mark.parametrize(
    ("words", "key", "value"),
    [
        ("-n 123456789", "Session.Photons", 123456789),
        ("-n 5e12", "Session.Photons", 5 * 10**12),
        ("--photon 1e+06", "Session.Photons", 10**6),
        ("-n 5 -n 6", "Session.Photons", 6),
        ("-r -4", "Session.Repeat", -4),
        ("-E 29012392", "Session.RNGSeed", 29012392),
        ("-b 0", "Session.DoMismatch", False),
        ("-b 0 -b", "Session.DoMismatch", True),
        ("-b 0 -b -n 5", "Session.DoMismatch", True),
        ("-u 0.30000000000000004", "Domain.LengthUnit", 0.1 + 0.2),
        ("-V", "Session.DoSpecular", True),
        ("-e 0.25", "Session.MinEnergy", 0.25),
        ("-s 007", "Session.ID", "007"),
        ("-s -n", "Session.ID", "-n"),
        ('-s a"b\\né', "Session.ID", 'a"b\\né'),
        ("--root results", "Session.RootPath", "results"),
        ("-O E", "Session.OutputType", "e"),
        ("-F nii -O e", "Session.OutputFormat", "nii"),
        ("-U 0", "Session.DoNormalize", 0),
        ("-U 2", "Session.DoNormalize", 2),
        ("-S 0", "Session.DoSaveVolume", False),
        ("-d 3", "Session.DoPartialPath", 3),
        ("-d 0 -x", "Session.DoPartialPath", 1),
        ("-d 0 --move 1", "Session.DoPartialPath", 1),
        ("-d 0 -x 0", "Session.DoPartialPath", 0),
        ("-d 3 -m", "Session.DoPartialPath", 3),
        ("-w dSp", "Session.SaveDataMask", 7),
        ("-w 13", "Session.SaveDataMask", 13),
        ("-q", "Session.DoSaveSeed", True),
        ('-X 2 -P {"Shapes":[{"ZLayers":[9,9,0]}]}', "Session.DoSaveRef", True),
        ("-H 2e6", "Session.MaxDetPhoton", 2 * 10**6),
        ("-D M", "Session.DebugFlag", 2),
        ("-D M --maxjumpdebug 500", "Session.MaxJumpDebug", 500),
        ("--gscatter 9", "Session.GScatter", 9),
        ("-k 0", "Session.VoidTime", False),
        ("--voidtime 0", "Session.VoidTime", False),
        ("--maxvoidstep 77", "Session.MaxVoidStep", 77),
        ("--uncertainty", "Session.Uncertainty", True),
        ("--target-error 0.05", "Session.TargetError", 0.05),
        ("--precision fp16", "Session.Precision", "fp16"),
        ("-J -DUSE_HALF -J -DOTHER", "Session.Precision", "fp16"),
    ],
)
def test_a_flag_sets_its_key(resolved, words, key, value):
    assert look_up(resolved(*words.split()), key) == value


def test_flags_without_effect_change_nothing(resolved):
    words = "-R -2 -p 4 --atomic 0 --internalsrc 1 --reflectin --faststep 1 -y de"
    assert resolved(*words.split()) == resolved()


def test_an_empty_section_in_j_erases_nothing(resolved):
    assert resolved("-j", '{"Session": {}, "Forward": {}, "Optode": {"Source": {}}}') == resolved()


def test_a_flag_beats_j_which_beats_the_input(resolved):
    session = resolved("-n", 3, "-j", '{"Session": {"Photons": 4, "RNGSeed": 5}}')["Session"]
    assert (session["Photons"], session["RNGSeed"], session["ID"]) == (3, 5, "out")


@pytest.mark.parametrize(("key", "flag", "x"), [(0, 0, 4), (0, 1, 5), (1, 0, 5), (1, 1, 5)])
def test_the_origin_is_zero_if_the_flag_or_the_key_says_so(resolved, key, flag, x):
    source = json.dumps(small_input(Domain={"OriginType": key}))
    assert resolved("-z", flag, source=source)["Optode"]["Source"]["Pos"][0] == x


def test_srcid_wins_over_the_key(resolved):
    source = {"Pos": [[3, 5, 0], [7, 5, 0]], "Dir": [0, 0, 1], "ID": 2}
    two = json.dumps(small_input(Optode={"Source": source}))
    assert resolved("--srcid", 1, source=two)["Optode"]["Source"]["ID"] == 1


def test_every_way_to_give_the_input(mcxcl, resolved, tmp_path):
    expected = resolved()
    assert resolved(source=save(tmp_path / "a folder" / "é.json", small_input())) == expected
    for words in (["-f", "-"], ["-f"], ["-f", "-b", "1"], []):
        assert json.loads(mcxcl("--dumpjson", *words, input=SMALL).stdout) == expected


@pytest.mark.parametrize("target", ["dump.json", "./dump.json", "1st.json"])
def test_the_dump_goes_to_a_file(mcxcl, resolved, tmp_path, target):
    assert mcxcl("-f", SMALL, "--dumpjson", target).stdout == ""
    assert json.loads((tmp_path / target).read_text()) == resolved()
    assert len(files_in(tmp_path)) == 1


@pytest.mark.parametrize(("level", "photons"), [("-", 9), ("1", 9), ("2", 2000), ("3", 2000)])
def test_dump_levels(mcxcl, level, photons):
    done = mcxcl("-f", SMALL, "--dumpjson", level, "-j", '{"Session": {"Photons": 9}}')
    assert json.loads(done.stdout)["Session"]["Photons"] == photons


def test_running_the_dump_gives_the_identical_result(mcxcl, tmp_path):
    sphere = '{"Shapes": [{"Sphere": {"O": [5, 5, 4], "R": 3, "Tag": 2}}]}'
    words = ["-f", SMALL, "-P", sphere, "-B", "mmammr", "-u", 0.7, "-e", 0.1, *QUICK]
    mcxcl(*words, "--dumpjson", "dump.json")
    mcxcl(*words, "--dumpjson", 0, "-s", "first")
    mcxcl("-f", "dump.json", "-s", "second", *QUICK)
    with h5py.File(tmp_path / "first.h5") as first, h5py.File(tmp_path / "second.h5") as second:
        assert (first["labels"][:] == 2).any()
        assert np.array_equal(first["fluence"], second["fluence"])


def test_root_holds_the_volume_and_the_output(mcxcl, tmp_path):
    (tmp_path / "data").mkdir()
    np.ones(10 * 12 * 14, np.uint16).tofile(tmp_path / "data" / "block.bin")
    source = json.dumps(small_input(Domain={"VolumeFile": "block.bin"}, Shapes=None))
    done = mcxcl("-f", source, "--root", "data", "-K", "short", *QUICK)
    assert absorbed(done) == absorbed(mcxcl("-f", SMALL, *QUICK))
    assert "data/out.h5" in files_in(tmp_path)


@pytest.mark.parametrize(
    ("level", "files"), [(1, ["out_vol.nii"]), (2, ["out.nii", "out_vol.nii"])]
)
def test_the_mask(mcxcl, tmp_path, level, files):
    mcxcl("-f", SMALL, "-M", level, "-F", "nii", *QUICK)
    assert [name for name in files_in(tmp_path) if name.endswith(".nii")] == files


@pytest.mark.parametrize(("words", "name"), [([], "out.h5"), (["-M"], "out_vol.h5")])
def test_a_missing_root_is_created(mcxcl, tmp_path, words, name):
    mcxcl("-f", SMALL, "--root", tmp_path / "new" / "runs", *words, *QUICK)
    assert files_in(tmp_path) == [f"new/runs/{name}"]


def test_shards_merge_into_the_whole_run(mcxcl, tmp_path):
    whole = mcxcl("-f", SMALL, "-F", "mc2", *QUICK)
    for shard in range(2):
        mcxcl("-f", SMALL, "--shard", f"{shard}/2", *QUICK)
    merged = mcxcl("--merge", "out.shard1.h5", "out.shard0.h5", "-s", "all", "-F", "mc2")
    assert absorbed(merged) == absorbed(whole)
    assert (tmp_path / "all.mc2").read_bytes() == (tmp_path / "out.mc2").read_bytes()


def test_the_shown_kernel_is_complete(mcxcl):
    source = mcxcl("--showkernel").stdout
    assert "__kernel" in source
    assert '#include "kernels/' not in source


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-n", 1, "000", "000"], '"000" is neither a flag'),
        (["-b", "false"], '"false" is neither a flag'),
        (["-G", 1, 2], '"2" is neither a flag'),
        (["-j", "{}", "-j", "{ }"], "-j is given twice"),
        *(([flag, ""], f"{flag} is empty") for flag in ["-E", "-s", "-O", "-B", "--shard"]),
    ],
)
def test_words_that_would_be_lost_are_refused(mcxcl, words, cause):
    done = mcxcl("-f", SMALL, *words, "--dumpjson", check=False)
    assert done.returncode == 2 and cause in done.stderr


def test_the_manual_has_every_flag_of_the_help(mcxcl, root):
    def names(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]+", text))

    pages = [root / f"doc/{page}.md" for page in ("command-line", "input", "body", "optodes")]
    # The options under Pictures are those of the command `turbid`.
    manual = "".join(page.read_text().split("## Pictures")[0] for page in pages)
    assert names(mcxcl("--help").stdout) == names(manual)


def test_a_copy_of_the_one_file_runs_anywhere(binary, tmp_path):
    copy = shutil.copy(binary, tmp_path / "mcx")
    subprocess.run([copy, *CUBE, "-n", "100"], cwd=tmp_path, env={}, check=True)
    assert files_in(tmp_path) == ["cube60.h5", "mcx"]


def test_a_seed_replaces_the_replay_file_of_the_input(mcxcl):
    mcxcl("-f", SMALL, "-q", "-s", "base", *QUICK)
    replay = json.dumps(small_input(Session={"ReplayFile": "base.h5"}))
    fresh = mcxcl("-f", SMALL, "-E", 5, *QUICK)
    assert absorbed(mcxcl("-f", replay, "-E", 5, *QUICK)) == absorbed(fresh)
    without_session = json.dumps(small_input(Session=None))
    assert absorbed(mcxcl("-f", without_session, "-E", 5, "-n", 2000, *QUICK)) == absorbed(fresh)


@pytest.mark.parametrize("value", [True, 1, "1"])
def test_a_strict_input_tolerates_no_ignored_word(mcxcl, value):
    words = ["-f", json.dumps(small_input(Session={"Strict": value})), "--dumpjson"]
    mcxcl(*words)
    assert mcxcl(*words, "--root", "", check=False).returncode == 2
    mcxcl(*words, "--root", "", "--strict", 0)


@pytest.mark.parametrize("flag", ["--root", "-G", "-W"])
def test_an_empty_value_gets_a_warning_and_erases_nothing(mcxcl, resolved, flag):
    keys = {"RootPath": "runs", "Devices": "1", "Workload": [1]}
    source = json.dumps(small_input(Session=keys))
    done = mcxcl("-f", source, flag, "", "--dumpjson")
    assert json.loads(done.stdout) == resolved(source=source)
    assert f'"{flag}" was ignored' in done.stderr


def test_a_dump_says_that_it_writes_no_mask(mcxcl):
    assert '"-M" was ignored' in mcxcl("-f", SMALL, "-M", "--dumpjson").stderr


@pytest.mark.parametrize(
    ("key", "words", "level"),
    [(3, "-m 1", 3), (0, "-x 1", 1), (3, "-m 1 -d 1", 1), (3, "-d 1 -x 1", 1), (1, "-d 3 -x", 3)],
)
def test_x_and_m_turn_detection_on_but_keep_its_level(resolved, key, words, level):
    source = json.dumps(small_input(Session={"DoPartialPath": key}))
    assert resolved(*words.split(), source=source)["Session"]["DoPartialPath"] == level


@pytest.mark.parametrize(
    ("name", "words"), [("out.h5", QUICK), ("d.json", ("--dumpjson", "d.json"))]
)
def test_a_replaced_file_keeps_its_permissions(mcxcl, tmp_path, name, words):
    (tmp_path / name).touch(0o600)
    mcxcl("-f", SMALL, *words)
    facts = (tmp_path / name).stat()
    assert (facts.st_mode & 0o777, facts.st_size > 0) == (0o600, True)


def test_a_link_to_a_file_that_is_not_there_yet(mcxcl, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "out.h5").symlink_to("scratch/next.h5")
    (tmp_path / "scratch" / "next.h5").symlink_to("last.h5")
    mcxcl("-f", SMALL, *QUICK)
    assert (tmp_path / "out.h5").is_symlink()
    assert h5py.is_hdf5(tmp_path / "scratch" / "last.h5")
