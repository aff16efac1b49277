"""Each model as an estimator in scikit-learn's manner, such as `cavb.IPCA(n_factors=3).fit(frame)`.

`catalogue` makes their classes from the registry. They take `parameters`, and have the methods in
`estimator`, which `fitting` and `applying` carry out. `entries` puts them in a study.
"""
