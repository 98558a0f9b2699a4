import json
import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def program():
    return os.environ["STEPCAST"]


@pytest.fixture
def printed(program):
    """What the program prints as JSON, which the adapters have to agree with."""
    return lambda *words: json.loads(subprocess.check_output([program, *words, "--format", "json"]))
