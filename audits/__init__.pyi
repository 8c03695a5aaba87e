from .departures import policy_departures as policy_departures
