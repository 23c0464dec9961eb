import math

import numpy as np
import pytest
from scipy import stats

from textnb import posterior, posterior_density

EVERYWHERE = (-math.inf, math.inf)


def normal(mean, deviation):
    return lambda x: math.exp(-(((x - mean) / deviation) ** 2) / 2)


def test_one_hypothesis_with_the_probability_of_the_evidence():
    assert posterior(0.2, 0.25, 0.3) == pytest.approx(1 / 6)
    assert posterior(0.2, 0.05, evidence=0.1) == pytest.approx(0.1)


def test_sequences_and_dicts_keep_their_form():
    assert posterior([5 / 8, 3 / 8], np.array([0.8, 0.3])) == pytest.approx([40 / 49, 9 / 49])
    by_name = posterior({"a": 5, "b": 3}, {"b": 0.3, "a": 0.8})
    assert by_name == pytest.approx({"a": 0.8163, "b": 0.1837}, abs=5e-5)


def test_hypotheses_need_not_be_exhaustive_when_the_evidence_is_given():
    assert posterior([0.2, 0.1], [0.25, 0.6], 0.3) == pytest.approx([1 / 6, 0.2])


def test_tiny_figures_do_not_round_to_zero():
    assert posterior([1e-200, 1e-200], [3e-200, 1e-200]) == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.2, 0.25), "probability of the evidence"),
        ((0.9, 0.9, 0.1), "alone give it 0.81"),
        ((0.2, 0.25, 0), "probability 0"),
        ((1.5, 0.25, 0.9), "each prior"),
        (([0.5, 0.5], [0.1]), "2 priors and 1 likelihoods"),
        (([], []), "0 priors"),
        (([0.5, 0.5], 0.1), "one likelihood for each"),
        (([0.5, 0.5], [0, 0]), "impossible"),
        (([0.5, 0.5], [math.nan, 1]), "each likelihood"),
        (({"a": 1}, {"a": 1, "b": 1}), "'b'"),
        (({"a": 1}, [1]), "both as dicts"),
    ],
)
def test_figures_that_do_not_fit_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        posterior(*arguments)


@pytest.mark.parametrize("bounds", [EVERYWHERE, (-1e5, 1e5), (-1e4, math.inf)])
@pytest.mark.parametrize(
    ("prior", "seen"), [((0, 1), (2, 0.5)), ((170, 10), (181, 0.1)), ((5000, 300), (5230, 4))]
)
def test_a_normal_prior_and_likelihood_give_the_known_normal(prior, seen, bounds):
    variance = 1 / (prior[1] ** -2 + seen[1] ** -2)
    mean = variance * (prior[0] / prior[1] ** 2 + seen[0] / seen[1] ** 2)
    known = stats.norm(mean, math.sqrt(variance))
    points = known.ppf([0.01, 0.5, 0.9])
    density = posterior_density(normal(*prior), normal(*seen), bounds)
    assert density(points) == pytest.approx(known.pdf(points), rel=1e-6)


def test_coin_tosses_give_a_beta_that_is_zero_outside_the_bounds():
    density = posterior_density(lambda p: 1, lambda p: p**300 * (1 - p) ** 200, (0, 1))
    assert density(0.6) == pytest.approx(stats.beta(301, 201).pdf(0.6))
    assert density(1.5) == 0


def test_a_prior_may_be_infinite_at_a_bound():
    density = posterior_density(lambda p: (p * (1 - p)) ** -0.5, lambda p: (1 - p) ** 3, (0, 1))
    assert density(0.2) == pytest.approx(stats.beta(0.5, 3.5).pdf(0.2), rel=1e-5)


def test_both_of_two_narrow_peaks_are_found():
    density = posterior_density(
        lambda x: 1, lambda x: normal(-40, 0.05)(x) + normal(70, 0.05)(x), EVERYWHERE
    )
    assert density(70) == pytest.approx(stats.norm(70, 0.05).pdf(70) / 2)


@pytest.mark.parametrize(
    ("likelihood", "bounds", "message"),
    [
        (abs, (1, 0), "low below high"),
        (lambda x: 0, (0, 1), "zero"),
        (math.log, (0, 1), "negative"),
    ],
)
def test_densities_that_cannot_be_normalised_are_refused(likelihood, bounds, message):
    with pytest.raises(ValueError, match=message):
        posterior_density(lambda x: 1, likelihood, bounds)
