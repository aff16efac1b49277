"""What users call."""

from cavb.api.check import check as check
from cavb.api.prepare import prepare as prepare
