"""The paper's two models in Bambi with nutpie, fitted to each imputed copy of a quiz.

Run as `python bambi_peer.py time|score IN.csv`, in an environment that has bambi and nutpie.
It prints the smallest bulk ESS, summed over copies.
"""

import sys

import arviz
import bambi
import numpy as np
import pandas as pd

FORMULAS = {
    "time": ("log_time ~ cognitive_level", "gaussian"),
    "score": ("score ~ center(log_time) * cognitive_level", "bernoulli"),
}

if __name__ == "__main__":
    start, family = FORMULAS[sys.argv[1]]
    quiz = pd.read_csv(sys.argv[2]).assign(log_time=lambda rows: np.log(rows["time"] / 60))
    total = 0
    for _, copy in quiz.groupby("imputation"):
        formula = f"{start} + rod_level + study_time + strategy + (1 | person)"
        fit = bambi.Model(formula, copy, family=family).fit(
            draws=500, tune=400, chains=4, cores=2, inference_method="nutpie", progressbar=False
        )
        reported = [name for name in fit.posterior.data_vars if name != "1|person"]
        total += arviz.summary(fit, var_names=reported, kind="diagnostics")["ess_bulk"]
    print(total.min())
