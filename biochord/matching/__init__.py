"""Matchers: from plain arrays of features to templates and scores.

Features are rows x dimensions, where rows are repeated looks at the person, such as beats or
frames. All matchers can be stored without pickle. A setting outside its range is an error in `fit`,
which names the values allowed.

These wrap other matchers:

- `CohortNorm`: Z-, T-, S- and adaptive S-norm.
- `Blocks`, `BlockScores`: join named blocks of features, so that a long one does not drown a short
  one.
- `Reduced`: PCA, learned on the background.
- `BestBlocks`: keeps the blocks, such as EEG channels, that best tell the background apart; see
  `chosen_`.
- `Distinctive`: damps the directions that many people share.
- `Encoded`: scores the vectors of an encoder.
- `BioHash`: makes templates revocable.

`CSP` and `HDCA` are estimators for use inside a `Classifier`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
