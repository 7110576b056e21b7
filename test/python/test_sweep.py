"""Media that are more than four numbers, and results with cases, wavelengths and bands."""

import json
import pickle

import numpy as np
import pytest
import xarray as xr

import turbid
from turbid._command import main

AIR, PLAIN = [0, 0, 1, 1], {"mua": 0.05, "mus": 2, "g": 0.5, "n": 1.37}
DYE = {"mua": 0.2, "Yield": 0.5, "Lifetime": 1e-11, "Wavelength": 830}
DYED = PLAIN | {"Fluorophore": DYE, "Emission": {"mua": 0.01}}
SKIN = {"Blood": 0.02, "Saturation": 0.7, "musp": {"a": 2, "b": 1.2}, "g": 0.5, "n": 1.4}
TWO_TERM = {"Type": "tthg", "Weight": 0.9, "g1": 0.99, "g2": -0.4}
PHASED = {"mua": 0.05, "mus": 2, "n": 1.37, "Phase": TWO_TERM}


@pytest.fixture
def cfg(cfg):
    return {key: value for key, value in cfg.items() if key[0] != "t"} | {"threads": 1}


@pytest.fixture
def media(cfg):
    cases = np.array([cfg["prop"]] * 3, float)
    cases[:, 1, 0] = 0.01, 0.1, 1
    return cases


def row_at(cfg, row, nm, **keys):
    result = turbid.simulate(cfg, nphoton=1, prop=[AIR, row, row], wavelength=nm, **keys)
    return result["media"].values[1]


@pytest.mark.parametrize(
    ("make_up", "nm", "mua"),
    [
        # ln 10 x extinction x 150 g/l / 64,500 g/mol, between Prahl's rows for 760 and 762 nm.
        ({"Blood": 1, "Saturation": 1}, 761, 0.3170),
        ({"Blood": 0.5, "Saturation": 0, "mua": 0.1}, 760, 0.1 + 0.8292 / 2),
        ({"Water": 1}, 975, 0.045),
        ({"Fat": 0.5, "Water": 0}, 930, 0.0131 / 2),
        ({"Melanin": 0.1}, 1000, 6.6e9 * 1000**-3.33),
        ({"mua": [[600, 0.1], [700, 0.3], [900, 0.1]]}, 850, 0.15),
        ({"mua": {"a": 0.1, "b": 2, "Reference": 400}}, 800, 0.025),
    ],
)
def test_absorption_follows_from_the_make_up(cfg, make_up, nm, mua):
    row = row_at(cfg, {"musp": {"a": 2, "b": 1.2}, "g": 0.8, "n": 1.4} | make_up, nm)
    assert row == pytest.approx([mua, 10 * (nm / 500) ** -1.2, 0.8, 1.4], rel=2e-3)


def test_musp_goes_by_the_phase_function_that_is_drawn(cfg):
    g = 0.9 * 0.99 - 0.1 * 0.4
    row = row_at(cfg, {"mua": 0, "musp": 1, "n": 1, "Phase": TWO_TERM}, 600)
    assert row[1:3] == pytest.approx([1 / (1 - g), g], rel=2e-4)
    row = row_at(cfg, {"mua": 0, "musp": 1, "g": 0.9, "n": 1}, 600, invcdf=[0.5, 0.7, 0.8])
    assert row[1] == pytest.approx(2)


def test_each_band_has_its_own_media(cfg):
    dye = DYE | {"mua": [[700, 0.2], [830, 0.03]]}
    rows = [AIR, DYED | {"Fluorophore": dye}, SKIN]
    result = turbid.simulate(cfg, nphoton=10, prop=rows, wavelengths=[700, 765])
    assert result["media"].dims == ("wavelength", "band", "label", "property")
    assert result["band_wavelength"].values.tolist() == [[700, 830], [765, 830]]
    mua = result["media"].values[:, :, 1, 0]
    assert mua == pytest.approx(np.array([[0.25, 0.04], [0.165, 0.04]]))
    assert (result["media"].values[:, 1, 2] == row_at(cfg, SKIN, 830)).all()


