"""The schema is written from the library's table of keys."""

import json
import runpy


def test_the_schema_is_current(root):
    """If not, run utils/write_schema.py > doc/input.schema.json."""
    written = runpy.run_path(root / "utils" / "write_schema.py")["schema"]()
    assert json.loads((root / "doc" / "input.schema.json").read_text()) == written
