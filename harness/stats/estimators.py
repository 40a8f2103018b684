"""The estimator behind each claim, for a difference of two arms and for one arm's mean. See docs/methods.md."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from harness.stats.arms import Arm, Scale, clustered, pseudo_weight
from harness.stats.grouped import Floats, Mask, ratio
from harness.stats.inference import Inference, Pivot, Span
from harness.stats.permutation import MAX_SCORES, permute

Claim = Literal["items", "population", "prompts"]
Method = Literal["default", "welch", "paired", "permutation"]

_ONE_ITEM = "one item cannot speak for items like it"
_ONE_PROMPT = "there are no paraphrases to speak for prompts like this"
_NO_VARIATION = "the scores do not vary, which only the default method can handle"


@dataclass(frozen=True)
class Estimates:
    """One estimate a group, and the range that its quantity can take. `reason` is empty unless there is no interval."""

    value: Floats
    inference: Inference
    method: NDArray[np.object_]
    reason: NDArray[np.object_]
    limits: Scale

    def interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = self.inference.interval(level)
        low = np.where(low < self.limits.low, self.limits.low, low)
        high = np.where(high > self.limits.high, self.limits.high, high)
        return self.stated(low), self.stated(high)

    def stated(self, figures: Floats) -> Floats:
        """`figures`, withheld where there is no interval."""
        return np.where(self.reason == "", figures, np.nan)


@dataclass(frozen=True)
class Difference:
    """Arm a minus arm b. In the groups that are `paired`, the two arms have the same cells."""

    a: Arm
    b: Arm
    scale: Scale
    paired: Mask

    @property
    def delta(self) -> Floats:
        return self.a.mean - self.b.mean

    @property
    def effect_size(self) -> Floats:
        """Cohen's d: the delta over the root mean of the arms' variances. NaN where the scores do not vary."""
        return ratio(self.delta, np.sqrt((self.a.spread + self.b.spread) / 2))

    @property
    def unreplicated(self) -> Mask:
        """Where each of several items has one bounded score an arm, so that only the pairs can tell the noise."""
        once = (self.a.n == self.a.cells) & (self.b.n == self.b.cells)
        return once & self.paired & self.scale.bounded & (self.a.cells > 1)

    def estimate(
        self, claim: Claim = "items", method: Method = "default", level: float = 0.95, seed: int = 0
    ) -> Estimates:
        a, b = self.a, self.b
        reasons = [
            ((a.n == 0) | (b.n == 0), "an arm has no scores"),
            ((a.n == 1) & (b.n == 1), "one score in each arm cannot tell a difference from noise"),
            ((np.minimum(a.n, b.n) == 1) & ~self.scale.bounded, "with no scale, each arm needs at least two scores"),
        ]
        if claim == "population" or method == "paired":
            reasons.append((np.minimum(a.items, b.items) < 2, _ONE_ITEM))
        if method in ("paired", "permutation"):
            reasons.append((~self.paired, "the arms share no items to pair"))

        inference: Inference
        if method == "default":
            inference, names = self._default(claim)
            if claim == "prompts":
                reasons.append((np.isnan(inference.parts[-1].variance), _ONE_PROMPT))
        elif method == "permutation":
            names = _first([], "permutation within items", a.groups)
            inference = permute(a, b, self.paired & (a.n > 0), seed)
            low, high = inference.interval(level)
            reasons += [
                (a.n + b.n > MAX_SCORES, f"the permutation test takes at most {MAX_SCORES:,} scores"),
                (np.isinf(high - low), "there are too few scores for any permutation test to reach this level"),
                (low == high, _NO_VARIATION),
            ]
        else:
            inference = self.over_items() if method == "paired" else a.stratified().minus(b.stratified())
            stratified = (a.cells > 1) & (a.n + b.n > a.cells + b.cells) & (method == "welch")
            plain = "paired t" if method == "paired" else "Welch"
            names = _first([(stratified, "Welch stratified by item")], plain, a.groups)
            reasons += [
                (np.isnan(inference.variance), "Welch's test needs two scores in each arm"),
                (inference.variance <= 1e-24 * (a.mean**2 + b.mean**2), _NO_VARIATION),
            ]
        limits = Scale(-self.scale.width, self.scale.width)
        return Estimates(self.delta, inference, names, _first(reasons, "", a.groups), limits)

    def over_items(self, cells_as_items: bool = False) -> Pivot:
        """The paired t on item means, or Welch's where the arms have different items."""
        a, b = self.a, self.b
        in_a, in_b = self.paired[a.cell_group], self.paired[b.cell_group]
        differences = a.cell_mean[in_a] - b.cell_mean[in_b]
        item = np.arange(len(differences)) if cells_as_items else a.cell_item[in_a]
        pairs = clustered(differences, a.cell_weight[in_a], a.cell_group[in_a], item, a.groups)
        return pairs if self.paired.all() else pairs.where(self.paired, a.over_items().minus(b.over_items()))

    def _default(self, claim: Claim) -> tuple[Span, NDArray[np.object_]]:
        # One weight for both arms pulls them towards the middle alike.
        weight = np.maximum(*(pseudo_weight(arm.effective_n, arm.scatter(self.scale)) for arm in (self.a, self.b)))
        arms = self.a.adjusted(self.scale, weight), self.b.adjusted(self.scale, weight)
        on_items = arms[0].minus(arms[1])
        if self.unreplicated.any():
            pairs = adjusted_pairs(self.over_items(cells_as_items=True), self.scale.width)
            on_items = pairs.where(self.unreplicated, on_items)
        names = _first([(self.unreplicated, "adjusted paired t")], "adjusted Welch", self.a.groups)
        if claim == "items":
            return Span(self.delta, (on_items,)), names
        if claim == "population":
            return Span(self.delta, (on_items, self.over_items())), names + ", widened over items"
        a, b = self.a.over_paraphrases(), self.b.over_paraphrases()
        varies_a, varies_b = ~np.isnan(a.variance), ~np.isnan(b.variance)
        prompts = a.where(varies_a, arms[0]).minus(b.where(varies_b, arms[1])).where(varies_a | varies_b)
        # Satterthwaite's degrees of freedom are too generous for a handful of paraphrases.
        prompts = replace(prompts, df=np.minimum(np.where(varies_a, a.df, np.inf), np.where(varies_b, b.df, np.inf)))
        return Span(self.delta, (on_items, prompts)), names + ", widened over paraphrases"


