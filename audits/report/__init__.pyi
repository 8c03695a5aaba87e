from .page import Report as Report
from .page import render as render
