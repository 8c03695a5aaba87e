"""What reviewers work with: models, their findings and their runs. Nothing here loads a model."""
