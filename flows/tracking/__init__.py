"""What MLflow keeps: runs, registered models and the views that compare them."""
