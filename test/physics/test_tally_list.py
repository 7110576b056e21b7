"""Session.Tallies and Session.Derivatives, against saved photons, the volume and exact values."""

import copy

import numpy as np
import pytest
from scipy.integrate import quad

from physics.judge import STUDENT_16, assert_identical, assert_share, assert_within
from physics.scenes import EVERY_FACE, TISSUES, C, phantom, scene, source

PHOTONS = 6000
VOXEL = 0.7
LANDING = np.array([7.3, 7.6, 0])  # of the phantom's beam, in voxels
SAVED = {"SaveDataMask": "DSPMXV", "DoSaveVolume": False}


def layers(light=None, **keys):
    inputs = scene([1, 1, 10], TISSUES, light or source(LANDING, [0.36, -0.48, 0.8]), **keys)
    del inputs["Shapes"], inputs["Domain"]["Surfaces"]
    inputs["Domain"]["Layers"] = [
        {"Thickness": voxels * VOXEL, "Tag": tag} for voxels, tag in [(2, 1), (3, 2), (5, 3)]
    ]
    return inputs


@pytest.fixture(params=["voxels", "layers", pytest.param("oblong", marks=pytest.mark.slow)])
def body(request, lab):
    """Makes an input whose every escaping photon is saved. body.edges are its voxel's."""
    if request.param == "layers" and lab.half:
        pytest.skip("fp16 has no layers")

    def make(**keys):
        keys = SAVED | {"voxel": make.edges.tolist(), "end": 6e-10, "detectors": []} | keys
        if request.param == "layers":
            return layers(BCFlags="______001001", **keys)
        return phantom(BCFlags="______" + EVERY_FACE, **keys)

    make.edges = VOXEL * np.array([1.5, 0.75, 1] if request.param == "oblong" else [1, 1, 1])
    return make


class Escapes:
    """The saved photons, with their weights as shares of the launched energy."""

    def __init__(self, output):
        self.photon = 1 / output.energy["launched"]
        self.weight = output["detected/weight"] * self.photon
        self.place, self.way = output["detected/position"], output["detected/direction"]
        self.time = output["detected/time"]
        self.top = (self.place[:, 2] < 1e-4) & (self.way[:, 2] < 0)
        self.bottom = (self.place[:, 2] > 10 * VOXEL - 1e-4) & (self.way[:, 2] > 0)

    def histogram(self, chosen, *axes, factor=1):
        """Each axis is its values and its [start, end, bins]."""
        edges = [np.linspace(start, end, bins + 1) for _, (start, end, bins) in axes]
        columns = [values[chosen] for values, _ in axes]
        return np.histogramdd(columns, edges, weights=(self.weight * factor)[chosen])[0]

    def assert_binned(self, got, expected):
        """Rounding may carry a few photons across the edge of a bin."""
        assert got.shape == expected.shape
        assert np.abs(expected).sum() > 100 * self.photon
        assert np.abs(got - expected).sum() < 4 * self.photon


def edges_of(bins):
    return np.linspace(bins[0], bins[1], bins[2] + 1)


def rings(bins):
    return np.diff(np.pi * edges_of(bins) ** 2)


