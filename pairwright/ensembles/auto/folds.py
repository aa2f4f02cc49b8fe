"""Rating `features` on its own training pairs, where they are too few to hold some out."""

import numpy as np

from pairwright.core.pair import Pair, named_classes
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.ensembles.auto.stacking import LEAST_PROBABILITY, logits_of
from pairwright.matchers.base import Matcher

_FOLDS = 5


def out_of_fold_logits(learner: Matcher, pairs: list[Pair], run: Run) -> Floats:
    """Each pair's row comes from a fit without that pair. The folds are stratified."""
    classes = named_classes(pairs) or (0, 1)
    order = sorted(range(len(pairs)), key=lambda row: classes.index(pairs[row].hard_label))
    logits = np.full((len(pairs), len(classes)), np.log(LEAST_PROBABILITY))
    for fold in range(_FOLDS):
        held = order[fold::_FOLDS]
        learner.fit([pair for row, pair in enumerate(pairs) if row not in held], run=run)
        scores = learner.score([pairs[row] for row in held], run=run)
        columns = [classes.index(name) for name in scores.classes]  # A fold may lack a rare class.
        logits[np.ix_(held, columns)] = logits_of(learner, scores)
    return logits
