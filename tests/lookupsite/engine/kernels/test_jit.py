import os
import subprocess
import sys

FILES = {
    "loop": """
from lookupsite.engine.kernels.jit import kernel
from sample.outer import outer

@kernel
def loop(n: int) -> int:
    return outer(n)
""",
    "outer": """
from lookupsite.engine.kernels.jit import inline
from sample import inner

@inline
def outer(n):
    return inner.add(n)
""",
    "inner": """
from lookupsite.engine.kernels.jit import inline
from sample.constants import STEP

@inline
def add(n):
    return n + STEP
""",
    "constants": "STEP = 1\n",
    "unrelated": """
from lookupsite.engine.kernels.jit import inline

@inline
def other(n):
    return n + 1
""",
}
CALL = "import sample.unrelated; from sample.loop import loop; print(loop(10))"


def test_a_kernel_is_compiled_again_only_when_something_that_it_reaches_changes(tmp_path):
    (package := tmp_path / "sample").mkdir()
    for name, text in FILES.items():
        (package / f"{name}.py").write_text(text)
    env = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "NUMBA_DEBUG_CACHE": "1",
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }

    def call_after(name, old, new):
        """The answer, and whether it came from cached code."""
        (package / f"{name}.py").write_text(FILES[name].replace(old, new))
        said = subprocess.check_output([sys.executable, "-B", "-c", CALL], env=env, text=True)
        return int(said.split()[-1]), "data loaded" in said

    assert call_after("loop", "", "") == (11, False)
    assert call_after("unrelated", "n + 1", "n + 2") == (11, True)
    assert call_after("inner", "n + STEP", "n - STEP") == (9, False)
    assert call_after("constants", "1", "3") == (7, False)
