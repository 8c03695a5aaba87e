# Adult, from the 1994 US census: Becker and Kohavi, UCI Machine Learning Repository, CC BY 4.0.
name: adult-demo
purpose: >-
  Predict an income over 50,000 dollars. Real data: Adult, by Barry Becker and Ronny Kohavi
  (UCI Machine Learning Repository, CC BY 4.0).
data: adult.csv
columns:
  outcome: {column: income, positive: ">50K"}
  sensitive: [sex, race]
  category: occupation
  ignore: [fnlwgt]   # a survey weight
fairness:
  max_sensitive_auc: 0.58
