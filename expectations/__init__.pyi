from .missingness.little import littles_test as littles_test
from .missingness.permutation import mcar_test as mcar_test
from .reading.reader import read_table as read_table
from .shift.detection import detect_shift as detect_shift
