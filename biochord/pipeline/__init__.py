"""From samples to decisions: the steps that `fit`, `verify` and evaluations share.

In the order in which data passes:

1. `front_end` cuts a sample into windows and gets their features. `drift` notices when a user's
   code no longer gives the features that a stored model was fitted on.
2. `cohort` does that for many people, refuses leaks, and chooses who is held out.
3. `pooling` joins several windows into one probe. `scoring` fits matchers, makes templates and
   scores probes. `gallery` holds everyone enrolled.
4. `cross_fitting` scores background people whom the matchers never saw.
5. `calibration` learns from those scores how much of a score is the person.
6. `forgery_detector` tells forged recordings from real ones.
7. `model` holds all that was learned, and compares probes with references.
8. `assessment` gives each comparison its score, the amount taken off it, and a cause.
9. `wording` turns a cause into a `Decision` with words.

Around them, `replay` knows a recording that was presented before, `adaptation` lets a template
follow its person, and `runner` and `cache` run long work.
"""
