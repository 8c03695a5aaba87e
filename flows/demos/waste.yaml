# A simulated inspectorate: no real company, country or transport is in this table.
name: waste-demo
purpose: Choose which waste transports to inspect. The data is simulated, with faults planted in it.
data: waste.csv
columns:
  id: transport_id
  entity: company
  time: month
  decision: inspected
  outcome: violation
  sensitive: [flag_state]
  category: waste_type
words: {row: transport, decision: inspected}
constraints:
  prevalence: [0.14, 0.16]   # the share of ALL transports with a violation
  anchors: [prior_violations, distance_km]   # inspectors weigh these only through risk
fairness:
  max_sensitive_auc: 0.55
