"""Programs that read ARPA files. They live in a Python of their own, since kenlm needs 3.12."""

import json
import subprocess
import sys
from pathlib import Path

PYTHON = Path(__file__).parents[1] / ".tools/clients/bin/python"


def in_their_python(function):
    """This file is run there, and the arguments and the result travel as JSON."""

    def call(*arguments, **options):
        assert PYTHON.exists(), "`make test` installs the clients."
        given = json.dumps([function.__name__, arguments, options], default=str)
        done = subprocess.run([PYTHON, "-I", __file__], input=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return function if __name__ == "__main__" else call


@in_their_python
def kenlm_scores(file, lines, bos=True, eos=True):
    import kenlm

    model = kenlm.Model(file)
    return [model.score(line, bos, eos) for line in lines]


@in_their_python
def kenlm_order(file):
    import kenlm

    return kenlm.Model(file).order


@in_their_python
def ctc_decode(labels, probabilities, file=None):
    """From a row of probabilities for each frame. With no file there is no language model."""
    import numpy as np
    from pyctcdecode import build_ctcdecoder

    return build_ctcdecoder(labels, file).decode(np.log(probabilities))


if __name__ == "__main__":
    name, arguments, options = json.load(sys.stdin)
    json.dump(globals()[name](*arguments, **options), sys.stdout)
