"""Domain.Layers, against adding-doubling, MCML, and the same stack in voxels."""

import json
import re

import numpy as np
import pytest

from physics.judge import assert_identical, assert_same_shares, assert_share, assert_within
from physics.lab import ROOT
from physics.scenes import TISSUES, fresnel, scene, source
from physics.test_slabs import SLABS

pytestmark = pytest.mark.fp32
FATES = ("incident_reflected", "incident_absorbed", "incident_transmitted")


def stack(layers, media, light=None, detectors=(), domain=None, **session):
    """`layers` are pairs of a thickness and a label."""
    rows = [{"Thickness": thickness, "Tag": tag} for thickness, tag in layers]
    return {
        "Session": {"RNGSeed": 711, "OutputType": "f", **session},
        "Domain": {"OriginType": 1, "Layers": rows, "Media": [[0, 0, 1, 1], *media]}
        | (domain or {}),
        "Optode": {"Source": light or source([0, 0, 0]), "Detector": list(detectors)},
    }


def fates(output):
    return np.array([output.attrs[name] for name in FATES])


@pytest.mark.parametrize("name", SLABS)
def test_adding_doubling_slab_as_a_layer(lab, name):
    slab = SLABS[name]
    medium = [slab[key] for key in ("mua", "mus", "g", "n")]
    output = lab.run(stack([(slab["thickness_mm"], 1)], [medium]), lab.photons(5e4))
    assert output.attrs["specular_fraction"] == pytest.approx(slab["R_specular"], abs=2e-6)
    reflected, transmitted = slab["R_total"], slab["T_total"]
    expected = [reflected - slab["R_specular"], 1 - reflected - transmitted, transmitted]
    assert_share(fates(output), expected, output.photons)


def test_three_layers_of_mcml(lab):
    output = lab.run(ROOT / "examples" / "layers.json", lab.photons(3e5))
    assert_share(fates(output)[::2], [0.2375, 0.0965], output.photons, slack=1e-3)
    names = ("specular", "reflected", "absorbed", "transmitted")
    report = output.console.split("of the incident light")[1]
    printed = [float(re.search(rf"{name} +([\d.]+) %", report)[1]) / 100 for name in names]
    assert printed == pytest.approx([(0.37 / 2.37) ** 2, *fates(output)], abs=1e-6)
    assert sum(printed) == pytest.approx(1, abs=1e-5)
    # The profile is the fluence under a wide beam of unit irradiance.
    mua = output["media"][output["labels"], 0]
    assert (output.volume * mua).sum() * 0.05 == pytest.approx(output.absorbed, rel=1e-4)


@pytest.mark.parametrize("binning", [1, 2])
def test_beer_lambert_through_layers_thinner_than_a_voxel(lab, binning):
    layers = [(0.02, 1), (1.23, 2)]
    domain = {"LengthUnit": [3, 2, 0.5], "Dim": [1, 1, 4]}
    output = lab.run(
        stack(layers, [[20, 0, 1, 1], [0.4, 0, 1, 1]], None, (), domain, Binning=binning), 99
    )

    def integral(z):
        return (
            -np.expm1(-20 * min(z, 0.02)) / 20
            - np.exp(-0.4) * np.expm1(-0.4 * max(z - 0.02, 0)) / 0.4
        )

    planes = np.minimum(np.arange(0, 2.1, 0.5 * binning), 1.25)
    expected = np.diff([integral(z) for z in planes]) / np.diff(planes).clip(min=1e-9)
    assert output.volume.ravel() == pytest.approx(expected, rel=1e-3)
    assert output["labels"].ravel().tolist() == [[2, 2, 2, 0], [2, 2]][binning - 1]
    assert fates(output)[2] == pytest.approx(np.exp(-0.4 - 0.4 * 1.23), rel=1e-4)


def test_an_endless_layer_transmits_nothing(lab):
    slab = SLABS["giovanelli"]
    output = lab.run(stack([("_Inf_", 1)], [[1, 9, 0, 1.5]]), lab.photons(2e4))
    assert_share(fates(output)[0], slab["R_total"] - 0.04, output.photons)
    assert fates(output)[2] == 0


def test_an_oblique_beam_loses_fresnels_share(lab):
    output = lab.run(stack([(1, 1)], TISSUES[:1], source([0, 0, 0], [0.6, 0, 0.8])), 100)
    assert output.attrs["specular_fraction"] == pytest.approx(fresnel(0.8, 1.37)[0], rel=1e-4)


BALLS = [{"Pos": [43, 40, 0], "R": 1.5}, {"Pos": [38, 41, 6], "R": 2.5}]
LIGHT = source([40.3, 40.6, 0], [0.36, -0.48, 0.8])
ABSORBING = [[0.1, *medium[1:]] for medium in TISSUES]


