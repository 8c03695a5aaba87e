"""Each test's share of the false alarms. All checks together may warn in at most a tenth of faultless audits.

A share is the level at which its test rejects, over all the columns or groups that it looks at. Most tests also ask
for an effect that is large enough to matter, so they use less than their share.
"""

BUDGET = 0.10

SHARES = {
    # As the shift check's share for single columns, so that what it leaves to the contract is always reported there.
    "contract": 0.008,
    "shift": 0.01,
    "testing_rate": 0.003,
    "outcome_rate": 0.003,
    "champion_scores": 0.003,
    "missingness": 0.01,
    "anchors": 0.005,
    "worse_than_chance": 0.005,
    # These three are shares of a whole year of monthly looks.
    "performance_fell": 0.015,
    "no_better_than_chance": 0.005,
    "miscalibrated": 0.01,
    "score_direction": 0.001,
    "impact": 0.006,
    "error_rates": 0.003,
    "strata": 0.002,
    "calibration_gap": 0.01,
}