@pytest.mark.emulated("slow")
def test_surface_tallies_are_sums_over_the_saved_photons(lab, body):
    radius, angle, time = [0.5, 5, 9], [10, 85, 5], [0, 2e-10, 4]
    x, y, frequencies = [-4, 5, 6], [-3, 2, 4], [0, 0.13, -0.4]
    tallies = [
        {"Type": "reflectance", "Name": "all"},
        {"Type": "reflectance", "Name": "round", "Radius": radius, "Angle": angle, "Time": time},
        {"Type": "reflectance", "Name": "waves", "SpatialFrequencies": frequencies},
        {"Type": "transmittance", "Name": "place", "X": x, "Y": y},
        {"Type": "transmittance", "Name": "angle", "Angle": angle},
        {"Type": "reflectance", "Name": "below", "Dir": [0, 0, -1], "XDir": [0, 1, 0]}
        | {"Pos": [9, 5, 3], "X": x},
    ]
    output = lab.run(body(Tallies=tallies), PHOTONS)
    saved = Escapes(output)
    offset = saved.place - LANDING * body.edges
    degrees = np.degrees(np.arccos(np.abs(saved.way[:, 2]).clip(max=1)))
    solid_angles = -2 * np.pi * np.diff(np.cos(np.radians(edges_of(angle))))

    def value(name):
        return output[f"tallies/{name}/value"][0]

    assert value("all") == pytest.approx(saved.weight[saved.top].sum(), rel=1e-5)
    saved.assert_binned(
        value("round") * 5e-11 * solid_angles[:, None] * rings(radius),
        saved.histogram(
            saved.top, (saved.time, time), (degrees, angle), (np.hypot(*offset.T[:2]), radius)
        ),
    )
    waves = np.exp(-2j * np.pi * np.outer(frequencies, offset[:, 0])) @ (saved.weight * saved.top)
    assert_within(value("waves") + 1j * output["tallies/waves/value_imag"][0], waves, 1e-5)
    saved.assert_binned(
        value("place") * 1.5 * 1.25,
        saved.histogram(saved.bottom, (offset[:, 1], y), (offset[:, 0], x)),
    )
    saved.assert_binned(
        value("angle") * solid_angles, saved.histogram(saved.bottom, (degrees, angle))
    )
    saved.assert_binned(
        value("below") * 1.5,
        saved.histogram(saved.bottom, (saved.place[:, 1] - 5 * body.edges[1], x)),
    )
    np.testing.assert_allclose(output["tallies/round/radius"], np.arange(0.75, 5, 0.5))
    assert output["tallies/waves/spatial_frequency"].tolist() == frequencies


def test_a_tilted_camera_images_the_saved_photons(lab, body):
    direction, x_axis, y_axis = np.array([[0.6, 0, 0.8], [0.8, 0, -0.6], [0, 1, 0]])
    position, focus, aperture = np.array([0, 7, -12]), 11, 0.6
    camera = {"Type": "camera", "Pos": position.tolist(), "Dir": direction.tolist()}
    camera |= {"Focus": focus, "NA": aperture, "Pixels": [5, 4], "Field": [10, 6]}
    output = lab.run(body(Tallies=[camera]), PHOTONS)
    saved = Escapes(output)
    offset = saved.place - position * body.edges

    def meeting(distance):
        along = (distance - offset @ direction) / (saved.way @ direction)
        return offset + along[:, None] * saved.way

    passes = np.linalg.norm(meeting(0), axis=1) < focus * np.tan(np.arcsin(aperture))
    passes &= saved.way @ direction < 0
    image = meeting(focus)
    saved.assert_binned(
        output["tallies/camera/value"][0] * 2 * 1.5,
        saved.histogram(passes, (image @ y_axis, [-3, 3, 4]), (image @ x_axis, [-5, 5, 5])),
    )


def test_a_camera_blurs_a_point_as_ray_optics_says(lab):
    """A point 4 mm behind the focal plane fills a disk, which is the lens seen from that point."""
    depth, focus, aperture, photons = 4, 20, 0.6, lab.photons(60_000)
    camera = {"Type": "camera", "Pos": [10, 10, -focus], "NA": aperture}
    camera |= {"Pixels": 15, "Field": 7.5, "Dir": [0, 0, 1]}
    sharp = camera | {"Name": "sharp", "Focus": focus + depth}
    light = source([10, 10, depth], kind="isotropic")
    inputs = scene([20, 20, 8], [[0, 0, 1, 1]], light, Tallies=[camera, sharp], DoSaveVolume=False)
    output = lab.run(inputs, photons)
    blur = focus * np.tan(np.arcsin(aperture)) * depth / (focus + depth)
    fine = (np.arange(15 * 40) + 0.5) / 80 - 3.75
    radius = np.hypot(fine, fine[:, None])
    density = (radius < blur) * depth / (4 * np.pi * np.hypot(depth, radius) ** 3)
    expected = density.reshape(15, 40, 15, 40).mean((1, 3)) * 0.25
    blurred, point = (output[f"tallies/{name}/value"][0] * 0.25 for name in ("camera", "sharp"))
    assert_share(blurred, expected, photons, lab.slack)
    assert_share(blurred.sum(), (1 - depth / np.hypot(depth, blur)) / 2, photons, lab.slack)
    assert not blurred[radius.reshape(15, 40, 15, 40).min((1, 3)) > blur + 0.05].any()
    assert_share(point[7, 7], (1 - np.sqrt(1 - aperture**2)) / 2, photons, lab.slack)
    assert np.count_nonzero(point) == 1