def twins(size=(80, 80, 6), **session):
    """Layers, and the same in a grid so wide that next to no light gets to its sides."""
    slabs = [{"ZLayers": [[3, 3, 2], [4, 6, 3]]}]
    voxels = scene([80, 80, 6], ABSORBING, LIGHT, shapes=slabs, detectors=BALLS, **session)
    del voxels["Forward"]
    session = {"DoSpecular": False} | session
    return stack(
        [(2, 1), (1, 2), (3, 3)], ABSORBING, LIGHT, BALLS, {"Dim": size}, **session
    ), voxels


def test_tallies_and_detectors_agree_with_voxels(lab):
    photons = lab.photons(1e5)
    layers, voxels = (lab.run(twin, photons) for twin in twins(OutputType="e", DoSaveExit=True))
    assert (layers["labels"] == voxels["labels"]).all()
    for axes in (0, 1, 2, 3), (0, 1, 2, 4), (0, 1, 3, 4):
        assert_same_shares(layers.volume.sum(axes), voxels.volume.sum(axes), photons)
    assert_same_shares(layers["readings/weight"], voxels["readings/weight"], photons)
    for number, ball in enumerate(BALLS, 1):
        offsets = layers["detected/position"][layers["detected/detector"] == number] - ball["Pos"]
        assert_within(offsets[:, 2], 0, 1e-4)
        assert 0.9 < np.linalg.norm(offsets, axis=1).max() / ball["R"] < 1.0001


def test_an_axis_of_one_voxel_integrates_along_it(lab):
    photons = lab.photons(3e4)
    whole, flat = (lab.run(twins(size)[0], photons) for size in ([80, 80, 6], [80, 1, 6]))
    assert_same_shares(0.1 * flat.volume[..., 0, :], 0.1 * whole.volume.sum(3), photons)


@pytest.mark.parametrize("goal", ["detectors", "volume"])
def test_importance_sampling_keeps_the_readings(lab, goal):
    layers, _ = twins(Uncertainty=True)
    runs = [lab.run(layers, lab.photons(3e4), "--importance", kind) for kind in ("none", goal)]
    error = np.hypot(*(run["readings/weight_error"] for run in runs))
    assert_within(*(run["readings/weight"] for run in runs), 7 * error)


def test_a_replay_gives_the_mean_path_in_each_layer(lab):
    layers, _ = twins([1, 1, 6])
    output = lab.run(layers, lab.photons(2e4), "-O", "j", "-Y", 1)
    by_depth = output["jacobian"].ravel()
    by_layer = [by_depth[:2].sum(), by_depth[2], by_depth[3:].sum()]
    assert by_layer == pytest.approx(output["readings/mean_path"][0, 0], rel=2e-3)


@pytest.mark.native
def test_the_dump_and_shards_repeat_the_run(lab):
    layers = stack([(0.3, 1), ("_Inf_", 2)], ABSORBING, domain={"LengthUnit": [0.7, 0.3, 0.11]})
    whole = lab.run(layers, 2000)
    assert_identical(lab.run(json.loads(lab.start(layers, 2000, "--dumpjson").stdout), 2000), whole)
    for shard in "0/2", "1/2":
        lab.start(layers, 2000, "--shard", shard)
    lab.mcxcl("--merge", "out.shard0.h5", "out.shard1.h5", "-s", "merged")
    assert_identical(type(whole)(lab.folder / "merged.h5", ""), whole, ["fluence", "labels"])


@pytest.mark.native
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"Domain.Layers": [{"Thickness": 1, "Tag": 0}]}, "Tag is 0"),
        ({"Domain.Layers": [{"Thickness": 1, "Tag": 4}]}, "rows in Domain.Media"),
        ({"Domain.Layers": [{"Thickness": 0, "Tag": 1}]}, "Thickness is 0"),
        ({"Domain.Layers": [{"Thickness": "_Inf_", "Tag": 1}] * 2}, "only the last"),
        ({"Shapes": [{"Grid": {"Tag": 1, "Size": [2, 2, 2]}}]}, "with Shapes"),
        ({"Domain.VolumeFile": "head.nii"}, "with Domain.VolumeFile"),
        ({"Domain.MediaFormat": "muamus_float"}, "MediaFormat"),
        ({"Session.DoSaveRef": 1}, "DoSaveRef"),
        ({"Session.BCFlags": "ccrccr"}, "no sides"),
        ({"Session.BCFlags": "__c__c"}, "cyclic"),
        ({"Session.BCFlags": "__m__m", "Domain.Media": [[0, 1, 0, 1]] * 2}, "no steady state"),
    ],
)
def test_what_layers_cannot_do_is_refused(lab, change, words):
    done = lab.start(stack([(1, 1)], TISSUES), 10, "-j", json.dumps(change), check=False)
    assert done.returncode and words in done.stdout + done.stderr
