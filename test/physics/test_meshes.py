"""The shape Mesh: its files, its place in the grid, and what is refused."""

import json

import h5py
import numpy as np
import pytest

from physics.bodies import TISSUE, binary_stl, in_air, unit_ball
from physics.judge import assert_identical
from physics.scenes import source

pytestmark = [pytest.mark.native, pytest.mark.fp32]

OCTAHEDRON = unit_ball(0)
CUBE = """# Quadrilaterals, in each way of naming a vertex
o cube
v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1 0.5 0.5 0.5
vn 0 0 1
vt 0 0
f 4 3 2 1
f 5/1 6/1 7/1 8/1
f 1//1 2//1 6//1 5//1
f 2/1/1 3/1/1 7/1/1 6/1/1
f -6 -5 -1 -2
f\t4 1 5 8 # the last
"""


def text_stl(triangles):
    loops = ("".join(f"  vertex {x:e} {y:e} {z:e}\n" for x, y, z in one) for one in triangles)
    facets = (f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops)
    return f"solid vertex\n{''.join(facets)}endsolid\n".encode()


def with_shape(shape):
    return in_air([24, 22, 20], [TISSUE], source([11.2, 10.3, 0.5]), shape)


def with_mesh(lab, name, content, **keys):
    (lab.folder / name).write_bytes(content)
    placed = {"Scale": [10, 9, 8], "Offset": [12, 11, 10]} | keys
    return with_shape({"Mesh": {"File": name, "Tag": 1, **placed}})


def test_both_kinds_of_stl_give_the_solid(lab):
    binary = lab.run(with_mesh(lab, "a.STL", binary_stl(OCTAHEDRON)), 500)
    assert binary["tissue_share"].sum() == pytest.approx(4 / 3 * 10 * 9 * 8, rel=0.02)
    text = text_stl(OCTAHEDRON).replace(b"\n", b"\r\n")
    assert_identical(binary, lab.run(with_mesh(lab, "b.stl", text), 500))


def test_an_obj_cube_on_the_grid_is_a_box(lab):
    cube = lab.run(with_mesh(lab, "cube.obj", CUBE.encode(), Offset=[5, 4, 3]), 500)
    box = with_shape({"Box": {"Tag": 1, "O": [5, 4, 3], "Size": [10, 9, 8]}})
    assert_identical(cube, lab.run(box, 500))


def test_a_result_holds_its_mesh(lab):
    inputs = with_mesh(lab, "a.stl", binary_stl(unit_ball(2)))
    first = lab.run(inputs, 500)
    lab.start(inputs, 500)
    (lab.folder / "a.stl").unlink()
    with h5py.File(lab.folder / "out.h5") as file:
        stored = json.loads(file["input"][()])
    assert_identical(first, lab.run(stored, 500))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.stl", binary_stl(OCTAHEDRON[:-1]), "a hole, one of them at (0, 0.5, 0.5)"),
        ("a.stl", binary_stl(OCTAHEDRON)[:-60], "counts 8 triangles, but it has room for 6"),
        ("a.stl", binary_stl(OCTAHEDRON * np.nan), "triangle 1 has the coordinate"),
        ("a.stl", text_stl(OCTAHEDRON).replace(b".", b","), "line 4: expected a coordinate"),
        ("a.stl", b"", "holds no triangles"),
        ("a.obj", CUBE.replace("f 4 3", "f 9 3").encode(), "line 13: expected the number of"),
        ("a.ply", b"ply", "must end in .stl or .obj"),
    ],
    ids=["hole", "short", "nan", "commas", "empty", "vertex", "format"],
)
def test_a_bad_mesh_is_refused(lab, name, content, message):
    done = lab.start(with_mesh(lab, name, content), 10, check=False)
    assert done.returncode and message in done.stderr
