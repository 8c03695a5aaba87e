name: scorecard-validation
purpose: Validate the scorecard that a lender has in use. The lender and its loans are simulated.
data: validation.csv
model:
  uri: validation-model           # a folder that MLflow saved; in production, models:/NAME@ALIAS
columns:
  id: application
  outcome: defaulted
  sensitive: [born]
constraints:
  monotone: {debt_to_income: rises, late_payments: rises}
shift:
  reference: validation-development.csv
promotion: manual
