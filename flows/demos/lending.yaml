name: loan-approvals
purpose: Decide which loans to approve. The applications are simulated.
data: lending.csv
columns:
  id: application
  time: month
  decision: approved
  outcome: {column: defaulted, known_after: 12 months}
  random: approved_at_random      # these rows give the range of the prevalence
  follow_up: defaulted_elsewhere  # declined applicants who borrowed from another lender
  sensitive: [born]
  score: {column: credit_score, higher: better}
words: {row: application, decision: approved, outcome: default}
constraints:
  anchors: [debt_to_income, late_payments]
  decision_only: [branch]
