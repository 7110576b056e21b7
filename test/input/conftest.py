import json

import pytest


@pytest.fixture
def attempt(mcxcl, tmp_path):
    """Validates a document, given as an object, text or bytes, and dumps it."""

    def run(content, *flags, name="in.json", **options):
        if isinstance(content, dict):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return mcxcl("-f", name, *flags, "--dumpjson", **options)

    return run


@pytest.fixture
def resolve(attempt):
    """The resolved document. It must come without a warning."""

    def run(content, *flags, **options):
        done = attempt(content, *flags, **options)
        assert "WARNING" not in done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def refusal(attempt):
    def run(content, *flags, **options):
        done = attempt(content, *flags, check=False, **options)
        assert 0 < done.returncode < 7, done.stdout + done.stderr
        return done.stderr

    return run
