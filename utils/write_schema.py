#!/usr/bin/env python3
"""Prints doc/input.schema.json: the library's table of keys, and the shapes of compound keys.

utils/write_schema.py > doc/input.schema.json
"""

import ctypes
import json
from typing import Any

from turbid._library import library

Rule = dict[str, Any]

NUMBER: Rule = {"type": "number"}
NOT_NEGATIVE: Rule = {"type": "number", "minimum": 0}
POSITIVE: Rule = {"type": "number", "exclusiveMinimum": 0}
INDEX: Rule = {"type": "number", "minimum": 0.001, "maximum": 1000}
INTEGER: Rule = {"type": "integer"}
COUNT: Rule = {"type": "integer", "minimum": 0}
TEXT: Rule = {"type": "string"}
POINT, DIRECTION, ARRAY = ({"$ref": f"#/$defs/{name}"} for name in ("point", "direction", "array"))


def list_of(item: Rule, least: int, most: int | None = None) -> Rule:
    return {"type": "array", "items": item, "minItems": least} | (
        {"maxItems": most} if most else {}
    )


def any_of(*rules: Rule) -> Rule:
    return {"anyOf": list(rules)}


def one_or_many(rule: Rule) -> Rule:
    return any_of(rule, list_of(rule, 1))


def record(properties: Rule, *required: str) -> Rule:
    return {
        "type": "object",
        "properties": properties,
        "patternProperties": {r"^(_|Help$|[Nn]ame$|\$schema$)": True},
        "additionalProperties": False,
    } | ({"required": list(required)} if required else {})


def having(key: str, rule: Rule) -> Rule:
    return {"required": [key], "properties": {key: rule}}


def rows(least: int, most: int, **columns: Rule) -> Rule:
    listed = list_of(NUMBER, len(columns), len(columns)) | {"prefixItems": list(columns.values())}
    return list_of(any_of(record(columns, *columns), listed), least, most)


TAG = COUNT | {"maximum": 65535, "default": 0}


def solid(**keys: Rule) -> Rule:
    return record({"Tag": TAG, **keys}, *keys)


