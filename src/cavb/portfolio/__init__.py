"""From forecasts to holdings: policies, limits, trading costs and the backtest."""
