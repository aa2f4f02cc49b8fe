import pairwright


class LastWord(pairwright.Matcher):
    def score_batch(self, pairs):
        return [0.2 + 0.2 * (pair.text_a.split()[-1] == pair.text_b.split()[-1]) for pair in pairs]
