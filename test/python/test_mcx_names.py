"""What MCX 3.0 added to its inputs and files: a map of pairs, and the names .jdt and .jdb."""

import json
import subprocess
from pathlib import Path

import jdata
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import turbid

TWO_SOURCES = [[3.5, 6.5, 1], [5.5, 7.5, 1]]


def test_sdmap_chooses_and_orders_the_adjoint_jacobians(cfg):
    cfg |= {"srcpos": TWO_SOURCES, "detdir": [[0, 0, 1, 0]] * 2, "tend": 6e-10, "tstep": 6e-10}
    cfg["outputtype"] = "adjoint"
    every = turbid.run(cfg)["jmua"]
    chosen = turbid.run(cfg, sdmap=[[2, 1, 7], [1, 2, 7], [2, 2, 7]], save=True, session="out")
    assert_array_equal(chosen["jmua"], every[..., [2, 1, 3]])
    assert_array_equal(turbid.run(turbid.load("out.h5").input)["jmua"], chosen["jmua"])
    assert_array_equal(turbid.run(cfg, sdmap=[[2, 1]])["jmua"], every[..., [2]])
    for wrong in ([[1, 3]], [[0, 1]], [[1], [2]], "all"):
        with pytest.raises(turbid.InputError, match="SDMap"):
            turbid.run(cfg, sdmap=wrong)


@pytest.mark.parametrize(("form", "ending"), [("jnii", "jdt"), ("bnii", "jdb")])
def test_a_binary_named_mcx_writes_its_files(cfg, binary, form, ending):
    cfg |= {"srcpos": TWO_SOURCES, "issaveseed": 1}
    expected = turbid.mcxlab(cfg, save=True, session="first")
    Path("in.json").write_text(json.dumps(turbid.load("first.h5").input))
    Path("mcx").symlink_to(binary)
    for _ in range(2):  # the second run may replace the first one's files
        words = ["./mcx", "-f", "in.json", "-s", "out", "-F", form, "-D", "M"]
        subprocess.run(words, check=True, capture_output=True)
    names = {path.name for path in Path().glob("out*")}
    assert names == {f"out.{form}", f"out_detp.{ending}", f"out_traj.{ending}"}
    load = jdata.loadb if ending == "jdb" else jdata.loadt
    photons = jdata.decode(load(f"out_detp.{ending}"))["MCXData"]["PhotonData"]
    for name in ("detid", "srcid"):
        assert_array_equal(np.ravel(photons[name]), expected["detp"][name])
    from_file = turbid.run(cfg, outputtype="jacobian", replayfile=f"out_detp.{ending}")["flux"]
    assert_array_equal(
        from_file, turbid.run(cfg, outputtype="jacobian", replayfile="first.h5")["flux"]
    )
