columns:
  category: branch
  id: loan
  outcome: default
data: data.csv
name: loans
