"""From the `rule` of a `[network]` table to its network. Importing a network's file registers its name."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from analogbss.errors import InputError
from analogbss.networks import hopfield, hybrid, layered, pooling, rules  # noqa: F401
from analogbss.networks.base import RULES, Network
from analogbss.networks.separator import Separator
from analogbss.schema import KeyProblem, plain_keys, plain_word, suggest


def network_of(value: Any) -> Network:
    if isinstance(value, Network):
        return value
    known = [*RULES, *_shipped()]
    if not isinstance(value, Mapping):
        raise InputError(f"must be a table, with a rule: one of {', '.join(known)}.")
    table = plain_keys(value)
    if "rule" not in table:
        raise KeyProblem("rule", f"is missing. Choose from {', '.join(known)}.")
    if rules.is_rule_file(table["rule"]):
        try:
            return _over(rules.keys_of(Path(table["rule"])), table | {"rule": str(table["rule"])})
        except KeyProblem:
            raise
        except InputError as error:
            raise KeyProblem("rule", str(error)) from None
    name = plain_word(table["rule"])
    if name not in known:
        raise KeyProblem("rule", f"{table['rule']!r} is unknown. {suggest(name, known)}")
    table["rule"] = name
    return RULES[name].model_validate(table) if name in RULES else _over(_shipped()[name], table)


@functools.cache
def _shipped() -> dict[str, dict[str, Any]]:
    return {name: rules.keys_of(rules.shipped(name)) for name in rules.names()}


def _over(filed: Mapping[str, Any], own: dict[str, Any]) -> Separator:
    """The design's own keys over those of a rule file. Only its own count as given, so that it can change its rule."""
    if "equations" in own:
        raise KeyProblem("equations", f'would replace those of {own["rule"]}. Set rule = "custom", or remove them.')
    table = {**filed, **own}
    if all(isinstance(each.get("parameters"), Mapping) for each in (filed, own)):
        spelt = {name.lower(): name for name in filed["parameters"]}
        table["parameters"] = filed["parameters"] | {spelt.get(k.lower(), k): v for k, v in own["parameters"].items()}
    network = Separator.model_validate(table)
    network.model_fields_set.intersection_update(own)
    return network


AnyNetwork = Annotated[SerializeAsAny[Network], BeforeValidator(network_of)]
