import sys
from pathlib import Path

# The systems with a known truth are shared with the benchmarks.
sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
