"""Choose among the algorithms' offers. No choice changes an answer.

The best offer is the one that would have made all the searches so far cheapest, its building included. So a large
table with ten queries builds nothing, and one that is asked a row at a time gets its index in the end.
"""

from nearkin.search.algorithms import offers
from nearkin.search.job import Job, Offer
from nearkin.search.kernels.collector import PANEL
from nearkin.search.once import OncePerQuery
from nearkin.search.points.base import Points


class Chooser:
    def __init__(self, points: Points, algorithm: str) -> None:
        self.points, self.algorithm = points.distinct(), algorithm
        self.offers: list[Offer] = []
        self.calls = self.queries = 0

    def choose(self, job: Job) -> Offer:
        self.offers = self.offers or offers(self.algorithm, self.points, job)
        self.calls, self.queries = self.calls + 1, self.queries + job.count
        while (best := min(self.offers, key=self._cost)).build:
            self.offers = [offer for offer in self.offers if offer is not best] + best.build(job)
            # An index that has lost its trial would only hold memory.
            built = sorted((offer for offer in self.offers if offer.finder), key=self._cost)
            self.offers = built[:1] + [offer for offer in self.offers if offer.build]
        assert best.finder
        return best._replace(finder=OncePerQuery(best.finder)) if self.points.copies and job.count > PANEL else best

    def _cost(self, offer: Offer) -> float:
        return offer.cost(self.calls, self.queries)
