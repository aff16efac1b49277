"""The characteristic risk model, which walks through time once and serves every window.

Each month's returns are regressed on the characteristics and sectors. `factors` has that
regression, `volatility` the size of what it leaves, and `residuals` each stock's recent record of
it. `model` carries those three from month to month, `features` turns them into history features,
and `history` takes the walk through a panel.
"""