SHAPES = {
    "Name": TEXT,
    "Origin": POINT,
    "Grid": solid(Size=list_of(INTEGER | {"minimum": 1}, 3, 3)),
    "Box": solid(O=POINT, Size=list_of(NOT_NEGATIVE, 3, 3)),
    "Subgrid": solid(O=list_of(INTEGER, 3, 3), Size=list_of(COUNT, 3, 3)),
    "Sphere": solid(O=POINT, R=NOT_NEGATIVE),
    "Cylinder": solid(C0=POINT, C1=POINT, R=NOT_NEGATIVE),
    **{f"{axis}Layers": one_or_many(POINT) for axis in "XYZ"},
    **{f"{axis}Slabs": solid(Bound=one_or_many(list_of(NUMBER, 2, 2))) for axis in "XYZ"},
    "UpperSpace": solid(Coef=list_of(NUMBER, 4, 4)),
    "Mesh": record(
        {
            "Tag": TAG,
            "File": TEXT | {"description": "A closed surface, as .stl or .obj."},
            "Triangles": any_of(list_of(list_of(POINT, 3, 3), 1), ARRAY),
            "Scale": any_of(NUMBER, POINT),
            "Offset": POINT,
        }
    )
    | {"oneOf": [{"required": ["File"]}, {"required": ["Triangles"]}]},
}
DETECTOR = {
    "Pos": POINT,
    "R": NUMBER | {"description": "The radius in voxels; a negative one excludes."},
    "Dir": DIRECTION | {"description": "Into the tissue."},
    "NA": NOT_NEGATIVE | {"maximum": 5, "description": "The numerical aperture; 0 accepts all."},
}
LAYER = {
    "Thickness": any_of(POSITIVE, {"const": "_Inf_"}) | {"description": "In mm."},
    "Tag": COUNT | {"minimum": 1, "maximum": 65535},
}
PATTERN = dict.fromkeys(("Nx", "Ny", "Nz"), INTEGER) | {
    "Data": any_of(list_of(NUMBER, 1), TEXT, ARRAY)
}
FRACTION = NOT_NEGATIVE | {"maximum": 1}
COSINE = NUMBER | {"minimum": -1, "maximum": 1}
FOUR_NUMBERS = list_of(NUMBER, 4, 4) | {"prefixItems": [NOT_NEGATIVE, NOT_NEGATIVE, COSINE, INDEX]}
WAVELENGTH = NUMBER | {"minimum": 100}
SPECTRUM = any_of(
    record({"a": NUMBER, "b": NUMBER, "Reference": WAVELENGTH | {"default": 500}}, "a", "b"),
    list_of(list_of(NUMBER, 2, 2), 1),
) | {"description": "a (wavelength / Reference)^-b, or a list of [nm, value]."}
PROPERTIES = {
    name: any_of(rule, {"$ref": "#/$defs/spectrum"})
    for name, rule in {
        "mua": NOT_NEGATIVE,
        "mus": NOT_NEGATIVE,
        "g": COSINE,
        "n": INDEX,
        "musp": NOT_NEGATIVE,
    }.items()
}
PHASES = {
    "table": {"Angle": list_of(NOT_NEGATIVE, 2), "p": list_of(NOT_NEGATIVE, 2)},
    "tthg": {"Weight": FRACTION, "g1": COSINE, "g2": COSINE},
    "gegenbauer": {"alpha": NUMBER, "g": COSINE},
}
FLUOROPHORE = {
    "mua": PROPERTIES["mua"],
    "Yield": FRACTION,
    "Lifetime": NOT_NEGATIVE | {"description": "In s."},
    "Wavelength": WAVELENGTH | {"description": "Of the emission, in nm."},
}
MAKE_UP = ("Blood", "Saturation", "Water", "Fat", "Melanin")
MEDIUM = record(
    {
        **PROPERTIES,
        "Phase": any_of(
            *(
                record({"Type": {"const": name}, **keys}, "Type", *keys)
                for name, keys in PHASES.items()
            )
        ),
        **dict.fromkeys(MAKE_UP, FRACTION),
        "Fluorophore": record(FLUOROPHORE, *FLUOROPHORE),
        "Emission": any_of(record(PROPERTIES), {"const": "same"}),
    },
    "n",
) | {
    "allOf": [
        any_of(*({"required": [name]} for name in names))
        for names in (("mua", *MAKE_UP), ("mus", "musp"), ("g", "Phase"))
    ]
}
BINS = any_of(NUMBER, list_of(NUMBER, 1, 3), {"type": "boolean"})
TALLY_TYPE: Rule = {
    "enum": [
        *("reflectance", "transmittance", "camera", "fiber", "absorption", "fluence"),
        *("moments", "frequency", "correlation"),
    ]
}
TALLY = {
    "Type": TALLY_TYPE,
    "Name": TEXT | {"pattern": "^[A-Za-z][A-Za-z0-9_]{0,47}$"},
    "Pos": POINT,
    "Dir": POINT | {"description": "Into the tissue; the way that a camera or a fibre looks."},
    "XDir": POINT,
    **dict.fromkeys(
        ("Radius", "X", "Y", "Depth"), BINS | {"description": "[start, end, bins] in mm."}
    ),
    "Angle": BINS | {"description": "[start, end, bins] in degrees."},
    "Time": BINS | {"description": "[start, end, bins] in s, or true for the gates."},
    "SpatialFrequencies": one_or_many(NUMBER) | {"description": "In cycles/mm."},
    "Pixels": any_of(COUNT, list_of(COUNT, 1, 2)),
    "Field": any_of(POSITIVE, list_of(POSITIVE, 1, 2)) | {"description": "In mm."},
    "Focus": POSITIVE | {"description": "From the lens to the focal plane, in mm."},
    "NA": POSITIVE | {"maximum": 5},
    "Frequencies": one_or_many(NOT_NEGATIVE) | {"description": "In Hz."},
    "Delays": one_or_many(NOT_NEGATIVE) | {"description": "In s."},
    "Brownian": one_or_many(NOT_NEGATIVE) | {"description": "In mm^2/s, for each label from 1."},
}
MATRIX = list_of(list_of(NUMBER, 4, 4), 3, 4)
FORM_CODE = COUNT | {"maximum": 5, "default": 1}
EDGE = any_of(POSITIVE, list_of(POSITIVE, 1, 3))
PLACED = any_of({"required": ["Pos"]}, having("Type", {"const": "map"}))
SWITCH: Rule = {"enum": [False, True, 0, 1]}
PROBE = {
    "File": TEXT | {"description": "A SNIRF file."},
    "Recording": COUNT | {"minimum": 1, "description": "Which /nirs group, if it has several."},
    "Sources": one_or_many(POINT),
    "Detectors": one_or_many(POINT),
    "Unit": {"enum": ["mm", "cm", "m", "um"]},
    "Transform": MATRIX | {"description": "From the probe's frame to the volume's, in mm."},
    "Tolerance": POSITIVE | {"default": 10, "description": "Off the surface, in mm."},
    "R": POSITIVE | {"default": 1.5, "description": "The detectors' radius in mm."},
    "NA": DETECTOR["NA"],
}
SENSITIVITY = {
    "Channels": one_or_many(list_of(NUMBER, 2, 3)) | {"description": "Source, detector, nm."},
    "MaxSeparation": POSITIVE | {"description": "In mm."},
    "Media": {"type": ["object", "array"], "description": "A table for each wavelength."},
    **dict.fromkeys(("Scattering", "Gates", "MeanTime"), SWITCH),
}