def test_a_sweep_has_an_axis_and_no_mean_over_its_cases(cfg, media):
    result = turbid.sweep(cfg, media=media, uncertainty=True)
    assert result["fluence"].dims == ("case", "source", "time", "z", "y", "x")
    assert result["readings/weight_error"].dims == ("case", "source", "detector")
    assert (result["media"] == media).all()
    assert "absorbed_fraction" not in result.attrs
    assert result.detected.sizes["photon"] == 0
    assert result.warnings == []
    alone, picked = turbid.simulate(cfg, prop=media[1], uncertainty=True), result.case(1)
    xr.testing.assert_equal(picked.arrays, alone.arrays)
    for name in "launched_energy", "absorbed_fraction", "absorbed_fraction_error":
        assert picked.attrs[name] == pytest.approx(alone.attrs[name], rel=1e-12)
    single = turbid.sweep(turbid.Simulation(cfg), media=media[1:2])
    assert (single["readings/weight"] == alone["readings/weight"].expand_dims("case")).all()
    assert single["readings/weight"].dims[0] == "case"


def test_every_spelling_of_the_cases_is_read_alike(cfg, media):
    column_major = {
        "_ArrayType_": "double",
        "_ArraySize_": media.shape,
        "_ArrayOrder_": "c",
        "_ArrayData_": media.ravel("F"),
    }
    for cases in media, column_major, media[:1]:
        result = turbid.simulate(cfg, prop=None, cases=cases, nphoton=1)
        assert (result["media"].values == media[: len(result["case"])]).all()


def test_saved_photons_name_their_case_band_and_source(cfg, media):
    sources = {"srcpos": [[3.5, 6.5, 1], [4.5, 6.5, 1]], "srcid": -1}
    rows = [AIR, DYED, PLAIN | {"Emission": "same"}]
    result = turbid.sweep(cfg | sources, media=media, prop=rows, maxdetphoton=1e6)
    sums = np.zeros(result["readings/weight"].shape)
    photons = {name: column.values for name, column in result.detected.items()}
    place = photons["case"], photons["band"], photons["source"] - 1, photons["detector"] - 1
    np.add.at(sums, place, photons["weight"])
    assert sums.all()
    weights = result["readings/weight"] * result["readings/launched_energy"]
    assert sums == pytest.approx(weights.values, rel=1e-5)
    picked = result.case(2)
    assert picked.detected.sizes["photon"] == picked["readings/count"].sum()
    same = turbid.reweight(picked, picked["media"].values[1:, 0])
    assert same.sum() == pytest.approx(sums[2, 0].sum(), rel=1e-5)
    for other in result, result.case(2, band=1):
        with pytest.raises(turbid.InputError, match="reweight"):
            turbid.reweight(other, [0.1, 0.1])


@pytest.mark.parametrize("by_wavelength", [False, True])
def test_the_input_repeats_the_run_whole_and_in_shards(cfg, media, mcxcl, by_wavelength):
    rows = [AIR, DYED, SKIN if by_wavelength else PHASED | {"Emission": "same"}]
    media[:, 2, 2] = 0.851
    keys = {"prop": rows, "seed": 5, "nphoton": 300}
    result = (
        turbid.simulate(cfg, wavelengths=[700, 600], **keys)
        if by_wavelength
        else turbid.sweep(cfg, media=media, **keys)
    )
    assert turbid.Simulation(result.input).input == result.input
    with open("job.json", "w") as file:
        json.dump(result.input, file)
    for shard in range(2):
        mcxcl("-f", "job.json", "-s", "job", "--shard", f"{shard}/2")
    report = mcxcl("--merge", "job.shard0.h5", "job.shard1.h5").stdout
    assert "Each case and band" in report
    assert "absorbed:" not in report and "nan" not in report
    merged = pickle.loads(pickle.dumps(turbid.load("job.h5")))
    for group in "arrays", "readings", "balance":
        xr.testing.assert_equal(getattr(merged, group), getattr(result, group))

    other = {"Session": {"Wavelengths": [700, 601]}, "Domain": {"Cases": media[::-1].tolist()}}
    change = "Session" if by_wavelength else "Domain"
    mcxcl("-f", "job.json", "-j", json.dumps({change: other[change]}), "-s", "b", "--shard", "1/2")
    assert (
        "different inputs" in mcxcl("--merge", "job.shard0.h5", "b.shard1.h5", check=False).stderr
    )