def test_spatial_frequencies_give_the_response_to_a_striped_source(lab):
    medium, photons = [[0.1, 2, 0.3, 1.37]], lab.photons(40_000)
    waves = {"Type": "reflectance", "SpatialFrequencies": [0, 0.125]}
    pencil = scene([60, 60, 6], medium, source([30.5, 30.5, 0]), Tallies=[waves])
    stripes = source([0, 0, 0], kind="fourier", Param1=[16, 0, 0, 2], Param2=[0, 4, 0, 0])
    across = {"Type": "reflectance", "Pos": [0, 0, 0], "X": [0, 16, 64]}
    striped = scene([16, 4, 6], medium, stripes, Tallies=[across], BCFlags="cc_cc_")
    response = lab.run(pencil, photons, "-S", 0)["tallies/reflectance/value"][0]
    output = lab.run(striped, photons, "-S", 0)
    shares = output["tallies/reflectance/value"][0] * 0.25
    wave = np.cos(2 * np.pi * 0.125 * output["tallies/reflectance/x"]) / np.sinc(0.125 * 0.25)
    # A photon adds at most 1 to the first run, and its weight over the mean weight, or twice that
    # times the wave, to the second. The mean squares of those are 1.5 and 3.5.
    errors = np.sqrt(response[0] * (1 + np.array([1.5, 3.5])) / photons)
    assert response[1] < 0.7 * response[0]
    assert_within([shares.sum(), 2 * shares @ wave], response, 5 * errors + lab.slack * response)


def test_a_fibre_in_an_absorber_collects_its_cone(lab):
    mua, n, distance, photons = 0.2, 1.4, 3.1, lab.photons(40_000)
    fibre = {"Type": "fiber", "Pos": [10, 10 + 0.6 * 6.2, 5 + 0.8 * 6.2], "Dir": [0, -0.6, -0.8]}
    arrival = distance * n / C
    tallies = [
        fibre | {"Name": "rim", "Radius": 2},
        fibre | {"Name": "aperture", "Radius": 2, "NA": 0.5},
        fibre | {"Name": "timed", "Radius": 2, "Time": [0.86 * arrival, 1.1 * arrival, 2]},
        fibre | {"Name": "away", "Radius": 2, "Dir": [0, 0.6, 0.8]},
    ]
    light = source([10, 10, 5], kind="isotropic")
    inputs = scene([20, 20, 16], [[mua, 0, 1, n]], light, voxel=0.5, DoMismatch=False)
    inputs["Session"] |= {"Tallies": tallies, "DoSaveVolume": False}
    output = lab.run(inputs, photons)

    def cone(cosine):
        return quad(lambda c: np.exp(-mua * distance / c) / 2, cosine, 1)[0]

    for name, expected in [
        ("rim", cone(distance / np.hypot(distance, 2))),
        ("aperture", cone(np.sqrt(1 - (0.5 / n) ** 2))),
        ("timed", np.array([0, cone(1 / 1.1)])),
    ]:
        width = 0.12 * arrival if name == "timed" else 1
        assert_share(output[f"tallies/{name}/value"][0] * width, expected, photons, lab.slack)
    assert not output["tallies/away/value"].any()


@pytest.mark.fp32
def test_the_net_flow_through_a_wide_fibre_is_what_is_lost_beyond_it(lab):
    plane = {"Type": "fiber", "Pos": [7, 7, 3.3], "Radius": 1000}
    tallies = [
        plane | {"Name": "down", "Dir": [0, 0, -1]},
        plane | {"Name": "up", "Dir": [0, 0, 1]},
        {"Type": "absorption", "Depth": [3.3 * VOXEL, 10 * VOXEL, 1]},
        "transmittance",
    ]
    photons = lab.photons(20_000)
    output = lab.run(layers(voxel=VOXEL, Tallies=tallies), photons)
    down, up, absorbed, transmitted = (
        output[f"tallies/{name}/value"].item()
        for name in ("down", "up", "absorption", "transmittance")
    )
    assert up > 0.2
    assert_share(down - up, absorbed * 6.7 * VOXEL + transmitted, photons)


