"""From forecasts to holdings: policies, trading costs and the backtest."""
