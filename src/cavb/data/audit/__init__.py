"""Checks that refuse a panel whose results would be false."""

from cavb.data.audit.leaks import audit_leaks
from cavb.data.audit.returns import audit_returns

__all__ = ["audit_leaks", "audit_returns"]