# What a key's row does not say.
DETAILS: dict[str, Rule] = {
    "Session.BCFlags": {"pattern": "^([_armcARMC]{0,6}|[_armcARMC]{6}[01_]{1,6})$"},
    "Session.DoPartialPath": {"not": {"const": 2}},
    "Session.Repeat": {"not": {"const": 0}},
    "Session.Region": list_of(list_of(COUNT, 3, 3), 2, 2),
    "Session.Binning": any_of(COUNT, list_of(COUNT, 3, 3)),
    "Session.Tallies": list_of(any_of(TALLY_TYPE, record(TALLY, "Type")), 0, 64),
    "Session.Sensitivity": any_of(SWITCH, record(SENSITIVITY)),
    "Session.Replay.Seeds": ARRAY,
    "Session.Devices": {"type": ["string", "integer"]},
    "Session.Shard": {"pattern": "^[0-9]+/[0-9]+$"},
    "Forward.T1": {"type": ["number", "string"], "pattern": "^_Inf_$"},
    "Domain.Media": list_of(any_of(MEDIUM, FOUR_NUMBERS), 1, 65536),
    "Domain.Cases": any_of(list_of(list_of(FOUR_NUMBERS, 1), 1), ARRAY),
    "Domain.LengthUnit": {"type": ["number", "array"], "items": POSITIVE, "maxItems": 3},
    "Domain.Layers": one_or_many(record(LAYER, *LAYER)),
    "Domain.Dim": list_of(COUNT, 3, 3),
    "Domain.Affine": MATRIX,
    "Domain.NIfTI": record(
        {
            "SFormCode": FORM_CODE,
            "QFormCode": FORM_CODE,
            "QForm": MATRIX,
            "Unit": {"enum": ["m", "mm", "um"]},
        }
    ),
    "Domain.MieScatter": rows(
        0, 1000, mua=NOT_NEGATIVE, radius=POSITIVE, rho=NOT_NEGATIVE, nsph=INDEX, nmed=INDEX
    ),
    **{f"Domain.{name}": EDGE for name in ("Step", "VoxelSize", "Dx", "Dy", "Dz")},
    "Optode": any_of({"required": ["Probe"]}, having("Source", PLACED)),
    "Optode.Source.Pos": one_or_many(list_of(NUMBER, 3, 4)),
    "Optode.Source.Dir": one_or_many(DIRECTION),
    "Optode.Source.Param1": one_or_many(list_of(NUMBER, 0, 4)),
    "Optode.Source.Param2": one_or_many(list_of(NUMBER, 0, 4)),
    "Optode.Source.Pattern": any_of(record(PATTERN, "Data"), ARRAY, TEXT, {"type": "array"}),
    **{f"Optode.Source.{name}": one_or_many(NOT_NEGATIVE) for name in ("Radius", "NA", "Length")},
    "Optode.Source.HalfAngle": one_or_many(NUMBER | {"minimum": 2, "exclusiveMaximum": 90}),
    "Optode.Source.Size": one_or_many(list_of(POSITIVE, 2, 3)),
    "Optode.Source.IQUV": list_of(NUMBER, 4, 4),
    "Optode.Detector": list_of(
        any_of(record(DETECTOR, "Pos", "R"), list_of(NUMBER, 4, 4)), 0, 65535
    ),
    "Optode.Probe": any_of(TEXT, record(PROBE)),
    "Optode.SDMap": list_of(list_of(NUMBER, 2), 0),
    "Shapes": any_of(list_of(record(SHAPES), 0, 1000000), ARRAY),
}
MEDIA_CODES = [1, 2, 4, *range(96, 105)]
ELEMENTS = [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)]


