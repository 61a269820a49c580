"""Bayesian inference of the success probability as a function of the conditions.

Throughout `risk`, a *point* is one value of every condition, and a `matrix` is a
(points, conditions) array as `ConditionSpace.to_matrix` returns it: each range in its own physical
unit, and each choice as an index. `successes` is a Boolean outcome for each row of `matrix`.
"""