def test_a_band_without_light_does_not_hold_up_the_target(cfg):
    rows = [AIR, DYED | {"Fluorophore": DYE | {"Yield": 0}}, PLAIN | {"Emission": "same"}]
    result = turbid.simulate(cfg, prop=rows, nphoton=1e6, targeterror=0.1, issave2pt=0)
    assert result.attrs["end"] == "target_reached"


def test_late_fluorescence_is_warned_of(cfg):
    rows = [AIR, DYED | {"Fluorophore": DYE | {"Lifetime": 5e-9}}, PLAIN | {"Emission": "same"}]
    with pytest.warns(turbid.TurbidWarning, match="not the steady state"):
        turbid.simulate(cfg, prop=rows, nphoton=200, tstart=0, tend=5e-9, tstep=5e-9)


def test_spectra_and_single_cases_are_drawn(cfg, capsys):
    rows = [AIR, DYED, SKIN]
    keys = {"wavelengths": [700, 600], "uncertainty": True}
    keys["tallies"] = ["reflectance", {"Type": "reflectance", "Name": "rings", "Radius": [0, 3, 9]}]
    keys["shapes"] = {"Shapes": [{"Sphere": {"Tag": 2, "O": [5, 6, 4], "R": 2.5}}]}
    result = turbid.simulate(cfg, prop=rows, nphoton=500, **keys)
    shares, readings, tally, rings = result.plot(band=1).axes
    assert np.nan_to_num(rings.lines[1].get_ydata()) == pytest.approx(
        result["tallies/rings/value"].values[1, 1, 0]
    )
    assert (tally.lines[0].get_ydata()[::-1] == result["tallies/reflectance/value"][:, 1, 0]).all()
    assert shares.lines[0].get_xdata().tolist() == [600, 700]
    drawn = readings.lines[1].get_ydata()[::-1]
    assert (drawn == result["readings/weight"].values[:, 1, 0, 1]).all()
    assert "830 nm, lit at 600 nm" in result.plot(case=1, band=1).get_suptitle()
    result.save("out.h5")
    assert main(["plot", "out.h5", "--case", "2"]) == main(["compare", "out.h5", "out.h5"]) == 2
    assert "case is 2, but this result has 0 to 1" in capsys.readouterr().err


def table(angles, values):
    return PHASED | {"Phase": {"Type": "table", "Angle": angles, "p": values}}


SAME = PLAIN | {"Emission": "same"}
TWO = {"wavelengths": [600, 700]}


