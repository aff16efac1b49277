"""Checks that refuse a panel whose results would be false."""

from cavb.data.quality.audit.whole import audit_columns, audit_rows

__all__ = ["audit_columns", "audit_rows"]
