import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
IMPORTS_ARE_LAZY = sys.version_info >= (3, 15)  # older ones ignore `__lazy_modules__`
