from .checks.testing_policy.departures import policy_departures as policy_departures
