"""The tables that go with a panel: monthly series, holdings and a user's own forecasts."""
