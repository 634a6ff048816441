"""Blinded review of deliveries: export, import, lock, unblind."""

from pibench.stages.review.results import ReviewResults
from pibench.stages.review.rounds import report_files
from pibench.stages.review.rubric import DIMENSIONS
from pibench.stages.review.tally import review_results

__all__ = ["DIMENSIONS", "ReviewResults", "report_files", "review_results"]
