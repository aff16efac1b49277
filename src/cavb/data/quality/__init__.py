"""The audit that refuses a false panel, and the account of one that passes."""
