"""The spec: a short YAML file that says what the table's columns are for."""

from audits.spec.columns import Columns
from audits.spec.parsing import json_schema, load_spec, parse_spec
from audits.spec.sections import Query, Spec

__all__ = ["Columns", "Query", "Spec", "json_schema", "load_spec", "parse_spec"]
