"""Keeps the FAR when two recordings share more than a person, such as a sensor or a trouble.

`terms` has the formula, and `constants` every number in it that was set by hand. What `fit` learns
for it is in `known_conditions`, with the help of `novelty` and `sensors`.
"""