def adjusted_pairs(pairs: Pivot, width: Floats) -> Pivot:
    """A paired t with two more items of half weight: the largest possible difference in each direction."""
    items = pairs.df + 1
    centre = pairs.centre * items / (items + 1)
    squares = pairs.variance * items * (items - 1) + items * (pairs.centre - centre) ** 2 + width**2 + centre**2
    return Pivot(centre, squares / (items * (items + 1)), items)


def estimate_mean(arm: Arm, scale: Scale, claim: Claim = "items") -> Estimates:
    """Each group's mean, by the default method."""
    parts, name = [arm.adjusted(scale)], "adjusted t"
    reasons = [(arm.n == 0, "there are no scores"), (arm.n == 1, "one score says nothing of the noise")]
    if claim != "items":
        over_items = claim == "population"
        parts.append(arm.over_items() if over_items else arm.over_paraphrases())
        name += ", widened over items" if over_items else ", widened over paraphrases"
        reasons.append((np.isnan(parts[-1].variance), _ONE_ITEM if over_items else _ONE_PROMPT))
    limits = Scale(np.where(arm.working_scale(scale).low == 0, 0, scale.low), scale.high)
    names = _first([], name, arm.groups)
    return Estimates(arm.mean, Span(arm.mean, tuple(parts)), names, _first(reasons, "", arm.groups), limits)


def _first(cases: list[tuple[Mask, str]], otherwise: str, groups: int) -> NDArray[np.object_]:
    """For each group, the text of the first case that holds."""
    texts = np.full(groups, otherwise, dtype=object)
    for holds, text in reversed(cases):
        texts[holds] = text
    return texts