def input_keys() -> dict[str, Rule]:
    text = library().turbid_input_keys()
    try:
        return {key["path"]: key for key in json.loads(ctypes.string_at(text))}
    finally:
        library().turbid_text_free(text)


def rule_of(key: Rule) -> Rule:
    bounds = {name: key[name] for name in ("minimum", "maximum") if name in key}
    kind, letters = key["type"], key.get("letters", "")
    if kind in ("switch", "level"):
        return {"enum": [False, True, *range(key.get("maximum", 1) + 1)]}
    if kind == "choice":
        codes = (
            MEDIA_CODES
            if key["path"] == "Domain.MediaFormat"
            else range(key.get("maximum", -1) + 1)
        )
        choice = {"enum": [*key["choices"], *codes]}
        return one_or_many(choice) if key["path"] == "Session.OutputType" else choice
    plain = {
        "integer": INTEGER | bounds,
        "real": NUMBER | bounds,
        "reals": list_of(NUMBER | bounds, 0),
        "letters": any_of(
            COUNT | {"maximum": 2 ** len(letters) - 1},
            TEXT | {"pattern": f"^[{letters}{letters.lower()}]*$"},
        ),
        "text": TEXT,
        "section": record({}),
        "compound": {},
    }
    return plain[kind]


def schema() -> Rule:
    keys = input_keys()
    focal_length = any_of(NUMBER, {"enum": ["_NaN_", "_Inf_", "-_Inf_"]})
    whole = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Written by utils/write_schema.py.",
        "title": "Turbid input",
        "description": "A document in its plain spelling. The reader forgives more, and also "
        "checks the keys against each other.",
        **record({}, "Domain", "Optode"),
        **any_of(
            having("Domain", any_of({"required": ["Media"]}, {"required": ["Cases"]})),
            having("Session", having("Sensitivity", {"type": "object", "required": ["Media"]})),
        ),
    }
    rules: dict[str, Rule] = {"": whole}
    for path, key in keys.items():
        home, _, name = path.rpartition(".")
        # Stating DoSpecular also sets SpecularOnSurface, so an editor must not fill it in.
        has_default = "default" in key and path != "Session.DoSpecular"
        default = {"default": key["default"]} if has_default else {}
        rule = {"description": key["help"] + "."} | rule_of(key) | default | DETAILS.get(path, {})
        rules[path] = rules[home]["properties"][name] = rule
    array = {
        "description": "A JData array.",
        "type": "object",
        "required": ["_ArrayType_", "_ArraySize_"],
        "properties": {
            "_ArrayType_": {"enum": [*ELEMENTS, "half", "single", "double"]},
            "_ArraySize_": any_of(COUNT, list_of(COUNT, 1, 8)),
            "_ArrayOrder_": {"enum": ["r", "row", "c", "col", "column", "f"]},
            "_ArrayData_": {"type": ["array", "string"]},
            "_ArrayZipType_": {"enum": keys["Session.Compression"]["choices"]},
            "_ArrayZipData_": TEXT,
        },
        **any_of({"required": ["_ArrayData_"]}, {"required": ["_ArrayZipType_", "_ArrayZipData_"]}),
    }
    direction = {
        "type": "array",
        "prefixItems": [*[NUMBER] * 3, focal_length],
        "minItems": 3,
        "maxItems": 4,
    }
    return whole | {
        "$defs": {
            "point": list_of(NUMBER, 3, 3),
            "direction": direction,
            "array": array,
            "spectrum": SPECTRUM,
        }
    }


def layout(value: Any, indent: str = "") -> str:
    """JSON with each short value on one line."""
    line, deeper = json.dumps(value), indent + "  "
    if len(indent + line) <= 120 or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        parts = [f"{json.dumps(name)}: {layout(item, deeper)}" for name, item in value.items()]
    else:
        parts = [layout(item, deeper) for item in value]
    return f"{line[0]}\n{deeper}" + f",\n{deeper}".join(parts) + f"\n{indent}{line[-1]}"


if __name__ == "__main__":
    print(layout(schema()))