@pytest.mark.emulated("slow")
def test_absorption_and_fluence_agree_with_the_volume_and_the_balance(lab, body):
    depth = [0, 10 * VOXEL, 10]
    tallies = [
        {"Type": "absorption", "Name": "labels"},
        {"Type": "absorption", "Name": "map", "Depth": depth, "Radius": [0, 200, 50]},
        {"Type": "fluence", "Depth": depth},
    ]
    inputs = body(Tallies=tallies, OutputType=["e", "l"], DoSaveVolume=True, Uncertainty=True)
    output = lab.run(inputs, PHOTONS)
    absorbed, labels = output["absorption"][0, 0], output["labels"]
    by_label = output["tallies/labels/value"][0]
    expected = [absorbed[labels == label].sum() for label in (1, 2, 3)]
    np.testing.assert_allclose(by_label, expected, rtol=lab.exact)
    assert by_label.sum() == pytest.approx(output.absorbed, rel=lab.exact)
    by_depth = output["tallies/map/value"][0] @ rings([0, 200, 50]) * VOXEL
    assert_share(by_depth, absorbed.sum((1, 2)), PHOTONS, lab.slack)
    assert by_depth.sum() == pytest.approx(output.absorbed, rel=lab.exact)
    mua = np.array([0, *(row[0] for row in TISSUES)])[labels]
    fluence = (absorbed / mua).sum((1, 2)) / VOXEL
    errors = output["tallies/fluence/value_error"][0]
    assert np.all(errors < 0.05 * fluence)
    assert_within(output["tallies/fluence/value"][0], fluence, STUDENT_16 * errors)


@pytest.mark.parametrize("kind", ["smooth", "muamus_float"])
def test_tallies_close_the_balance_of_other_bodies(lab, kind):
    """A ball with a true surface, and voxels that each have their own medium."""
    tallies = ["reflectance", "transmittance", {"Type": "absorption", "Depth": [-2, 12, 14]}]
    tallies[2] |= {"Pos": [0, 0, 0]}
    keys = {"Tallies": tallies, "OutputType": "e", "BCFlags": "cc_cc_"}
    inputs = scene([12, 12, 12], TISSUES[:2], source([5.2, 6.7, 0]), **keys)
    if kind == "smooth":
        inputs["Domain"]["Surfaces"] = "smooth"
        inputs["Shapes"][0]["Grid"]["Tag"] = 0
        inputs["Shapes"] += [
            {"Sphere": {"Tag": tag, "O": [6, 6, 6], "R": radius}}
            for tag, radius in [(1, 5), (2, 2)]
        ]
    else:
        media = np.random.default_rng(1).uniform([0, 0.5], [0.3, 2], (12, 12, 12, 2))
        inputs = lab.volume_file(inputs, media.astype(np.float32), kind)
    output = lab.run(inputs, PHOTONS)
    back, on, by_depth = (
        output[f"tallies/{name}/value"][0]
        for name in ("reflectance", "transmittance", "absorption")
    )
    assert back + on == pytest.approx(output.share("escaped"), rel=1e-3)
    assert by_depth.sum() == pytest.approx(output.absorbed, rel=lab.exact)
    assert_share(by_depth[2:], output["absorption"][0, 0].sum((1, 2))[:12], PHOTONS, lab.slack)


