"""However a run is stopped, killed or extended, it ends with the bits of one plain run."""

import json
import random
import resource
import signal
import time

import numpy as np
import pytest

from cluster.jobs import (
    SCENE,
    STOPPED,
    assert_identical,
    assert_refused,
    attribute,
    devices,
    finish,
    scene,
    start,
    wait_until,
)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_run_stopped_by_each_signal_resumes(mcxcl, binary, tmp_path):
    words = scene("1e12", "--uncertainty", "-s", "job", "--resume")
    saved = [0]
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        process = start([binary, *words], tmp_path)
        process.send_signal(stop)
        status, output = finish(process)
        assert status == STOPPED, output
        assert "job.checkpoint" in output and "--resume" in output
        assert names(tmp_path) == ["job.checkpoint"]
        saved.append(attribute(tmp_path / "job.checkpoint", "photons"))
        assert saved[-1] > saved[-2]
    photons = saved[-1] + 1001
    mcxcl(*words, "-n", photons)
    mcxcl(*scene(photons, "--uncertainty", "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")
    assert devices(tmp_path / "job.h5")["photons"].tolist() == [photons]


def test_a_checkpoint_reads_as_the_run_of_its_photons(mcxcl, binary, tmp_path):
    process = start([binary, *scene("1e12", "-s", "job", "-F", "mc2")], tmp_path)
    process.terminate()
    assert finish(process)[0] == STOPPED
    checkpoint = tmp_path / "job.checkpoint"
    assert not attribute(checkpoint, "complete")
    mcxcl(*scene(attribute(checkpoint, "photons"), "-s", "one"))
    assert_identical(checkpoint, tmp_path / "one.h5", ignore=["@complete", "@end"])


def test_a_run_killed_at_random_moments_resumes(mcxcl, binary, tmp_path):
    words = scene("1e12", "-s", "job", "--resume", "--checkpoint", 0.01)
    checkpoint, moments, saved = tmp_path / "job.checkpoint", random.Random(5), [0]

    def has_gained():
        return checkpoint.exists() and attribute(checkpoint, "photons") > saved[-1]

    for attempt in range(6):
        process = start([binary, *words], tmp_path)
        if attempt % 2 == 0:
            wait_until(lambda p=process: has_gained() or p.poll() is not None)
        time.sleep(moments.uniform(0, 0.15))
        process.kill()
        finish(process)
        saved.append(attribute(checkpoint, "photons"))
    assert saved == sorted(saved) and 0 < saved[1] < saved[3] < saved[5]
    photons = saved[-1] + 1001
    mcxcl(*words, "-n", photons)
    mcxcl(*scene(photons, "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


def test_a_larger_count_extends_a_finished_run(mcxcl, tmp_path):
    mcxcl(*scene(4001, "-s", "job", "--checkpoint", 100, "-F", "mc2"))
    (tmp_path / "moved").mkdir()
    (tmp_path / "job.checkpoint").rename(tmp_path / "moved" / "new.checkpoint")
    words = scene(9000, "-s", "new", "--resume", "--threads", 2)
    resumed = mcxcl(*words, cwd=tmp_path / "moved")
    assert "holds 4001 photons" in resumed.stdout + resumed.stderr
    mcxcl(*scene(9000, "-s", "one"))
    assert_identical(tmp_path / "moved" / "new.h5", tmp_path / "one.h5")

    (tmp_path / "moved" / "new.h5").unlink()
    mcxcl(*words, cwd=tmp_path / "moved")
    assert_identical(tmp_path / "moved" / "new.h5", tmp_path / "one.h5")


def test_nothing_to_resume_starts_afresh(mcxcl, tmp_path):
    mcxcl(*scene(2000, "-s", "job", "--resume"))
    mcxcl(*scene(2000, "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")
    assert names(tmp_path) == ["job.h5", "one.h5"]


def test_forgetting_to_resume_does_not_lose_the_checkpoint(mcxcl, binary, tmp_path):
    mcxcl(*scene(1000, "-s", "job", "--checkpoint", 100))
    for flags in [(), ("--checkpoint", 100)]:
        earlier = (tmp_path / "job.checkpoint").read_bytes()
        process = start([binary, *scene("1e12", "-s", "job", *flags)], tmp_path)
        process.terminate()
        assert finish(process)[0] == STOPPED
        assert (tmp_path / "job.checkpoint.old").read_bytes() == earlier


def test_shorter_runs_never_cost_a_longer_checkpoint(mcxcl, tmp_path):
    def kept_after(photons):
        mcxcl(*scene(photons, "-s", "job", "--checkpoint", 100))
        return [attribute(path, "photons") for path in sorted(tmp_path.glob("job.checkpoint*"))]

    assert kept_after(900) == [900]
    assert kept_after(10) == [10, 900]
    assert kept_after(20) == [20, 900, 10]
    assert kept_after(30) == [30, 900, 20]
    done = mcxcl(*scene(30, "-s", "job", "--resume"))
    assert "job.checkpoint.old holds 900 photons" in done.stdout


def test_a_checkpoint_that_does_not_fit_costs_neither_result_nor_checkpoint(mcxcl, tmp_path):
    words = scene(1000, "-s", "job", "--checkpoint", 100, "--resume", "-F", "mc2", "-d", 0)
    mcxcl(*words)
    earlier = (tmp_path / "job.checkpoint").read_bytes()
    limit = (len(earlier) // 2,) * 2
    done = mcxcl(
        *words, "-n", 2000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert "checkpoint was not saved" in done.stderr
    assert (tmp_path / "job.checkpoint").read_bytes() == earlier
    assert names(tmp_path) == ["job.checkpoint", "job.mc2"]


def test_a_seed_from_the_clock_is_kept(mcxcl, tmp_path):
    mcxcl(*scene(1000, "-s", "job", "-E", -1, "--checkpoint", 100))
    seed = attribute(tmp_path / "job.h5", "seed")
    mcxcl(*scene(3000, "-s", "job", "-E", -1, "--resume"))
    mcxcl(*scene(3000, "-s", "one", "-E", seed))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")


def test_changed_physics_is_refused(mcxcl, tmp_path):
    labels = np.ones(12 * 12 * 10, np.uint8)
    labels[: 12 * 12] = 0
    labels.tofile(tmp_path / "v.bin")
    labels.tofile(tmp_path / "same.bin")
    document = {key: value for key, value in SCENE.items() if key != "Shapes"}
    document["Domain"] = {**SCENE["Domain"], "VolumeFile": "v.bin", "Dim": [12, 12, 10]}
    words = scene(1000, "-f", json.dumps(document), "-s", "job", "--checkpoint", 100, "--resume")
    mcxcl(*words)
    before = (tmp_path / "job.checkpoint").read_bytes()

    def refused(*change, phrase="different input"):
        assert_refused(mcxcl(*words, *change, check=False), "cannot resume", phrase)
        assert (tmp_path / "job.checkpoint").read_bytes() == before

    refused("-E", 8, phrase="seed 7, not 8")
    refused("-n", 999, phrase="needs 1000 or more")
    for change in [("-b", 0), ("-u", 0.5), ("-H", 10), ("-d", 3), ("--uncertainty",)]:
        refused(*change)
    refused("-j", '{"Optode": {"Source": {"Pos": [6, 6.001, 1]}}}')
    labels[777] = 2
    labels.tofile(tmp_path / "v.bin")
    refused()
    mcxcl(*words, "-j", '{"Domain": {"VolumeFile": "same.bin"}}', "-n", 1500)
    assert attribute(tmp_path / "job.h5", "photons") == 1500


def test_damage_anywhere_is_refused(mcxcl, tmp_path):
    words = scene(1000, "-s", "job", "--checkpoint", 100, "--resume")
    mcxcl(*words)
    (tmp_path / "job.h5").unlink()
    checkpoint = tmp_path / "job.checkpoint"
    whole = checkpoint.read_bytes()
    places = [0, len(whole) - 2, *random.Random(3).sample(range(len(whole)), 8)]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    for damaged in [b"", whole[: len(whole) // 2], whole[:-1], *flipped]:
        checkpoint.write_bytes(damaged)
        assert_refused(mcxcl(*words, check=False), "job.checkpoint", "damaged")
        assert names(tmp_path) == ["job.checkpoint"]


def test_an_unwritable_checkpoint_is_refused_before_the_run(mcxcl, tmp_path):
    (tmp_path / "job.checkpoint").mkdir()
    done = mcxcl(*scene("1e12", "-s", "job", "--checkpoint", 1000), check=False, timeout=60)
    assert_refused(done, "cannot write", "job.checkpoint")


def test_a_run_that_cannot_start_leaves_the_checkpoint_in_place(mcxcl, tmp_path):
    words = scene(1000, "-s", "job", "--checkpoint", 100)
    mcxcl(*words)
    assert mcxcl(*words, "-G", 99, check=False).returncode == 4
    assert names(tmp_path) == ["job.checkpoint", "job.h5"]


@pytest.mark.parametrize("flags", [(), ("--checkpoint", 100), ("--resume",)])
def test_a_strict_run_that_fails_at_its_end_keeps_its_photons(mcxcl, tmp_path, flags):
    done = mcxcl(*scene(2000, "-H", 10, "-s", "job", "--strict", *flags), check=False)
    assert done.returncode == 1
    assert "raise -H" in done.stderr
    assert "saved in job.checkpoint" in done.stdout
    assert names(tmp_path) == ["job.checkpoint"]
    assert "holds 2000 photons" in mcxcl(*scene(2000, "-H", 10, "-s", "job", "--resume")).stdout
    mcxcl(*scene(2000, "-H", 10, "-s", "one"))
    assert_identical(tmp_path / "job.h5", tmp_path / "one.h5")
