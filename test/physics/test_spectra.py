"""Media with their own phase function, many cases in one run, and fluorescence."""

import numpy as np
import pytest
from numpy.polynomial import legendre

from physics.judge import STUDENT_16, assert_mean, assert_share, assert_within
from physics.scenes import EVERY_FACE, TISSUES, C, phantom, scene, source

OUTSIDE = [0, 0, 1, 1]


def test_each_label_scatters_by_its_own_phase_function(lab):
    degrees = np.linspace(0, 180, 181)
    rayleigh = 1 + np.cos(np.radians(degrees)) ** 2
    phases = [
        {"Phase": {"Type": "tthg", "Weight": 0.8, "g1": 0.9, "g2": -0.5}},
        {"Phase": {"Type": "gegenbauer", "alpha": 1.5, "g": 0.4}},
        {"Phase": {"Type": "table", "Angle": degrees.tolist(), "p": rayleigh.tolist()}},
        {"g": 0.6},
    ]
    orders = np.arange(1, 4)
    cosines, weights = legendre.leggauss(100)
    weights *= (1 + 0.4**2 - 2 * 0.4 * cosines) ** -2.5
    moments = [
        0.8 * 0.9**orders + 0.2 * (-0.5) ** orders,
        weights @ legendre.legvander(cosines, 3)[:, 1:] / weights.sum(),
        [0, 0.1, 0],
        0.6**orders,
    ]
    media = [{"mua": 0, "mus": 1, "n": 1} | phase for phase in phases]
    layers = [{"ZLayers": [[18, 20, 2], [21, 23, 3], [24, 40, 4]]}]
    body = scene([40] * 3, media, source([20, 20, 20]), shapes=layers, end=40 / C)
    turns, depths = [], []
    for path in lab.run(body, lab.photons(2000), "-D", "M").paths():
        steps = np.diff(path, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        clear = np.minimum(lengths[1:], lengths[:-1]) > 1e-3
        turns.append((steps[1:] * steps[:-1]).sum(1)[clear] / (lengths[1:] * lengths[:-1])[clear])
        depths.append(path[1:-1, 2][clear])
    turns, labels = np.concatenate(turns), np.digitize(np.concatenate(depths), [17, 20, 23])
    for label, expected in enumerate(moments):
        assert_mean(legendre.legvander(turns[labels == label], 3)[:, 1:], expected, lab.slack)


# ---- Cases ----


def with_media(body, media):
    return body | {"Domain": body["Domain"] | media}


def assert_same_case(sweep, number, alone):
    shared = [name for name, array in alone.arrays.items() if sweep[name].ndim > array.ndim]
    assert {"media", "readings/weight", "readings/mean_path"} <= set(shared)
    assert alone["readings/weight"].any()
    for name in shared:
        np.testing.assert_array_equal(sweep[name][number], alone[name], err_msg=name)
    assert sweep["balance/absorbed_fraction"][number] == alone.absorbed


@pytest.mark.parametrize(
    "flags",
    [["--uncertainty"], ["-O", "e"], ["--importance", "detectors", "-S", 0]],
    ids=["errors", "absorption", "importance"],
)
def test_a_case_has_the_bits_that_it_has_alone(lab, flags):
    body = phantom(gates=2, MaxDetPhoton=0)
    factors = [[1, 1, 1, 1], [40, 0.3, 0.5, 1.1], [0.01, 2, 1, 0.9]]
    cases = [[OUTSIDE, *np.multiply(TISSUES, row).tolist()] for row in factors]
    sweep = lab.run(with_media(body, {"Cases": cases}), 1000, *flags)
    for number, media in enumerate(cases):
        assert_same_case(sweep, number, lab.run(with_media(body, {"Media": media}), 1000, *flags))


@pytest.mark.fp32
def test_a_wavelength_has_the_bits_that_it_has_alone(lab):
    phase = {"Type": "gegenbauer", "alpha": 1, "g": 0.6}
    media = [
        {"Melanin": 0.02, "musp": {"a": 5, "b": 1.5}, "Phase": phase, "n": 1.4},
        {"Blood": 0.05, "Saturation": 0.7, "mus": 9, "g": 0.8, "n": [[500, 1.4], [900, 1.33]]},
    ]
    light = source([0, 0, 0])
    body = scene([1, 1, 8], media, light, detectors=[{"Pos": [1, 0, 0], "R": 1}], MaxDetPhoton=0)
    del body["Shapes"]
    body["Domain"]["Layers"] = [{"Thickness": 0.1, "Tag": 1}, {"Thickness": 4, "Tag": 2}]
    wavelengths = [800, 540]
    sweep = lab.run(body | {"Session": body["Session"] | {"Wavelengths": wavelengths}}, 1000)
    for number, light["WaveLength"] in enumerate(wavelengths):
        alone = lab.run(body, 1000)
        assert_same_case(sweep, number, alone)
        for name in "incident_reflected", "incident_transmitted", "specular_fraction":
            assert sweep[f"balance/{name}"][number] == pytest.approx(alone.attrs[name], rel=1e-12)


# ---- Fluorescence ----


def dye(mua, quantum_yield=0.5, lifetime=0, wavelength=700):
    return {"mua": mua, "Yield": quantum_yield, "Lifetime": lifetime, "Wavelength": wavelength}


def medium(values, **keys):
    return dict(zip(("mua", "mus", "g", "n"), values, strict=True)) | keys


def test_fluorophores_emit_their_yield_of_what_they_absorb(lab):
    emission = {"mua": 0.01, "mus": 1}
    media = [
        medium([0.02, 2, 0.5, 1.4], Fluorophore=dye(0.06, 0.3, wavelength=800), Emission=emission),
        medium([0.1, 1, 0, 1.4], Fluorophore=dye(0.002, 0.9, wavelength=650), Emission="same"),
    ]
    halves = [{"ZLayers": [[3, 8, 2]]}]
    body = scene([8] * 3, media, source([4, 4, 0]), shapes=halves, OutputType="e")
    out = lab.run(body, lab.photons(20_000), "--uncertainty")
    assert out["band_wavelength"].tolist() == [0, 650, 800]
    shares = {name: out[f"balance/{name}_fraction"][:, 0] for name in ("launched", "absorbed")}
    by_depth = out["absorption"][0].sum(axis=(0, 1, 3, 4))
    expected = [0.9 * 0.002 / 0.102 * by_depth[2:].sum(), 0.3 * 0.06 / 0.08 * by_depth[:2].sum()]
    # The two estimates share their photons, so their difference is less noisy than either.
    tolerance = STUDENT_16 * out["balance/launched_fraction_error"][1:, 0]
    assert_within(shares["launched"][1:], expected, tolerance + lab.slack * np.array(expected))
    left = out["balance/escaped_fraction"] + out["balance/out_of_time_fraction"]
    assert shares["absorbed"] + left[:, 0] == pytest.approx(shares["launched"], rel=1e-5)
    in_volume = out["absorption"].sum(axis=(1, 2, 3, 4, 5))
    assert in_volume == pytest.approx(shares["absorbed"], rel=lab.exact)
    assert out.absorbed == shares["absorbed"][0]


def test_fluorescence_is_two_chained_runs(lab):
    excited, emitted = [0.03, 3, 0.6, 1.37], [0.1, 1, 0.2, 1.5]
    host = medium(excited, Emission=medium(emitted))
    detectors = [{"Pos": [8, 8, 0], "R": 8}, {"Pos": [16, 8, 8], "R": 8}]
    settings = {"voxel": 0.25, "detectors": detectors, "OutputType": "e", "MaxDetPhoton": 0}
    lump = [{"Box": {"Tag": 2, "O": [6, 4, 2], "Size": [8, 7, 6]}}]
    media = [host, host | {"Fluorophore": dye(0.09, 0.4)}]
    photons = lab.photons(100_000)
    both = lab.run(
        scene([16] * 3, media, source([7, 8, 0]), shapes=lump, **settings), photons, "--uncertainty"
    )

    glow = both["absorption"][0, 0, 0] * (both["labels"] == 2) * 0.4 * 0.09 / 0.12
    np.save(lab.folder / "glow.npy", glow.T)
    light = {"Type": "map", "Pattern": "glow.npy"}
    second = lab.run(scene([16] * 3, [emitted], light, **settings), photons, "--uncertainty")

    errors = both["readings/weight_error"][1], glow.sum() * second["readings/weight_error"]
    expected = glow.sum() * second["readings/weight"]
    tolerance = STUDENT_16 * np.hypot(*errors) + lab.slack * expected
    assert_within(both["readings/weight"][1], expected, tolerance)
    error = np.hypot(
        both["balance/absorbed_fraction_error"][1],
        glow.sum() * second.attrs["absorbed_fraction_error"],
    )
    expected = glow.sum() * second.absorbed
    tolerance = STUDENT_16 * error + lab.slack * expected
    assert_within(both["balance/absorbed_fraction"][1], expected, tolerance)


@pytest.mark.fp32
def test_importance_sampling_finds_a_film_of_dye(lab):
    """The film is far thinner than a cell of the map. Were it missed, its light would count as
    precious, and split a thousand times."""
    host = medium([0.02, 1, 0, 1.4], Emission="same")
    keys = {"DoSaveVolume": False, "Uncertainty": True, "MaxDetPhoton": 0}
    keys["detectors"] = [{"Pos": [15, 0, 0], "R": 2}]
    body = scene([1, 1, 9], [host, host | {"Fluorophore": dye(0.1)}], source([0, 0, 0]), **keys)
    del body["Shapes"], body["Domain"]["Surfaces"]
    stack = [(3, 1), (0.02, 2), (30, 1)]
    body["Domain"]["Layers"] = [{"Thickness": mm, "Tag": tag} for mm, tag in stack]
    plain = lab.run(body, lab.photons(100_000))
    steered = lab.run(body, lab.photons(10_000), "--importance", "detectors", "-E", 3)
    error = np.hypot(plain["readings/weight_error"], steered["readings/weight_error"])
    assert_within(steered["readings/weight"], plain["readings/weight"], STUDENT_16 * error)
    excited, emitted = steered["readings/count"].ravel()
    assert excited / 10 < emitted < 10 * excited


def test_fluorescence_decays_with_its_lifetime(lab):
    """The speck is crossed in a ten-thousandth of a gate, and the emission leaves it whole."""
    lifetime, gates, photons = 2e-9, 8, lab.photons(20_000)
    speck = medium([0, 0, 0, 1], Fluorophore=dye(50, 0.8, lifetime))
    session = {"BCFlags": "aaaaaa" + EVERY_FACE, "MaxDetPhoton": 0}
    body = scene([2] * 3, [speck], source([1, 1, 0]), voxel=0.01, end=8e-9, gates=gates, **session)
    out = lab.run(body, photons)
    survivors = np.exp(-np.linspace(0, 8e-9, gates + 1) / lifetime)
    emitted = 0.8 * -np.expm1(-50 * 0.02)
    curve = out["readings/time_of_flight"][:, 0, 0]
    assert_share(curve[1], emitted * -np.diff(survivors), photons, lab.slack)
    assert_share(
        out["balance/out_of_time_fraction"][1], emitted * survivors[-1], photons, lab.slack
    )
    assert curve[0] == pytest.approx(np.exp(-1) * (np.arange(gates) == 0), rel=lab.exact)