def test_a_slanting_beam_is_absorbed_at_its_radius_and_depth(lab):
    mua, radius, depth, photons = 0.3, [0, 3, 4], [0, 4, 5], lab.photons(20_000)
    tallies = [
        {"Type": kind, "Radius": radius, "Depth": depth} for kind in ("absorption", "fluence")
    ]
    light = source([2.2, 3.3, 0], [0.36, 0.48, 0.8])
    inputs = scene([12, 12, 10], [[mua, 0, 1, 1]], light, voxel=0.5, Tallies=tallies)
    output = lab.run(inputs, photons)
    to_depth, to_radius = edges_of(depth)[:, None] / 0.8, edges_of(radius) / 0.6
    near, far = np.maximum(to_depth[:-1], to_radius[:-1]), np.minimum(to_depth[1:], to_radius[1:])
    expected = (np.exp(-mua * near) - np.exp(-mua * far)).clip(min=0)
    for kind, factor in ("absorption", 1), ("fluence", mua):
        got = output[f"tallies/{kind}/value"][0] * rings(radius) * 0.8 * factor
        assert_share(got, expected, photons, lab.slack)


FREQUENCIES, DELAYS, BROWNIAN = [0, 3e8, 7e9], [0, 1e-5, 3e-4], [1e-6, 6e-6, 0]
SLAB = [[0.05, 2, 0.5, 1.37], [0.08, 3, 0.7, 1.45], [0.04, 1.5, 0, 1.33]]
OF_PAIRS = [
    "moments",
    {"Type": "frequency", "Frequencies": FREQUENCIES},
    {"Type": "correlation", "Delays": DELAYS, "Brownian": BROWNIAN},
]


def turbid_slab(**keys):
    """Its detectors are faint enough for importance sampling to pay."""
    detectors = [{"Pos": [x, 6, 0], "R": 1.4} for x in (11, 14, 17)]
    shapes = [{"ZLayers": [[2, 3, 2], [4, 8, 3]]}]
    return scene([22, 12, 8], SLAB, source([7, 6, 0]), shapes=shapes, detectors=detectors, **keys)


def coherent(inputs):
    inputs["Optode"]["Source"]["WaveLength"] = 785
    return inputs


@pytest.mark.emulated("slow")
@pytest.mark.parametrize("importance", ["none", "detectors"])
def test_further_readings_are_sums_over_the_saved_photons(lab, importance):
    inputs = turbid_slab(voxel=0.9, Tallies=OF_PAIRS, Derivatives=True, Importance=importance)
    inputs["Session"] |= SAVED
    output = lab.run(coherent(inputs), PHOTONS)
    assert (output.energy["roulette_gain"] > 0) == (importance == "detectors")
    _, mus, _, n = np.transpose(SLAB)
    for index in range(3):
        own = output["detected/detector"] == index + 1
        weight = output["detected/weight"][own] / output.energy["launched"]
        time, path = output["detected/time"][own], output["detected/path"][own]
        mean = np.average(time, weights=weight)
        phasors = np.exp(-2j * np.pi * np.outer(FREQUENCIES, time)) @ weight
        rate = output["detected/momentum"][own] @ (2 * (2 * np.pi * n / 785e-6) ** 2 * BROWNIAN)
        for name, expected in {
            "mean_time": mean,
            "time_variance": np.average((time - mean) ** 2, weights=weight),
            "amplitude": np.abs(phasors),
            "phase": -np.angle(phasors) % (2 * np.pi),
            "g1": np.exp(-np.outer(DELAYS, rate)) @ weight / weight.sum(),
            "d_mua": -weight @ path,
        }.items():
            got = output[f"readings/{name}"][0, index]
            np.testing.assert_allclose(got, expected, rtol=2e-4, err_msg=name)
        d_mus = weight @ (output["detected/scatters"][own] / mus - path)
        assert_within(output["readings/d_mus"][0, index], d_mus, 1e-4 * (weight @ path))
    assert 0.01 < output["readings/g1"][0, 0, 2] < 0.9


@pytest.mark.slow
@pytest.mark.fp32
def test_the_errors_of_further_readings_are_their_spread(lab):
    """Over 16 seeds and 3 detectors the ratio of the variances is near F(45, 720)."""
    names = ("mean_time", "time_variance", "amplitude", "phase", "g1", "d_mua", "d_mus")
    inputs = coherent(phantom(voxel=VOXEL, Tallies=OF_PAIRS, Derivatives=True, MaxDetPhoton=0))

    def measure(output):
        def pick(name):
            values = output[f"readings/{name}"][0]
            return values if values.ndim == 1 else values[:, 1]

        return [[pick(name), pick(name + "_error")] for name in names]

    rows = lab.replicas(inputs, 16 * 4000, measure, "-S", 0)
    ratios = (rows[:, :, 0].var(0, ddof=1) / (rows[:, :, 1] ** 2).mean(0)).mean(-1)
    assert_within(np.log(ratios), 0, np.log(3.5))


