"""Bradley-Terry strengths: i beats j with the chance expit(strength i - strength j)."""

import numpy as np
from scipy import special

from harness.stats.grouped import Floats
from harness.stats.inference import Pivot
from harness.stats.jackknife import jackknife_variance

ELO_PER_LOGIT = 400 / np.log(10)
_MOST_STEPS = 200


def strengths(wins: Floats, start: Floats | None = None) -> Floats:
    """The likeliest strengths, given how often each row beat each column.

    Every player also has one drawn game against a player of strength 0, which keeps an unbeaten one finite.
    """
    strength = np.zeros(len(wins)) if start is None else start
    for _ in range(_MOST_STEPS):
        expected = ((wins + wins.T) * _chances(strength)).sum(axis=1) + special.expit(strength)
        step = np.linalg.solve(_information(wins, strength), wins.sum(axis=1) + 0.5 - expected)
        if np.abs(step).max() < 1e-7:
            return np.asarray(strength + step)
        # Newton's full step can overshoot where a chance is near 0 or 1.
        while _log_posterior(wins, strength + step) < _log_posterior(wins, strength) - 1e-9:
            step /= 2
        strength = strength + step
    raise ArithmeticError("the Bradley-Terry fit did not converge")


def centred_strengths(wins_by_cluster: Floats) -> Pivot:
    """Strengths less their mean, from one matrix of wins for each independent cluster of games.

    The variance is the larger of the jackknife's over clusters, which sees that games of one cluster go together,
    and the model's own, which stays wide where every cluster tells the same story.
    """
    wins = wins_by_cluster.sum(axis=0)
    fitted, clusters = strengths(wins), len(wins_by_cluster)
    centring = np.eye(len(wins)) - 1 / len(wins)
    left_out = np.array([strengths(np.maximum(wins - part, 0), fitted) for part in wins_by_cluster])
    by_model = np.diag(centring @ np.linalg.inv(_information(_independent(wins_by_cluster), fitted)) @ centring)
    variance = np.maximum(by_model, jackknife_variance(fitted @ centring, left_out @ centring))
    played = (wins_by_cluster.sum(axis=1) + wins_by_cluster.sum(axis=2) > 0).sum(axis=0)
    return Pivot(fitted @ centring, variance, np.maximum(played - 1.0, 1)).where((played > 1) & (clusters > 1))


def _independent(wins_by_cluster: Floats) -> Floats:
    """The wins that the model's own variance may count as independent.

    If a player never lost or never won, the jackknife cannot see how far its games go together. Two players' games in
    one cluster then count as one.
    """
    wins = wins_by_cluster.sum(axis=0)
    if wins.sum(axis=0).all() and wins.sum(axis=1).all():
        return np.asarray(wins)
    games = wins_by_cluster + wins_by_cluster.transpose(0, 2, 1)
    return np.asarray((wins_by_cluster / np.maximum(games, 1)).sum(axis=0))


def _chances(strength: Floats) -> Floats:
    return np.asarray(special.expit(strength[:, None] - strength))


def _log_posterior(wins: Floats, strength: Floats) -> float:
    draws = special.log_expit(strength) + special.log_expit(-strength)
    return float((wins * special.log_expit(strength[:, None] - strength)).sum() + draws.sum() / 2)


def _information(wins: Floats, strength: Floats) -> Floats:
    chances = _chances(strength)
    shared = (wins + wins.T) * chances * chances.T
    return np.asarray(np.diag(shared.sum(axis=1) + special.expit(strength) * special.expit(-strength)) - shared)
