"""From samples to scores: the steps that `fit`, `verify` and evaluations share."""
