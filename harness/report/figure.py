"""Charts that a notebook shows with no connection. Altair's own display fetches its scripts from the internet."""

import base64
from collections.abc import Sequence
from typing import Any

import altair as alt
import vl_convert

from harness.report.forest import forest
from harness.report.rows import Row
from harness.report.theme import LIGHT, Spec


class Figure(alt.VConcatChart):
    """An Altair chart that shows itself as a picture, unless another renderer than Altair's default was chosen."""

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        if alt.renderers.active != "default":
            return super()._repr_mimebundle_(*args, **kwargs)
        return {"image/svg+xml": _svg(self.to_dict()), "text/plain": "<forest plot>"}


def forest_chart(rows: Sequence[Row]) -> Figure:
    chart = alt.VConcatChart.from_dict({**forest(rows), "config": LIGHT}, validate=False)
    return Figure(**{name: chart[name] for name in ("vconcat", "config", "description", "spacing", "padding")})


def as_image(spec: Spec) -> str:
    """An HTML image of a chart, in the light theme."""
    picture = base64.b64encode(_svg({**spec, "config": {**spec.get("config", {}), **LIGHT}}).encode()).decode()
    return f'<img alt="chart" style="max-width: 100%" src="data:image/svg+xml;base64,{picture}">'


def _svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
