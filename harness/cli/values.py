"""The values of options that have a form of their own: `NAME=VALUE` and `LOW:HIGH`."""

import math

import click


def pair(text: str, option: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign or not name.strip():
        raise click.BadParameter(f"'{text}' must have the form NAME=VALUE.", param_hint=option)
    return name.strip(), value


def bounds(text: str, option: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise click.BadParameter(f"'{text}' must be two numbers, the lower first, as in 0:10.", param_hint=option)
    return low, high
