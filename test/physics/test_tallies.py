"""Several volumes from one run, regions and bins, against the plain volume of the same photons."""

import json

import nibabel
import numpy as np
import pytest

from physics.scenes import fresnel, phantom, scene, source

PHOTONS = 3001
CORNERS = [[3, 2, 0], [17, 13, 7]]
REGION = np.s_[..., 0:7, 2:13, 3:17]
BINS = [4, 3, 2]


def hollow(**keys):
    inputs = phantom(gates=3, **keys)
    inputs["Shapes"].append({"Box": {"Tag": 0, "O": [2, 2, 0], "Size": [3, 4, 2]}})
    return inputs


def bin_sums(values):
    for axis, width in zip((-1, -2, -3), BINS, strict=True):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], width), axis=axis)
    return values


@pytest.mark.emulated("slow")
@pytest.mark.parametrize("flags", ["", "-g 1 --uncertainty"])
def test_each_score_of_a_list_has_the_bits_that_it_has_alone(lab, flags):
    names = {"energy": "absorption", "flux": "fluence", "length": "pathlength"}
    together = lab.run(hollow(OutputType=list(names)), PHOTONS, *flags.split())
    for kind, name in names.items():
        alone = lab.run(hollow(OutputType=kind), PHOTONS, *flags.split())
        assert alone[name].any()
        assert np.array_equal(together[name], alone[name])
        if flags:
            error = "relative_error" if kind == "energy" else f"{name}_relative_error"
            assert np.array_equal(together[error], alone["relative_error"])


@pytest.mark.emulated("slow")
def test_a_region_is_a_part_of_the_whole_volume(lab):
    whole = lab.run(hollow(DoSaveRef=True), PHOTONS)
    part = lab.run(hollow(DoSaveRef=True, Region=CORNERS), PHOTONS)
    for name in ("fluence", "reflectance", "labels"):
        assert part[name].any()
        assert np.array_equal(part[name], whole[name][REGION])
    assert np.array_equal(part["x"], whole["x"][3:17])
    assert part.energy["absorbed"] == whole.energy["absorbed"]


@pytest.mark.emulated("slow")
def test_a_bin_holds_the_mean_fluence_of_its_tissue_and_the_sum_of_its_absorption(lab):
    whole = lab.run(hollow(OutputType=["f", "e"]), PHOTONS)
    binned = lab.run(hollow(OutputType=["f", "e"], Region=CORNERS, Binning=BINS), PHOTONS)
    tissue = bin_sums((whole["labels"][REGION] > 0).astype(int))
    assert len(np.unique(tissue)) > 3
    mean = bin_sums(whole["fluence"][REGION]) / tissue
    assert binned["fluence"] == pytest.approx(mean, rel=1e-6)
    assert binned["absorption"] == pytest.approx(bin_sums(whole["absorption"][REGION]), rel=1e-6)
    assert list(binned["x"]) == [5, 9, 13, 17]


@pytest.mark.fp32
def test_a_binned_jacobian_is_the_sum_over_its_voxels(lab):
    whole = lab.run(hollow(OutputType="j"), PHOTONS)["jacobian"]
    binned = lab.run(hollow(OutputType="j", Binning=BINS), PHOTONS)["jacobian"]
    assert whole.any()
    assert binned == pytest.approx(bin_sums(whole), rel=1e-6)


@pytest.mark.native
@pytest.mark.fp32
def test_bins_lie_on_their_voxels_in_nifti(lab):
    inputs = hollow(Region=CORNERS, Binning=BINS)
    affine = np.array([[0, -1, 0, 7], [1, 0, 0, -20], [0, 0, 1, 3], [0, 0, 0, 1]])
    inputs["Domain"]["Affine"] = affine.tolist()
    lab.start(inputs, 100, "-F", "nii")
    image = nibabel.load(lab.folder / "out.nii")
    assert image.shape == (4, 4, 4, 3)
    assert image.affine @ [1, 0, 2, 1] == pytest.approx(affine @ [8.5, 3, 4.5, 1])


@pytest.mark.native
@pytest.mark.fp32
def test_the_dump_repeats_a_run_with_bins(lab, mcxcl):
    inputs = hollow(OutputType=["f", "e"], Region=[[4, 3, 1], [18, 14, 8]], Binning=2)
    inputs["Domain"]["OriginType"] = 0
    inputs["Optode"]["Source"]["Pos"][2] = 1
    first = lab.run(inputs, 500)
    dump = json.loads(lab.start(inputs, 500, "--dumpjson").stdout)
    assert dump["Session"]["Region"] == CORNERS
    assert np.array_equal(lab.run(dump, 500)["absorption"], first["absorption"])


@pytest.mark.native
@pytest.mark.fp32
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"OutputType": ["f", "x"]}, "twice"),
        ({"OutputType": ["f", "jacobian"]}, "a run of its own"),
        ({"OutputType": []}, "OutputType"),
        ({"Region": [[0, 0, 0], [19, 14, 10]]}, "beyond the volume along x"),
        ({"Region": [[5, 0, 0], [5, 14, 10]]}, "the larger"),
        ({"Region": [[0, 18], [0, 14], [0, 10]]}, "two opposite corners"),
        ({"Binning": 1.5}, "Binning"),
        ({"Binning": [2, 2]}, "one for each"),
        ({"Binning": 2, "DoSaveRef": True}, "DoSaveRef"),
    ],
)
def test_impossible_tallies_are_refused(lab, keys, cause):
    done = lab.start(hollow(**keys), 10, check=False)
    assert done.returncode != 0
    assert cause in done.stderr


def test_the_light_that_never_enters_is_counted(lab):
    beam = source([-10, 0, -1], kind="planar", Param1=[40, 0, 0], Param2=[0, 10, 0])
    output = lab.run(scene([10, 10, 4], [[1, 1, 0, 1.5]], beam, DoSpecular=True), 20000)
    missed = output.attrs["missed_fraction"]
    assert abs(missed - 0.75) < 5 * 0.25 * (0.75 / 20000) ** 0.5
    assert output.attrs["specular_fraction"] == pytest.approx(
        (1 - missed) * fresnel(1, 1.5)[0], rel=1e-5
    )
