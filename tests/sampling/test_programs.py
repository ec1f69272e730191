import os
import subprocess
import sys

PROGRAM = """
import jax.numpy as jnp, numpy as np
from respcli.sampling.programs import compiled
from respcli.sampling.runtime import configured

def function(x):
    print("traced")
    return jnp.exp(x).sum() * FACTOR

with configured():
    print(compiled(function, (np.zeros(3),))(np.zeros(3)))
"""


def test_a_stored_program_serves_until_it_is_damaged_or_its_source_changes(tmp_path):
    def run(factor=None):
        if factor:
            (tmp_path / "script.py").write_text(PROGRAM.replace("FACTOR", factor))
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        command = [sys.executable, tmp_path / "script.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run("2") == ["traced", "6.0"]
    (stored,) = tmp_path.glob("respcli/*.program")
    stored.write_bytes(stored.read_bytes()[:-50])
    assert run() == ["traced", "6.0"]
    assert run() == ["6.0"]
    assert run("3") == ["traced", "9.0"]