def with_medium(inputs, label, column, change):
    changed = copy.deepcopy(inputs)
    changed["Domain"]["Media"][label][column] += change
    return changed


DIFFERENTIATED = [
    {"Type": "reflectance", "Radius": [0, 4.5, 3]},
    {"Type": "transmittance", "SpatialFrequencies": [0, 0.05]},
]
PARTS = [
    ("readings/weight", "readings/d_{}"),
    ("tallies/reflectance/value", "tallies/reflectance/d_{}"),
    ("tallies/transmittance/value", "tallies/transmittance/d_{}"),
    ("tallies/transmittance/value_imag", "tallies/transmittance/d_{}_imag"),
]


@pytest.mark.fp32
def test_derivatives_by_mua_are_finite_differences(lab, body):
    """Absorption changes no history, so with one seed the differences have no noise."""
    inputs, step = body(Tallies=DIFFERENTIATED, Derivatives=True, MaxDetPhoton=0), 1e-3
    middle = lab.run(inputs, 2000)
    for label in 1, 3:
        low, high = (lab.run(with_medium(inputs, label, 0, by), 2000) for by in (-step, step))
        for name, derivative in PARTS:
            expected = (high[name] - low[name]) / (2 * step)
            got = middle[derivative.format("mua")][..., label - 1]
            assert_within(got, expected, 2e-3 * np.abs(expected).max())


@pytest.mark.slow
@pytest.mark.fp32
@pytest.mark.parametrize(("body", "label"), [("voxels", 1), ("layers", 2)], indirect=["body"])
def test_derivatives_by_mus_are_finite_differences(lab, body, label):
    """Simpson's rule over a wide step, which keeps the noise of the difference small."""
    inputs = body(Tallies=DIFFERENTIATED, Derivatives=True, MaxDetPhoton=0)
    step, photons = 0.3 * TISSUES[label - 1][1], lab.photons(200_000)
    runs = [
        lab.run(with_medium(inputs, label, 1, sign * step), photons, "-E", 5 + sign)
        for sign in (-1, 0, 1)
    ]
    clearest = 0
    for name, derivative in PARTS:
        slopes, errors = (
            np.array([run[derivative.format("mus") + end][..., label - 1] for run in runs]).T
            for end in ("", "_error")
        )
        rule = np.array([1, 4, 1]) / 3 * step
        change = (runs[2][name] - runs[0][name]).T
        # The ends' values and slopes share photons, so their errors are added in full.
        error = np.sqrt(errors**2 @ rule**2)
        error += np.hypot(runs[0][name + "_error"], runs[2][name + "_error"]).T
        assert_within(slopes @ rule, change, 5 * error)
        clearest = max(clearest, np.max(np.abs(change) / np.where(error > 0, error, 1)))
    assert clearest > 7


EVERYTHING = [
    {"Type": "reflectance", "Radius": [0, 4, 2], "Time": [0, 1e-10, 2]},
    {"Type": "transmittance", "SpatialFrequencies": [0, 0.05]},
    {"Type": "camera", "Pixels": 2, "NA": 0.7},
    {"Type": "fiber", "Pos": [9, 6, 4], "Dir": [0, 0, -1], "Radius": 2},
    {"Type": "fluence", "Depth": [0, 6, 3], "Radius": [0, 4, 2]},
    "absorption",
]
VALUES = [
    f"tallies/{name}/value"
    for name in ("reflectance", "transmittance", "camera", "fiber", "fluence", "absorption")
]


def test_tallies_change_no_history(lab, body):
    keys = {"DoSaveVolume": True, "gates": 3}
    plain = lab.run(body(**keys), 2000)
    full = coherent(body(Tallies=EVERYTHING + OF_PAIRS, Derivatives=True, **keys))
    together = lab.run(full, 2000)
    assert_identical(plain, together, list(plain.arrays))
    np.testing.assert_equal(plain.energy, together.energy)
    assert "relative_error" not in together.arrays
    assert_identical(lab.run(full, 2000, "-g", 1), together)


