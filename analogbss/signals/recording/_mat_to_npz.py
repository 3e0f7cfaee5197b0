"""A script: the MATLAB file that it is given goes to standard output as .npz, with the names first."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


def flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays and texts in a variable, with names such as `EEG.data`."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if not key.startswith("__"):
                yield from flattened(f"{name}.{key}".lstrip("."), inner)
    elif isinstance(value, list):  # A cell array, or one field of an array of structs.
        for number, inner in enumerate(value, 1):
            if isinstance(inner, dict | list) or np.size(inner) > 1:
                yield from flattened(f"{name}_{number}", inner)
    elif (array := np.asarray(value)).dtype.kind in "fiubcU":
        yield name, array


if __name__ == "__main__":
    from pymatreader import read_mat

    arrays = dict(flattened("", read_mat(sys.argv[1])))
    np.savez(sys.stdout.buffer, json.dumps(list(arrays)), *arrays.values())
