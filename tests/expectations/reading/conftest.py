from tests.support.tables import read_column, read_text  # noqa: F401
