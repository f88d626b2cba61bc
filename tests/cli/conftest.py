import json
from dataclasses import dataclass

import numpy as np
import pytest
from file_builders import L_KERNEL, as_integers, blurred_scene
from PIL import Image

from unblur.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, run in a folder of its own that holds the kernel k.txt.

    It is checked against `status`. A string argument is split at spaces, and a path is not.
    """
    monkeypatch.chdir(tmp_path)
    np.savetxt("k.txt", L_KERNEL)

    def run(*arguments, status=0):
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
        with pytest.raises(SystemExit) as stop:
            main(words)
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def photo(tmp_path):
    """Saves an 8-bit picture blurred by k.txt, and returns the sharp one on a 0..255 scale."""

    def photo(name, **options):
        blurred, sharp = blurred_scene(**options)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(as_integers(blurred)).save(tmp_path / name)
        return 255 * sharp

    return photo
