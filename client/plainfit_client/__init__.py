"""A client for the Plainfit service."""

from plainfit_client.answers import Column, Contribution, Explanation, Notice, Prediction, Reason, Version
from plainfit_client.datasets import Dataset
from plainfit_client.errors import JobFailed, PlainfitError, Refused, Unreachable
from plainfit_client.jobs import Job
from plainfit_client.models import Model
from plainfit_client.service import Plainfit

__all__ = [
    "Column",
    "Contribution",
    "Dataset",
    "Explanation",
    "Job",
    "JobFailed",
    "Model",
    "Notice",
    "Plainfit",
    "PlainfitError",
    "Prediction",
    "Reason",
    "Refused",
    "Unreachable",
    "Version",
]