@pytest.mark.fp32
def test_each_tally_is_the_same_alone(lab):
    together = lab.run(phantom(Tallies=EVERYTHING, Derivatives=True), 2000)
    for entry, name in zip(EVERYTHING, VALUES, strict=True):
        alone = lab.run(phantom(Tallies=[entry], DoPartialPath=0, DoSaveVolume=False), 2000)
        assert alone[name].all()
        np.testing.assert_allclose(alone[name], together[name], rtol=1e-6, err_msg=name)


@pytest.mark.slow
@pytest.mark.fp32
@pytest.mark.parametrize(
    "keys", [{"Importance": "volume"}, {"Importance": "detectors"}, {"MinEnergy": 0.7}], ids=str
)
def test_splitting_and_roulette_leave_the_tallies_as_they_are(lab, keys):
    inputs = turbid_slab(Tallies=EVERYTHING, Derivatives=True, Uncertainty=True)
    plain = lab.run(inputs, lab.photons(20_000), "-H", 0)
    inputs["Session"] |= keys
    steered = lab.run(inputs, lab.photons(20_000), "-H", 0, "-E", 3)
    assert steered.energy["roulette_gain"] > 0
    for name in [*VALUES, "tallies/camera/d_mua", "tallies/camera/d_mus"]:
        error = np.hypot(plain[name + "_error"], steered[name + "_error"])
        assert_within(steered[name], plain[name], STUDENT_16 * error)


def test_a_target_error_serves_a_fibre_by_importance(lab):
    fiber = {"Type": "fiber", "Pos": [10, 10, 12], "Dir": [0, 0, -1], "Radius": 1}
    keys = {"Tallies": [fiber], "DoSaveVolume": False, "Uncertainty": True}
    inputs = scene([20] * 3, [[0.05, 1, 0, 1.37]], source([10, 10, 0]), **keys)
    plain = lab.run(inputs, lab.photons(200_000))
    steered = lab.run(inputs, 1e6, "--target-error", 0.05, "-E", 3)
    assert steered.energy["roulette_gain"] > 0
    (value, error), (expected, plain_error) = (
        (out["tallies/fiber/value"], out["tallies/fiber/value_error"]) for out in (steered, plain)
    )
    assert_within(value, expected, STUDENT_16 * np.hypot(error, plain_error))
    assert error**2 * steered.attrs["photons"] < plain_error**2 * plain.attrs["photons"] / 4


def test_each_source_is_measured_from_its_own_landing(lab):
    """Two beams from the air, whose unscattered light leaves the slab at a known offset."""
    light = source([[3, 4, -2], [12, 9, -4]], [[0.6, 0, 0.8], [0, -0.6, 0.8]], ID=-1)
    tallies = [{"Type": "transmittance", "X": [-4.5, 4.5, 9], "Y": [-4.5, 4.5, 9]}]
    output = lab.run(scene([16, 16, 4], [[0.1, 0, 1, 1]], light, Tallies=tallies), 100)
    expected = np.zeros((2, 9, 9))
    expected[0, 4, 7] = expected[1, 1, 4] = np.exp(-0.5)
    assert_within(output["tallies/transmittance/value"], expected, lab.exact)


def test_shared_patterns_have_tallies_of_their_own(lab):
    pattern = {"Nx": 2, "Ny": 1, "Data": [1, 0, 0, 0.5]}
    light = source([2, 2, 0], kind="pattern", Param1=[4, 0, 0, 2], Param2=[0, 4, 0, 1])
    light |= {"SrcNum": 2, "Pattern": pattern}
    tallies = [{"Type": "transmittance", "X": [-2, 2, 2]}, "absorption"]
    output = lab.run(scene([8, 8, 4], [[0.1, 0, 1, 1]], light, Tallies=tallies), 1000)
    through = np.exp(-0.4)
    assert_within(output["tallies/transmittance/value"] * 2, through * np.eye(2), 3e-3 + lab.exact)
    assert_within(output["tallies/absorption/value"], 1 - through, lab.exact)
