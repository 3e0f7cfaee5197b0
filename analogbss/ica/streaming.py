"""A separator that learns as samples arrive, with scikit-learn's habits."""

from typing import Any, Self

import numpy as np

from analogbss.arguments import converted
from analogbss.errors import InputError
from analogbss.ica import rules
from analogbss.ica.online import Bare, Guided
from analogbss.ica.samples import as_matrix
from analogbss.schema import suggest
from analogbss.signals.waves import Floats

HIGHEST_GAIN = 0.1
_PARAMETERS = ("rule", "gain", "f", "g")


class StreamingSeparator:
    """A separator that learns as samples arrive, with the interface of a scikit-learn transformer.

    It takes arrays (time, channel) in one causal pass. The result is the same however they are cut into chunks.
    Unless `f` or `g` is given, the inputs are centred and scaled, each output gets a shape that suits it, and each
    output has the size that its source has in the inputs. With either, the rule runs just as it is written.

    Args:
        rule: A shipped separating rule, or the path of a rule file.
        gain: The learning rate times the sample period, ηT, up to 0.1. By default it rises while the mixing moves
            and falls while it rests; with `f` or `g` it is 0.001.
        f: The shape f, as in a design file.
        g: The shape g, as in a design file.
    """

    def __init__(self, rule: str = rules.DEFAULT_RULE, gain: float | None = None, f: Any = None, g: Any = None) -> None:
        self.rule, self.gain, self.f, self.g = rule, gain, f, g

    def fit(self, X: Any, y: None = None) -> Self:
        """Forget what was learnt, and learn from X."""
        if not len(samples := _samples(X)):
            raise InputError("There are no samples to learn from.")
        vars(self).pop("state_", None)
        return self.partial_fit(samples)

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Go on learning from the next samples X."""
        self.process(X)
        return self

    def process(self, X: Any) -> Floats:
        """Learn from the next samples, and separate them as they come.

        Args:
            X: The samples, as (time, channel).

        Returns:
            The outputs as (time, output), each from the weights that held at its own time.
        """
        samples = self._checked(X)
        if not hasattr(self, "state_"):
            self.state_ = self._started(samples.shape[1])
        return self.state_.process(samples)

    def transform(self, X: Any) -> Floats:
        """Apply the present weights, and learn nothing."""
        return (self._checked(X) - self.mean_) @ self.components_.T

    def fit_transform(self, X: Any, y: None = None) -> Floats:
        """Learn afresh from X, and then apply the final weights to all of it."""
        return self.fit(X).transform(X)

    def inverse_transform(self, Y: Any) -> Floats:
        """Mix outputs Y (time, output) back into channels."""
        return self._checked(Y) @ self.mixing_.T + self.mean_

    @property
    def components_(self) -> Floats:
        """The present unmixing matrix, as (output, channel)."""
        return (self._state.transfer() * self._state.levels).T

    @property
    def mixing_(self) -> Floats:
        """The inverse of `components_`, as (channel, output)."""
        return np.linalg.inv(self.components_)

    @property
    def mean_(self) -> Floats:
        """The running mean of each channel."""
        return self._state.mean.copy()

    @property
    def gain_(self) -> float:
        """The gain ηT that is now in force."""
        return self._state.gain

    @property
    def n_features_in_(self) -> int:
        """The number of channels."""
        return len(self._state.mean)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in _PARAMETERS:
                raise InputError(f"{name!r} is not a parameter. {suggest(name, _PARAMETERS)}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # Only scikit-learn asks.

        return Tags(None, TargetTags(required=False), TransformerTags())

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"StreamingSeparator({', '.join(given)})"

    @property
    def _state(self) -> Bare:
        if not hasattr(self, "state_"):
            raise NotFittedError("The separator has seen no samples. Call fit or partial_fit first.")
        return self.state_

    def _checked(self, values: Any) -> Floats:
        samples = _samples(values)
        if hasattr(self, "state_") and samples.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {samples.shape[1]} features, but StreamingSeparator is expecting {self.n_features_in_} "
                f"features as input. Give as many channels as before, not {samples.shape[1]} channels."
            )
        return samples

    def _started(self, n: int) -> Bare:
        if n < 2:
            raise InputError(
                "Separating needs 2 channels or more, as the columns of an array (time, channel); here n_features = 1."
            )
        gain = converted("gain", self.gain, float, type(None))
        if gain is not None and not 0 < gain <= HIGHEST_GAIN:
            raise InputError(f"The gain ηT is {gain:g}. Choose one above 0 and up to {HIGHEST_GAIN}, such as 0.001.")
        if self.f is None and self.g is None:
            return Guided(self.rule, n, gain)
        return Bare(rules.bare(self.rule, n, self.f, self.g), gain or 1e-3)


def _samples(values: Any) -> Floats:
    """As `as_matrix`, with refusals in the words by which scikit-learn knows them."""
    if hasattr(values, "toarray"):
        raise InputError("A sparse array is not supported. Pass its toarray().")
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array  # Anything but a number is a TypeError.
    except ValueError:
        return as_matrix(values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real samples.")
    if array.ndim == 1:
        raise InputError(f"The samples have the shape {array.shape}. Reshape your data to (time, channel).")
    if array.ndim == 2 and not array.shape[1]:
        raise InputError(f"The samples have 0 feature(s) (shape={array.shape}) while a minimum of 2 is required.")
    try:
        return as_matrix(array)
    except InputError as error:
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise InputError(f"The samples hold NaN. {error}") from None
        raise


class NotFittedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr(separator, "components_")` answers as in scikit-learn."""
