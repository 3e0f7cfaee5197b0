"""A circuit's identified model: the network with its lags and scales, as a JSON file and as a subcircuit."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from analogbss.errors import InputError
from analogbss.files import write_text
from analogbss.learners.columns import as_columns
from analogbss.learners.filters import delay_line
from analogbss.learners.multifeedback import MATRICES, Network, Sizes

if TYPE_CHECKING:
    from PySpice.Spice.Netlist import SubCircuit

MOST_LAGS = 64
MOST_NEURONS = 32
MOST_INPUTS = 8


class _Plain(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Channel(_Plain):
    """A signal as the network sees it: (value − offset) / scale."""

    name: str
    offset: float
    scale: Annotated[float, Field(gt=0)]

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.scale


def lagged(channels: tuple[Channel, ...], inputs: np.ndarray, lags: int) -> np.ndarray:
    """The network's inputs: u(k), u(k−1) … u(k−lags) of each channel in turn, at its offset before k = 0."""
    return np.hstack([delay_line(c.scaled(u), lags + 1) for c, u in zip(channels, inputs.T, strict=True)])


@dataclass(frozen=True, eq=False)
class Model:
    """A recurrent model of a circuit. It is valid only at its own sample rate, and at the levels it was fitted on.

    Attributes:
        sample_rate: Its clock, in Hz.
        inputs: The name, offset and scale of each input.
        output: The same for the output.
        lags: How many past samples of each input it reads.
        network: The multi-feedback-layer network.
    """

    sample_rate: float
    inputs: tuple[Channel, ...]
    output: Channel
    lags: int
    network: Network

    def run(self, inputs: ArrayLike) -> np.ndarray:
        """Compute the model's output from its inputs alone.

        Args:
            inputs: Samples at `sample_rate`, as (time,) or (time, input).

        Returns:
            The output, with one value for each time.
        """
        x = lagged(self.inputs, as_columns(inputs, len(self.inputs), "inputs"), self.lags)
        return self.network.run(x)[:, 0] * self.output.scale + self.output.offset

    def save(self, path: str | Path) -> None:
        """Write the model as a JSON file, which `load` reads back exactly."""
        sizes = asdict(self.network.sizes)
        file = _File(
            format="analogbss-model",
            version=1,
            sample_rate=self.sample_rate,
            inputs=self.inputs,
            output=self.output,
            lags=self.lags,
            layers=_Layers(**{layer: sizes[layer] for layer in "habc"}),
            weights={name: matrix.tolist() for name, matrix in self.network.matrices().items()},
        )
        write_text(Path(path), file.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model from the JSON file that `save` or `analogbss identify` wrote."""
        try:
            file = _File.model_validate_json(Path(path).read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
        except ValidationError as error:
            # A file of another format or version is wrong in many ways; say the one that matters.
            first = min(error.errors(), key=lambda e: e["loc"] not in [("format",), ("version",)])
            where = ".".join(map(str, first["loc"]))
            raise InputError(
                f"{path} is not a model that this version can read. {where + ': ' if where else ''}"
                f"{first['msg'].removeprefix('Value error, ')}. Make it again with `analogbss identify`."
            ) from error
        network = Network.from_matrices(file.sizes, file.weights)
        return cls(file.sample_rate, file.inputs, file.output, file.lags, network)

    def subcircuit(self, name: str = "model") -> "SubCircuit":
        """The model as a SPICE subcircuit with its own clock.

        Its pins are in1 … inN and out, against ground. From t = k / sample_rate, out holds sample k of `run`.
        """
        from analogbss.spice.clocked import ONE, clocked

        sizes, table = self.network.sizes, self.network.table()
        pins = [f"in{n + 1}" for n in range(len(self.inputs))]
        neurons = [f"{layer}{n + 1}" for layer in "abchy" for n in range(getattr(sizes, layer))]
        delays = {f"past_{node}": node for node in neurons[sizes.signals["h"].start :]}
        taps = [f"x{n + 1}_{lag}" for n in range(len(pins)) for lag in range(self.lags + 1)]
        signals = [*neurons, *delays, *taps, ONE]
        sums = {
            node: {signals[s]: row[s] for s in np.flatnonzero(connected)}
            for node, row, connected in zip(neurons, table, sizes.connected, strict=True)
        }
        for n, (pin, channel) in enumerate(zip(pins, self.inputs, strict=True), 1):
            sums[f"x{n}_0"] = {pin: 1 / channel.scale, ONE: -channel.offset / channel.scale}
            delays |= {f"x{n}_{lag + 1}": f"x{n}_{lag}" for lag in range(self.lags)}
        sums["out"] = {"past_y1": self.output.scale, ONE: self.output.offset}
        return clocked(name, [*pins, "out"], 1 / self.sample_rate, sums, neurons[:-1], delays)

    def save_subcircuit(self, path: str | Path, name: str = "model") -> None:
        """Write `subcircuit` to a file that a SPICE deck can include."""
        # As JSON strings, the recording's names cannot break out of their comment.
        pins = [f"* in{n}: {json.dumps(channel.name)}" for n, channel in enumerate(self.inputs, 1)]
        header = [
            f"* A model fitted by analogbss identify, with its own clock of {self.sample_rate:.9g} Hz",
            *pins,
            f"* out: {json.dumps(self.output.name)}",
        ]
        write_text(Path(path), "\n".join([*header, *str(self.subcircuit(name)).splitlines(), ""]))


_Count = Annotated[int, Field(ge=0, le=MOST_NEURONS)]


class _Layers(_Plain):
    h: Annotated[_Count, Field(ge=1)]
    a: _Count
    b: _Count
    c: _Count


class _File(_Plain):
    format: Literal["analogbss-model"]
    version: Literal[1]
    sample_rate: Annotated[float, Field(gt=0)]
    inputs: Annotated[tuple[Channel, ...], Field(min_length=1, max_length=MOST_INPUTS)]
    output: Channel
    lags: Annotated[int, Field(ge=0, le=MOST_LAGS)]
    layers: _Layers
    weights: dict[str, list[list[float]]]

    @property
    def sizes(self) -> Sizes:
        return Sizes(**self.layers.model_dump(), x=len(self.inputs) * (self.lags + 1))

    @model_validator(mode="after")
    def _matrices_fit_the_layers(self) -> Self:
        if odd := sorted(self.weights.keys() ^ MATRICES.keys()):
            raise ValueError(f"weights.{odd[0]} is {'missing' if odd[0] in MATRICES else 'unknown'}")
        sizes = self.sizes
        for name, block in sizes.blocks.items():
            rows, columns = sizes.connected[block].shape
            if list(map(len, self.weights[name])) != [columns] * rows:
                raise ValueError(f"weights.{name} should have {rows} rows of {columns}")
        return self
