"""turbid plot, preview and compare."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import turbid
from turbid import _comparison, _scene
from turbid._command import main, save


def saved(cfg, name, **change):
    turbid.run(cfg, save=True, session=name, **change)
    return name + ".h5"


def images(figure):
    return [image for axes in figure.axes for image in axes.images]


def resolved(cfg, **change):
    simulation = turbid.Simulation(cfg, **change)
    return simulation.input, simulation.labels


def test_plot_shows_slices_through_the_source_in_millimetres(cfg):
    result = turbid.simulate(cfg, uncertainty=True)
    figure = result.plot(gate=2, decades=3)
    volume, shown = result["fluence"].values[0, 1], images(figure)
    assert len(shown) == 6
    for image, plane, extent in zip(
        shown[:3],
        [volume[:, 6], volume[:, :, 3], volume[1]],
        [(0, 5, 0, 4), (0, 6, 0, 4), (0, 5, 0, 6)],
        strict=True,
    ):
        assert_array_equal(image.get_array(), plane)
        assert tuple(image.get_extent()) == extent
    assert shown[0].colorbar.ax.get_ylabel() == "fluence rate, 1/(mm² s)"
    (flight,) = [axes for axes in figure.axes if axes.get_title() == "Time of flight"]
    curve = np.nan_to_num(flight.patches[1].get_data().values)
    assert_allclose(curve, result.readings["time_of_flight"][0, 1])


def test_plot_draws_bins_where_they_lie_and_each_volume_with_its_own_errors(cfg):
    mesh = {"region": [[1, 2, 1], [9, 11, 7]], "binning": [2, 3, 1]}
    result = turbid.simulate(cfg, outputtype=["energy", "flux"], uncertainty=True, **mesh)
    for name, errors in [("fluence", "fluence_relative_error"), ("absorption", "relative_error")]:
        shown = images(result.plot(name, gate=1))
        assert [tuple(image.get_extent()) for image in shown[:3]] == [
            (0.5, 4.5, 0.5, 3.5),
            (1, 5.5, 0.5, 3.5),
            (0.5, 4.5, 1, 5.5),
        ]
        beam = {"y": 3.25, "source": 1}  # the centre of the bins that the source shines into
        assert shown[0].axes.get_title() == "y = 3.25 mm"
        assert_array_equal(shown[0].get_array(), result[name].sel(beam)[0])
        assert_allclose(shown[3].get_array(), 100 * result[errors].sel(beam)[0], rtol=1e-6)
    # The gates of a rate are averaged, and those of an energy are summed.
    for name, join in [("fluence", np.mean), ("absorption", np.sum)]:
        whole = join(result[name].sel(beam).values, axis=0)
        assert_allclose(images(result.plot(name))[0].get_array(), whole, rtol=1e-6)


def test_compare_takes_the_volume_that_both_runs_have_on_the_same_bins(cfg, capsys):
    cfg |= {"nphoton": 20_000, "binning": 2, "region": [[0, 0, 0], [8, 10, 6]]}
    both = saved(cfg, "both", outputtype=["flux", "energy"], seed=1)
    assert main(["compare", both, saved(cfg, "e", outputtype="energy", seed=2), "-o", "a.png"]) == 0
    assert "absorption: " in capsys.readouterr().out
    for other, option, words in [
        ("e.h5", "fluence", "both files have only: absorption"),
        (saved(cfg, "f", outputtype="fluence"), "fluence", "output_type differs"),
        (saved(cfg, "moved", region=[[2, 0, 0], [10, 10, 6]]), "fluence", "Region differs"),
    ]:
        assert main(["compare", both, other, "--array", option]) == 2
        assert words in capsys.readouterr().err


def test_a_chosen_pair_is_cut_through_its_own_source(cfg):
    cfg |= {"srcpos": [[3.5, 6.5, 1], [3.5, 1.5, 1]], "detdir": [[0, 0, 1, 0]] * 2, "tend": 1e-9}
    result = turbid.simulate(cfg, outputtype="adjoint", sdmap=[[2, 1], [1, 2]], tstep=1e-9)
    assert [result.plot(source=pair).axes[0].get_title() for pair in (1, 2)] == [
        "y = 0.75 mm",
        "y = 3.25 mm",
    ]


def test_without_a_volume_plot_shows_the_detectors(cfg):
    figure = turbid.load(saved(cfg, "out", issave2pt=0)).plot()
    assert [axes.get_title() for axes in figure.axes] == ["Time of flight"]


def test_a_slanted_beam_is_cut_where_it_enters(cfg):
    beam = {"srctype": "planar", "srcparam1": [2, 0, 0], "srcparam2": [0, 2, 0]}
    scene = _scene.Scene(*resolved(cfg, srcpos=[-2.5, 4.5, -4], srcdir=[1, 0, 1], **beam))
    assert tuple(scene.entry_voxel(scene.sources[0])) == (3, 5, 1)


def test_preview_puts_the_optodes_in_place_under_either_origin(cfg):
    simulation = turbid.Simulation(cfg, issrcfrom0=0, srcpos=[4, 5, 2], detpos=[3, 9, 2, 2])
    top_view = simulation.preview().axes[2]
    assert tuple(top_view.lines[1].get_xydata()[0]) == (1.5, 2)
    assert (top_view.patches[0].center, top_view.patches[0].radius) == ((1, 4), 1)


def test_commands_write_pictures_whatever_the_name(cfg):
    name = r"a $\x$ é"
    flat = {"vol": np.ones((1, 12, 8)), "srcpos": [0.5, 6, 0], "detpos": []}
    Path("in.json").write_text(json.dumps(turbid.load(saved(cfg, name, **flat)).input))
    assert main(["plot", name + ".h5"]) == main(["preview", "in.json"]) == 0
    for picture in (name + ".png", "in_preview.png"):
        assert Path(picture).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("plot absent.h5", "absent.h5"),
        ("plot out.h5 --gate 4", "1 to 3"),
        ("plot out.h5 --source 0", "1 to 1"),
        ("plot out.h5 --array flux", "fluence"),
        ("plot out.h5 --decades nan", "--decades"),
        ("plot out.h5 -o out.h5", "png"),
        ("plot out.h5 -o absent/out.png", "cannot write"),
        ("preview out.h5", "out.h5"),
        ("compare out.h5 energy.h5", "output_type differs"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(cfg, tmp_path, capsys, words, message):
    files = {saved(cfg, "out"), saved(cfg, "energy", outputtype="energy")}
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == files


def test_tail_chances_are_students():
    scores = np.array([3, 5, 8, 12.0])
    for freedom in (15, 30):
        exact = 2 * stats.t.sf(scores, freedom)
        # Too large a chance raises no false alarm, and 15 % moves a threshold by 1 % or so.
        ratio = _comparison.tail_chance(scores, freedom) / exact
        assert np.all((ratio >= 1) & (ratio < 1.15))


@pytest.mark.parametrize("with_errors", [(True, True), (False, True), (False, False)])
def test_compare_tells_noise_from_a_hidden_absorber(cfg, capsys, with_errors):
    first = saved(cfg, "a", nphoton=40_000, seed=1, uncertainty=with_errors[0])
    cfg |= {"nphoton": 20_000, "seed": 2, "uncertainty": with_errors[1]}
    assert main(["compare", first, saved(cfg, "b")]) == 0
    assert "agree within noise" in capsys.readouterr().out
    cfg["vol"][3, 6, 3] = 3
    cfg["prop"].append([3, 2, 0, 1.37])
    assert main(["compare", first, saved(cfg, "c")]) == 1
    place = re.search(r"clearest at x (\S+) mm, y (\S+) mm, z (\S+) mm", capsys.readouterr().out)
    # In the absorber, or in its shadow a voxel away.
    assert_allclose(np.array(place.groups(), float), [1.75, 3.25, 1.75], atol=0.5)


def test_compare_recognises_equal_files_and_too_few_photons(cfg, capsys):
    first, second = (saved(cfg, str(seed), seed=seed, nphoton=500) for seed in (1, 2))
    assert main(["compare", first, first]) == 0
    assert "identical" in capsys.readouterr().out
    assert main(["compare", first, second, "-o", "difference.svg"]) == 2
    assert "too noisy to tell" in capsys.readouterr().out
    assert "<svg" in Path("difference.svg").read_text()


@pytest.mark.slow
def test_compare_seldom_raises_a_false_alarm(cfg):
    runs = [
        turbid.simulate(cfg, seed=seed, nphoton=(5e3, 1e5)[seed % 2], uncertainty=True)
        for seed in range(1, 61)
    ]
    noises = [_comparison.stored_noise(run, "fluence") for run in runs]
    alarms = [
        _comparison.compare(runs[a], runs[b], "fluence", known).differs
        for a in range(len(runs))
        for b in range(a)
        for known in ([noises[a], noises[b]], [noises[a]])
    ]
    # 0.1 % is promised. Pairs share runs, so one odd run may account for several alarms.
    assert np.mean(alarms) < 5 * _comparison.FALSE_ALARMS


@pytest.mark.parametrize("picture", ["a.png", "a.pdf", "a.svg", "a.jpg"])
def test_a_plot_replaces_only_another_plot(tmp_path, picture):
    path = tmp_path / picture
    for _ in range(2):
        save(Figure(figsize=(1, 1)), path)
    path.write_bytes(b"a photograph")
    with pytest.raises(turbid.InputError, match="would replace"):
        save(Figure(), path)
    assert path.read_bytes() == b"a photograph"


def test_an_importance_map_shows_one_gate_at_its_detector(cfg):
    cfg |= {"detpos": [[8.5, 1.5, 1, 1]], "tend": 3e-10, "tstep": 1e-10, "nphoton": 100}
    result = turbid.simulate(cfg, importance="detectors", saveimportance=True)
    for gate in (None, 3):
        image = result.plot("importance", gate=gate).axes[0].images[0]
        assert image.get_array().max() == result["importance"][0, (gate or 1) - 1].max()
        assert image.norm(1) == pytest.approx(0.5)


def test_pictures_show_a_true_ball_among_long_voxels_and_number_the_optodes():
    grid = {"Grid": {"Tag": 0, "Size": [20, 20, 10]}}
    simulation = turbid.Simulation(
        {
            "Session": {"Photons": 500},
            "Domain": {"OriginType": 1, "LengthUnit": [1, 1, 2], "Media": [[0.1, 1, 0, 1]] * 2},
            "Shapes": [grid, {"Sphere": {"Tag": 1, "O": [10.5, 10.5, 5], "R": 8}}],
            "Optode": {
                "Snap": True,
                "Source": {"Pos": [10.5, 10.5, 0]},
                "Detector": [[0, 9, 5, 1]],
            },
        }
    )
    for figure in simulation.preview(), simulation.run().plot():
        axes = figure.axes[0]
        outline = np.vstack(axes.collections[0].get_segments())
        assert_allclose(np.hypot(*(outline - [10.5, 10]).T), 8, atol=0.1)
        assert {text.get_text() for text in axes.texts} >= {"S1", "D1"}


def test_layers_are_drawn_at_their_own_depths():
    layers = [{"Thickness": 0.02, "Tag": 1}, {"Thickness": 1.5, "Tag": 2}]
    keys = {"prop": [[0.1, 1, 0, 1]] * 3, "srcpos": [0, 0, 0], "srcdir": [0, 0, 1], "nphoton": 99}
    simulation = turbid.Simulation(layers=layers, **keys)
    interfaces = simulation.preview().axes[0].collections[0].get_segments()
    assert_allclose([line[0, 1] for line in interfaces], [0, 0.02, 1.52])
    result = simulation.run()
    (profile,) = result.plot().axes
    assert_allclose(profile.patches[0].get_data().values, result["fluence"].values.ravel())
    assert_allclose([line.get_xdata()[0] for line in profile.lines], [0, 0.02, 1.52])
