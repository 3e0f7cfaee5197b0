"""The failures that users are meant to read. Each carries its exit status, and its kind for --json."""


class AnalogBSSError(Exception):
    """The base of every error that the package raises on purpose. The message names the cause and the remedy."""

    exit_status = 1
    kind = "run"


class InputError(AnalogBSSError, ValueError):
    """A design, file or argument that cannot be used as given."""

    exit_status = 2
    kind = "input"


class RunError(AnalogBSSError):
    """A valid job that could not be completed, such as a run that used up its work budget."""


class WriteError(RunError):
    """A result that could not be written."""

    kind = "write"


class SpiceError(AnalogBSSError):
    """ngspice broke, or its result cannot be trusted."""

    exit_status = 3
    kind = "spice"


class SpiceMissingError(SpiceError):
    """ngspice is not installed."""

    kind = "spice-missing"
