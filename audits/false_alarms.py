"""Each test's share of the false alarms. All checks together may warn in at most a tenth of faultless audits.

A share is the level at which its test rejects, over all the columns or groups that it looks at. Most tests also ask
for an effect that is large enough to matter, so they use less than their share.
"""

BUDGET = 0.10
LOOKS_A_YEAR = 12  # Periods are months, however often the audit runs.

SHARES = {
    # As the shift check's share for single columns, so that what it leaves to the contract is always reported there.
    "contract": 0.008,
    "shift": 0.01,
    "testing_rate": 0.002,
    "outcome_rate": 0.003,
    "champion_scores": 0.002,
    "missingness": 0.01,
    "anchors": 0.001,
    "feature_departures": 0.005,
    # A bias shows only in the outcomes of the tested, which are few, so this test needs all that it can get.
    "group_departures": 0.03,
    "outcome_test": 0.003,
    "examiners": 0.005,
    "worse_than_chance": 0.001,
    "overfit": 0.002,
    "weak_segment": 0.001,
    # These three are set for a whole year of monthly looks, of which an audit takes one.
    "performance_fell": 0.015 / LOOKS_A_YEAR,
    "no_better_than_chance": 0.005 / LOOKS_A_YEAR,
    "miscalibrated": 0.01 / LOOKS_A_YEAR,
    "score_direction": 0.001,
    "impact": 0.006,
    "error_rates": 0.003,
    "strata": 0.002,
    "fairer_alternative": 0.002,
}
