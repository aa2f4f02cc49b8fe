"""From a pool of pairs to a student: buying labels, active learning and training."""
