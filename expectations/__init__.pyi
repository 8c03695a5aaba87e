from .missingness import mcar_test as mcar_test
from .missingness_little import littles_test as littles_test
from .reading import read_table as read_table
from .shift import detect_shift as detect_shift
