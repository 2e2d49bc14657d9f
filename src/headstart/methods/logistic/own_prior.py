"""Read prior means or spreads that the user states, in the units of their own columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from headstart.compute import Array
from headstart.encoding.design import INTERCEPT, Design
from headstart.encoding.schema import Schema
from headstart.errors import did_you_mean, listing, setting_error


def override(learned: Array, given: Any, setting: str, design: Design, schema: Schema) -> Array:
    """Replace learned figures by the user's: one number, a list, or a dict by weight name."""
    if given is None:
        return learned
    terms = design.describe(schema)
    names = terms["feature"].where(terms["level"] == "", terms["feature"] + "=" + terms["level"])
    positions = dict(zip(names, terms.index, strict=True))
    result, units = learned.copy(), design.units(schema)
    if isinstance(given, Mapping):
        for name, value in given.items():
            if name not in positions:
                hint = did_you_mean(str(name), positions) or f" They are {listing(positions)}."
                raise setting_error(setting, f"names {name!r}, which is not a weight.{hint}", name)
            result[:, positions[name]] = _numbers(value, setting, (len(result),))
            result[:, positions[name]] /= units[positions[name]]
        return result
    chosen = terms.index.to_numpy()
    slopes = chosen[design.rule[chosen] != INTERCEPT]
    if np.shape(given)[-1:] == slopes.shape:
        chosen = slopes
    elif np.shape(given)[-1:] not in ((), chosen.shape):
        raise setting_error(
            setting,
            f"has length {np.shape(given)[-1]}, but there are {len(slopes)} weights "
            f"besides any intercept: {listing(names[slopes])}.",
            given,
        )
    result[:, chosen] = _numbers(given, setting, (len(result), len(chosen))) / units[chosen]
    return result


def _numbers(given: Any, setting: str, shape: tuple[int, ...]) -> Array:
    try:
        numbers = np.broadcast_to(np.asarray(given, float), shape)
    except (TypeError, ValueError) as error:
        raise setting_error(
            setting, f"must be numbers of shape {shape}, not {given!r}.", given
        ) from error
    if not np.isfinite(numbers).all():
        raise setting_error(setting, f"must be finite, not {given!r}.", given)
    return numbers
