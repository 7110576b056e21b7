"""Session.Tallies from Python: the labelled arrays and their pictures."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import turbid

pytestmark = pytest.mark.filterwarnings("ignore:.*still on its way")

TALLIES = [
    {"Type": "reflectance", "Radius": [0, 2, 10]},
    {"Type": "reflectance", "Name": "full", "Radius": [0, 2, 9], "Angle": [0, 90, 9], "Time": True},
    {"Type": "camera", "Pixels": [4, 3], "NA": 0.7},
    {"Type": "fiber", "Pos": [3, 6, 3], "Dir": [0, 0, -1], "Radius": 1},
    "absorption",
    {"Type": "frequency", "Frequencies": [1e8, 2e8]},
]


def test_tallies_are_labelled_stored_and_repeated(cfg):
    result = turbid.simulate(cfg, tallies=TALLIES, derivatives=True)
    assert list(result.tallies) == ["absorption", "camera", "fiber", "full", "reflectance"]
    full = result.tallies["full"]
    assert full["d_mus"].dims == ("source", "time", "angle", "radius", "medium")
    assert full["value"].attrs["units"] == "1/(mm^2 sr s)"
    assert full["d_mua_error"].attrs["units"] == "1/(mm sr s)"
    assert result["readings/d_mua"].attrs["units"] == "mm"
    result.save("stored.h5")
    for other in turbid.load("stored.h5"), turbid.simulate(result.input):
        for name, group in result.tallies.items():
            xr.testing.assert_identical(other.tallies[name], group)
    changed = turbid.Simulation(cfg).run(tallies=TALLIES[:1])
    assert_allclose(changed["tallies/reflectance/value"], result["tallies/reflectance/value"])


def test_the_most_tallies_fit_in_a_result(cfg):
    waves = {"Type": "reflectance", "SpatialFrequencies": 0.1, "X": [0, 1, 1], "Y": [0, 1, 1]}
    result = turbid.simulate(
        cfg, tallies=[waves | {"Time": True}] * 64, derivatives=True, nphoton=9
    )
    assert len(result.tallies) == 64


def test_a_power_gives_them_in_watts(cfg):
    shares, watts = (
        turbid.simulate(cfg, tallies=TALLIES, **keys) for keys in ({}, {"srcpower": 3})
    )
    for path, units in ("tallies/reflectance/value", "W/mm^2"), ("readings/amplitude", "W"):
        assert_allclose(watts[path], 3 * shares[path])
        assert watts[path].attrs["units"] == units


def test_a_case_has_the_tallies_that_it_has_alone(cfg):
    keys = {"tallies": TALLIES, "derivatives": True, "seed": 5}
    media = np.array([cfg["prop"]] * 2)
    media[1, 1:, :2] *= 1.5
    swept = turbid.sweep(cfg, media=media, **keys)
    alone = turbid.simulate(cfg, prop=media[1], **keys)
    for path in "tallies/full/d_mus", "tallies/absorption/value", "readings/phase":
        assert swept[path].dims == ("case", *alone[path].dims)
        assert_array_equal(swept[path][1], alone[path])


def test_what_is_undefined_is_nan(cfg):
    cfg["prop"][2][1] = 0
    cfg["detpos"][1] = [9.5, 11.5, 8, 0.01]
    readings = turbid.simulate(cfg, tallies=["moments"], derivatives=True).readings.sel(source=1)
    assert np.isnan(readings["d_mus"].sel(detector=1)).values.tolist() == [False, True]
    assert np.isnan(readings["mean_time"]).values.tolist() == [False, True]


def test_a_window_that_cuts_the_moments_short_is_warned_of(cfg):
    with pytest.warns(turbid.TurbidWarning, match="still on its way"):
        turbid.simulate(cfg, tallies=["moments"])


@pytest.mark.parametrize(
    "keys",
    [
        {"derivatives": True},
        {"tallies": "absorption"},
        {"tallies": {"Type": "correlation", "Delays": 1e-6, "Brownian": 1e-6}},
    ],
)
def test_what_goes_by_label_is_refused_without_labels(cfg, keys):
    with pytest.raises(turbid.InputError, match="labels"):
        turbid.simulate(cfg, vol=np.ones((2, 10, 12, 8), np.float32), **keys)


def test_pmcx_layout_is_refused(cfg):
    with pytest.raises(turbid.InputError, match=r"no place for Session\.Derivatives"):
        turbid.run(cfg, derivatives=True)


def test_plot_draws_each_tally(cfg):
    result = turbid.simulate(cfg, tallies=TALLIES, derivatives=True, issave2pt=0)
    panels = {axes.get_title().partition(",")[0]: axes for axes in result.plot().axes}
    assert {*result.tallies, "amplitude", "phase", "d_mua", "d_mus"} <= panels.keys()
    values = result["tallies/reflectance/value"]
    assert_array_equal(panels["reflectance"].lines[0].get_data(), [values["radius"], values[0]])
    assert_array_equal(
        panels["camera"].collections[0].get_array(), result["tallies/camera/value"][0]
    )
    titles = [axes.get_title() for axes in result.plot("tallies/reflectance").axes]
    assert titles == ["reflectance", "reflectance: d_mua", "reflectance: d_mus"]
    with pytest.raises(turbid.InputError, match="tallies/camera"):
        result.plot("camera")


def test_preview_draws_the_camera_and_the_fibre(cfg):
    side = turbid.Simulation(cfg, tallies=TALLIES).preview().axes[0]
    assert {"camera", "fiber"} <= {text.get_text() for text in side.texts}
    spans = [(*np.ptp(line.get_xydata(), axis=0), line.get_ydata()[0]) for line in side.lines]
    for width_height_depth in (6, 0, 0.5), (2, 0, 1.5):
        assert any(np.allclose(span, width_height_depth) for span in spans)