@pytest.mark.parametrize(
    ("row", "keys", "message"),
    [
        (PLAIN | {"musp": 1}, {}, "both mus and musp"),
        ({"mua": 0, "musp": 1, "g": 1, "n": 1}, {}, r"\[1\].musp is 1; it must be 0 where g is 1"),
        (PHASED | {"g": 0.9}, {}, "follows from the medium's Phase"),
        (PHASED | {"Phase": "tthg"}, {}, "Type is table, tthg or gegenbauer"),
        (PHASED | {"Phase": TWO_TERM | {"g1": 1}}, {}, "Phase.g1 is 1"),
        (table([0, 170], [1, 1]), {}, "end at 180"),
        (table([0, 180], [0, 0]), {}, "above 0 at some angles"),
        (table([0, 180], [1]), {}, "Phase.p is"),
        (SKIN, {}, "Blood depends on the wavelength"),
        (SKIN | {"Saturation": 70}, TWO, "Saturation is 70"),
        (PLAIN | {"Blood": 0.1}, TWO, "Saturation is missing"),
        (SKIN | {"Water": 0.5}, {"lambda": 405}, "Water has a spectrum from 450 to 1000 nm"),
        (SKIN, {"wavelengths": [800, 1064]}, "from 250 to 1000 nm, which lacks 1064 nm"),
        (PLAIN | {"n": [[600, 1.4], [650, 1.3]]}, TWO, "lacks 700 nm"),
        (PLAIN | {"n": [[700, 1.4], [600, 1.3]]}, TWO, "longer wavelength"),
        (PLAIN | {"g": {"a": 0.9, "b": -1}}, TWO, "g comes to 1.08 at 600 nm"),
        (SKIN | {"Lipid": 0.3}, TWO, r"Media\[1\].Lipid is unknown; those here are: .* Fat"),
        (SKIN | {"musp": {"a": 2, "b": 1, "lambda0": 800}}, TWO, "musp.lambda0 is unknown"),
        (DYED | {"Emission": {"Blood": 0.1}}, {}, "Emission.Blood is unknown"),
        (DYED | {"Emission": AIR}, {}, '"same", or an object'),
        (PLAIN | {"mus": {"a": 2, "b": 1}}, {"wavelengths": [0.6, 0.7]}, "from 100 to"),
        (PLAIN | {"mus": {"a": 2, "b": 1}}, {"wavelength": 0.6}, "WaveLength is 0.6"),
        (DYED | {"Fluorophore": DYE | {"Wavelength": 0.83}}, {}, "Wavelength is 0.83"),
        (PLAIN, TWO, "the same result at each"),
        (SKIN, TWO | {"lambda": 600}, "not both"),
        (SKIN, TWO | {"outputformat": "jnii"}, "other than h5"),
        (SKIN, TWO | {"debuglevel": "M"}, "trajectories"),
        (SKIN, TWO | {"issaveseed": 1}, "replay"),
        (SKIN, TWO | {"outputtype": "j"}, "replay"),
        (SKIN, TWO | {"srcid": -2}, "adjoint"),
        (SKIN, TWO | {"vol": np.ones((2, 10, 12, 8), np.float32)}, "MediaFormat"),
        (SKIN | {"n": [[600, 1.3], [700, 1.5]]}, TWO, "in case 1 is not as in case 0"),
        (PLAIN | {"Fluorophore": DYE}, {}, r"Media\[1\] does not say .* fluorescence at 830 nm"),
        (DYED | {"Fluorophore": DYE | {"Yield": 2}}, {}, "Yield is 2"),
        (DYED | {"Fluorophore": DYE | {"Lifetime": 2}}, {}, "Lifetime is 2; it is in s"),
        (DYED | {"Fluorophore": DYE | {"Lifetime": 1e-3}}, {"tallies": "moments"}, "1e-05 s"),
        (DYED, {"derivatives": True}, "Derivatives cannot be combined"),
    ],
)
def test_bad_media_are_refused(cfg, row, keys, message):
    with pytest.raises(turbid.InputError, match=message):
        turbid.Simulation(cfg | keys, prop=[AIR, row, SAME])


def test_bad_sweeps_are_refused(cfg, media):
    def refused(message, cases, **keys):
        with pytest.raises(turbid.TurbidError, match=message):
            turbid.sweep(cfg | keys, media=cases)

    def changed(index, value):
        cases = media.copy()
        cases[index] = value
        return cases

    refused(r"must be \[case, label, 4\]", media[0])
    refused("2 rows in a case, but Domain.Media has 3", media[:, 1:])
    refused(r"Cases\[2\]\[1\] has mus = nan", changed((2, 1, 1), np.nan))
    refused("outside.* differs in case 1", changed((1, 0, 3), 1.33))
    refused("its g is 0.851", media, prop=[AIR, PHASED, PLAIN])
    refused("row 0 is the outside", media, prop=[DYED, SAME, SAME])
    closed = {"bc": "mmmmmm", "vol": np.ones((10, 12, 8), np.uint8)}
    refused("no steady state in case 2", changed((2, slice(None), 0), 0), **closed)
    refused("each of 3000 cases", np.tile(media, (1000, 1, 1)), tend=1e-9, tstep=1e-15)
    with pytest.raises(turbid.InputError, match="no axis for"):
        turbid.run(cfg, cases=media)
